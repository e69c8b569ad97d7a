"""Whether two attempts came to the same result, which without a check is the best evidence."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from hashlib import sha256
from itertools import islice

from autoagent.core.errors import CommandError
from autoagent.core.events import ROOT
from autoagent.core.records import FileChange, Findings, Outcome
from autoagent.proof.evidence import Evidence, RecordedCall
from autoagent.proof.time_limit import time_for_files

_SHORT_OUTPUT = 200
_MOST_LOSSES = 200
_TEXT_SEARCHED = 100_000
# So many words of its own make a text one of many that would do.
_OWN_WORDS_IN_A_FILE, _OWN_WORDS_IN_AN_ANSWER = 8, 20
_NOTHING_FOUND = ("0", "[]", "{}", "None", "nan")
_PROSE = (".txt", ".md", ".rst", ".html")
# Chinese and Japanese have no spaces, so each character counts alone.
_WORD = re.compile(r"-?\d+(?:\.\d+)?|[\u2e80-\u9fff]|[^\W\d_\u2e80-\u9fff]+")
_NEEDLESS_ZEROS = re.compile(r"(?<![\d.])(\d+)(?:\.0+|(\.\d*[1-9])0+)(?!\.?\d)")


def findings_of(evidence: Evidence, calls: Sequence[RecordedCall], answer: str) -> Findings:
    """`calls` are those of the attempt."""
    changes = _changes(evidence, calls)
    with time_for_files(evidence.run):
        files = [(change.path, _essence(evidence, change)) for change in changes]
    results = [call for call in calls if call.result.status == "ok" and not call.result.silent]
    printed = next((c.result.text for c in reversed(results) if c.started.executes), "")
    seen = _words(" ".join(call.result.text for call in results))
    return Findings(
        files=sha256(ascii(files).encode()).hexdigest() if files else "",
        output=_plain(printed) if len(printed) <= _SHORT_OUTPUT else "",
        facts=tuple(sorted(_words(answer) & seen - _words(evidence.goals))),
        losses=tuple(islice(_losses(evidence, changes), _MOST_LOSSES)),
    )


def safest(attempts: Sequence[tuple[Outcome, Findings]]) -> int:
    """Of attempts that disagree: the first, unless a later one has no doubt, or does less harm.

    Harm is a change to the user's files that two other attempts could do without. One in doubt
    does not count, as it may have left the work undone.
    """
    sound = {n: found.losses for n, (outcome, found) in enumerate(attempts) if not outcome.doubts}

    def risks(index: int) -> tuple[bool, bool]:
        others = [losses for n, losses in sound.items() if n != index]
        outcome, findings = attempts[index]
        harms = len(others) > 1 and bool(set(findings.losses).difference(*others))
        return harms, bool(outcome.doubts)

    return min(range(len(attempts)), key=risks)


def _losses(evidence: Evidence, changes: Sequence[FileChange]) -> Iterator[str]:
    for change in (change for change in changes if change.before):
        old, new = (
            set(map(_plain, evidence.text(s).splitlines())) for s in (change.before, change.after)
        )
        for line in sorted({"", *(old - new)}):
            yield sha256(ascii((change.path, line)).encode()).hexdigest()[:8]


def agree(one: Findings, other: Findings) -> bool:
    if one.files or other.files:
        return one.files == other.files
    if one.output in _NOTHING_FOUND:  # Two wrong filters find the same nothing.
        return False
    fewer, more = sorted((set(one.facts), set(other.facts)), key=len)
    same_output = bool(one.output) and one.output == other.output
    outputs = [_WORD.findall(each.output) for each in (one, other)]
    if outputs[0] != outputs[1] and sorted(outputs[0]) == sorted(outputs[1]):
        return False  # The same figures may belong to other names.
    return (bool(fewer) and fewer == more) or (same_output and fewer <= more)


def is_composed(evidence: Evidence, calls: Sequence[RecordedCall], answer: str) -> bool:
    """The result is the model's own prose, such as a poem or a summary. No two would agree."""
    if any(call.started.executes for call in calls):
        return False
    read = [call.result.text for call in calls if not call.result.changes]
    given = _words(
        " ".join([evidence.run.state.frames[ROOT].window.opening, evidence.goals, *read])
    )

    def own_words(text: str) -> float:
        return sum(0.5 if len(word) == 1 else 1 for word in _words(text) - given)

    if not (changes := _changes(evidence, calls)):
        return own_words(answer) >= _OWN_WORDS_IN_AN_ANSWER
    prose = [evidence.text(c.after) for c in changes if c.path.lower().endswith(_PROSE)]
    return len(prose) == len(changes) and own_words(" ".join(prose)) >= _OWN_WORDS_IN_A_FILE


def _changes(evidence: Evidence, calls: Sequence[RecordedCall]) -> list[FileChange]:
    touched = {change.path for call in calls for change in call.result.changes}
    return [change for path, change in evidence.changes.items() if path in touched]


def _essence(evidence: Evidence, change: FileChange) -> str | None:
    """A file without what two right results may differ in."""
    from autoagent.documents.bounds import bounded
    from autoagent.proof.values import values_of

    if change.after is None:
        return None
    if (data := evidence.content(change.after)) is not None:
        with suppress(CommandError):
            return bounded(change.path, values_of, change.path, data)
    return change.after.digest


def _plain(text: str) -> str:
    """Without quotes and needless zeros, and with space only where it keeps two values apart."""
    words = _NEEDLESS_ZEROS.sub(r"\1\2", text).replace('"', " ").replace("'", " ").split()
    return re.sub(r"(?<=[^\w.-]) | (?=[^\w.-])", "", " ".join(words))


def _words(text: str) -> set[str]:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text[:_TEXT_SEARCHED])
    return set(_WORD.findall(_NEEDLESS_ZEROS.sub(r"\1\2", text).casefold()))
