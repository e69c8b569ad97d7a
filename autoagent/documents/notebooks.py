"""A Jupyter notebook as its cells and what they printed. Pictures are named, never spelled out."""

import json
import re
from collections.abc import Iterator
from typing import Any

from autoagent.core.text import clip_middle
from autoagent.documents.marks import aside

_MAX_OUTPUT_CHARACTERS = 4_000
_COLOURS = re.compile(r"\x1b\[[\d;]*m")
_INLINE_DATA = re.compile(r"(data:[\w/+.-]+;base64,)[\w+/=]{100,}")


def is_notebook(data: bytes) -> bool:
    try:
        return isinstance(json.loads(data)["cells"], list)
    except (ValueError, LookupError, TypeError, RecursionError):
        return False


def notebook_lines(data: bytes) -> Iterator[str]:
    for number, cell in enumerate(json.loads(data)["cells"], 1):
        kind, source = cell.get("cell_type"), _text(cell.get("source"))
        yield f"## Cell {number} ({kind})\n"
        yield _fenced(source) if kind == "code" else f"{source}\n"
        for output in cell.get("outputs") or ():
            yield from _output(output)


def _output(output: dict[str, Any]) -> Iterator[str]:
    forms = output.get("data") or {}
    if picture := next((kind for kind in forms if kind.startswith("image/")), None):
        yield aside("Picture", picture) + "\n"
    text = _text(output.get("text") or forms.get("text/markdown") or forms.get("text/plain"))
    if output.get("output_type") == "error":
        text = "\n".join(output.get("traceback") or [f"{output['ename']}: {output['evalue']}"])
    if text:
        yield "Output:\n" + _fenced(clip_middle(_COLOURS.sub("", text), _MAX_OUTPUT_CHARACTERS))
    if not picture and (not text or text.startswith("<")) and (rest := {*forms} - {"text/plain"}):
        yield aside("Output not read", ", ".join(sorted(rest))) + "\n"


def _text(lines: list[str] | str | None) -> str:
    return _INLINE_DATA.sub(r"\1[left out]", "".join(lines or "")).rstrip()


def _fenced(text: str) -> str:
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text}\n{fence}\n"
