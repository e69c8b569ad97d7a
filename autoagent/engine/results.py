"""Turning what a command returned into a bounded record."""

import hashlib
import json
from collections.abc import Callable

from pydantic_core import to_jsonable_python

from autoagent.core.commands import Output
from autoagent.core.prompts import render
from autoagent.core.text import encodable
from autoagent.engine.frame import Frame
from autoagent.journal.store import BETWEEN_RESULTS
from autoagent.window.excerpts import Excerpt, cut_at_line

# The model does not read what its code's calls return, so a start is record enough.
RECORDED_FOR_CODE = 500


def as_output(value: object) -> Output:
    if isinstance(value, Output):
        return value
    if value is None:
        return Output(render("notices.done"))
    if isinstance(value, str):
        return Output(value)
    data = to_jsonable_python(value, fallback=str)
    return Output(json.dumps(data, ensure_ascii=False), value=data)


def digest_of(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=8).hexdigest()


def bounded(
    frame: Frame, step: int, output: Output, redact: Callable[[str], str]
) -> tuple[str, str]:
    """What the model is shown and the whole result, both without secrets."""
    tokens = frame.run.tokens
    text = redact(encodable(output.text))
    whole = text if output.whole is None else redact(encodable(output.whole))
    excerpt = output if isinstance(output, Excerpt) else None
    limit = frame.result_room if excerpt and excerpt.has_end else frame.result_tokens
    size = f"{len(whole):,}"
    fits = tokens.fitting(text, limit) == len(text)
    if fits and whole == text:
        return text, whole
    if excerpt and not fits and (lines := cut_at_line(text, excerpt, limit, tokens)):
        return lines, whole
    # `read_result` gives the results of a reply's calls as one text.
    earlier = frame.run.recorder.journal.results_of(step)[: len(frame.state.answered)]
    start = sum(len(result) + len(BETWEEN_RESULTS) for result in earlier)
    if fits:
        return f"{text}\n{render('window.selection', step=step, size=size, offset=start)}", whole
    head = tokens.fitting(text, limit * 3 // 4)
    tail = tokens.fitting(text[-limit * 2 :][::-1], limit // 6)
    gap = render("window.shortened", step=step, size=size, offset=start + head * (whole == text))
    return f"{text[:head]}\n{gap}\n{text[len(text) - tail :]}", whole
