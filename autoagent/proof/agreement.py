"""Whether two attempts came to the same result, which without a check is the best evidence."""

import difflib
import re
from collections.abc import Sequence
from contextlib import suppress
from hashlib import sha256

from autoagent.core.errors import CommandError
from autoagent.core.events import ROOT
from autoagent.core.records import FileChange, Findings
from autoagent.core.text import count_of, one_line, suffix_of
from autoagent.proof.evidence import Evidence, RecordedCall
from autoagent.proof.time_limit import time_for_files
from autoagent.snapshots.ranks import is_clutter
from autoagent.tables.catalog import is_table
from autoagent.tables.records import rows_in

_SHORT_OUTPUT = 200
_FILES_SHOWN, _LINES_SHOWN, _LINES_COMPARED = 4, 6, 2_000
_TEXT_SEARCHED = 100_000
# So many words of its own make a text one of many that would do.
_OWN_WORDS_IN_A_FILE, _OWN_WORDS_ADDED, _OWN_WORDS_IN_AN_ANSWER = 8, 3, 20
_NOTHING_FOUND = ("0", "[]", "{}", "None", "nan")
_SQL = ("query_table", "edit_table")
_PROSE = ("", ".txt", ".md", ".rst", ".html")
_CODE = (".py", ".js", ".ts", ".sh", ".rb", ".go", ".rs", ".java", ".c", ".cpp", ".php", ".sql")
_ROWS = (".csv", ".tsv", ".txt")
_ORDERS = re.compile(
    r"(?i)order\s+by|sort|revers|::-1|largest|smallest|most_common|read\(\)(?!\.split)"
)
_DEFINED = re.compile(r"\b(?:def|class|function|func|fn) (\w+)")
# Chinese and Japanese have no spaces, so each character counts alone.
_WORD = re.compile(r"-?\d+(?:\.\d+)?|[\u2e80-\u9fff]|[^\W\d_\u2e80-\u9fff]+")
_NEEDLESS_ZEROS = re.compile(r"(?<![\d.])(\d+)(?:\.0+|(\.\d*[1-9])0+)(?!\.?\d)")


def findings_of(evidence: Evidence, calls: Sequence[RecordedCall], answer: str) -> Findings:
    """`calls` are those of the attempt."""
    changes = _changes(evidence, calls)
    with time_for_files(evidence.run):
        files = [(change.path, _essence(evidence, change)) for change in changes]
        is_unordered = _leaves_order_open(calls, changes)
        lines = [(c.path, _essence(evidence, c, in_order=False)) for c in changes if is_unordered]
    results = [call for call in calls if call.result.status == "ok" and not call.result.silent]
    last = next((c for c in reversed(results) if c.computes and not c.result.from_code), None)
    printed = _printed(last) if last else ""
    seen = _words(" ".join(map(_printed, results)))
    asked, found = _words(evidence.goals), _words(printed if last else answer[: 2 * _SHORT_OUTPUT])
    if last and last.started.executes:  # A script's own words are labels.
        found = found - {word for word in _words(last.text) if not _is_number(word)} or found
    tables = _tables(evidence, calls) if evidence.run.state.started.profile == "small" else ()
    return Findings(
        files=sha256(ascii(files).encode()).hexdigest() if files else "",
        unordered=sha256(ascii(lines).encode()).hexdigest() if lines else "",
        output=_plain(printed) if len(printed) <= _SHORT_OUTPUT else "",
        facts=tuple(sorted(_words(answer) & seen - asked)),
        losses=tuple(change.path for change in changes if change.before),
        values=tuple(sorted(found)) if len(printed) <= _SHORT_OUTPUT else (),
        tables=tables,
        way=_way(calls) if tables else "",
        shown=_shown(evidence, changes),
    )


def agree(one: Findings, other: Findings) -> bool:
    if one.files or other.files:
        return one.files == other.files or "" != one.unordered == other.unordered
    if one.output in _NOTHING_FOUND or other.output in _NOTHING_FOUND:
        # Two wrong filters find the same nothing, unless they are of different kinds.
        return one.output == other.output and one.way != other.way
    outputs = [_WORD.findall(each.output) for each in (one, other)]
    if outputs[0] != outputs[1] and sorted(outputs[0]) == sorted(outputs[1]):
        return False  # The same figures may belong to other names.
    if one.output and other.output and _same_values(set(one.values), set(other.values)):
        return True
    computed, read = sorted((one, other), key=lambda each: each.way == "reading")
    if read.way == "reading" != computed.way and computed.output:
        wanted, said = set(computed.values), set(read.values)
        if not any(map(_is_number, said)):  # A name may do without its figure.
            wanted = {word for word in wanted if not _is_number(word)}
        return bool(wanted) and wanted <= said
    fewer, more = sorted((set(one.facts), set(other.facts)), key=len)
    if one.output or other.output:
        return (bool(fewer) and fewer == more) or (one.output == other.output and fewer <= more)
    # Of two readings, one may say a little more.
    figures = [{word for word in each.values if _is_number(word)} for each in (one, other)]
    return bool(fewer) and fewer <= more and figures[0] == figures[1]


def confirms(one: Findings, other: Findings) -> bool:
    """To a question about a table, two attempts of one kind often give the same wrong answer."""
    return agree(one, other) and bool(one.files or not one.way or one.way != other.way)


def is_prose(evidence: Evidence, calls: Sequence[RecordedCall], answer: str) -> bool:
    """The result is the model's own wording, such as a poem or a summary. No two would agree."""
    asked = _words(evidence.goals)
    read = [c.result.text for c in calls if not (c.result.changes or c.started.executes)]
    given = _words(" ".join([evidence.run.state.frames[ROOT].window.opening, *read])) | asked
    if not (changes := _changes(evidence, calls)):
        is_work = any(call.computes or call.result.status == "error" for call in calls)
        return not is_work and _count(_words(answer) - given) >= _OWN_WORDS_IN_AN_ANSWER
    if any(not c.after or suffix_of(c.path) not in _PROSE for c in changes):
        return False
    old = _words(" ".join(evidence.text(change.before) for change in changes))
    new = _words(" ".join(evidence.text(change.after) for change in changes))
    own = new - old - given
    typed = _words(" ".join(call.text for call in calls if call.result.changes))
    if any(call.computes for call in calls) and not new - old <= typed:
        return False  # Code may save a text, but must have worked out none of it.
    if _count(own) >= _OWN_WORDS_IN_A_FILE:
        return True
    # A few words around a name or a figure are an answer, which can be wrong.
    is_answer = any(map(_is_number, own)) or len(own) <= 3 * len(new & given - old - asked)
    return not is_answer and (not old or (old <= new and _count(own) >= _OWN_WORDS_ADDED))


def is_code(evidence: Evidence, calls: Sequence[RecordedCall]) -> bool:
    """It only typed code, and lost none. That too is never written twice alike."""
    if any(call.started.executes and _changes(evidence, [call]) for call in calls):
        return False
    changes = _changes(evidence, calls)
    for change in changes:
        old, new = evidence.text(change.before), evidence.text(change.after)
        keeps = {*_DEFINED.findall(old)} <= {*_DEFINED.findall(new)} and 2 * len(new) > len(old)
        if not (change.path.endswith(_CODE) and keeps):
            return False
    return bool(changes)


def _leaves_order_open(calls: Sequence[RecordedCall], changes: Sequence[FileChange]) -> bool:
    # One cell may sort what a later one writes, and a script's own file is not seen here.
    steps = [c for c in calls if c.result.changes or c.started.executes or c.result.from_code]
    return all(not c.before and c.path.lower().endswith(_ROWS) for c in changes) and all(
        (c.is_sql or "code" in c.started.args or not (c.result.changes or c.started.executes))
        and not _ORDERS.search(c.text)
        for c in steps
    )


def _same_values(one: set[str], other: set[str]) -> bool:
    """Beside a name, one of them may give its figure; and beside a figure, its name."""
    fewer, more = sorted((one, other), key=len)
    kinds = [set(map(_is_number, words)) for words in (fewer, more - fewer)]
    return bool(fewer) and fewer <= more and kinds[0].isdisjoint(kinds[1])


def _printed(call: RecordedCall) -> str:
    text = call.result.text
    # Spaced, or the cells 12 and 345 would be one number.
    return " ".join(rows_in(text)).replace(",", ", ") if call.result.name == _SQL[0] else text


def _way(calls: Sequence[RecordedCall]) -> str:
    own = [c for c in calls if c.computes and c.result.status == "ok" and not c.result.from_code]
    return "reading" if not own else "script" if own[-1].started.executes else "query"


def _tables(evidence: Evidence, calls: Sequence[RecordedCall]) -> tuple[str, ...]:
    queried = [path for call in calls if call.is_sql for path in call.result.seen]
    text = " ".join(call.text for call in calls if call.result.name != "task_complete")
    files = (path for path in evidence.workspace.listing(200) if path not in evidence.changes)
    named = [path for path in files if is_table(path) and path in text]
    edited = [c.path for call in calls if call.result.name == _SQL[1] for c in call.result.changes]
    return tuple(dict.fromkeys([*queried, *named, *edited]))


def _changes(evidence: Evidence, calls: Sequence[RecordedCall]) -> list[FileChange]:
    """From before these calls, which after a follow-up is not from before the run."""
    first = {c.path: c for call in reversed(calls) for c in call.result.changes}
    last = {c.path: c for call in calls for c in call.result.changes}
    changes = (
        FileChange(path=p, before=first[p].before, after=last[p].after) for p in sorted(last)
    )
    return [
        change
        for change in changes
        if change.before != change.after
        and any(state and state.kind == "file" for state in (change.before, change.after))
        and not is_clutter(change.path)
    ]


def _shown(evidence: Evidence, changes: Sequence[FileChange]) -> str:
    mask, lines = evidence.run.environment.redact, []
    summaries = {each.path: each.summary for each in evidence.run.state.compared}
    for change in changes[:_FILES_SHOWN]:
        verb = "removes" if not change.after else "changes" if change.before else "creates"
        summary = summaries.get(change.path)
        lines.append(f"{verb} {one_line(change.path, 100)}{f': {summary}' if summary else ''}")
        old, new = (
            evidence.text(s).splitlines()[:_LINES_COMPARED] for s in (change.before, change.after)
        )
        diff = list(difflib.unified_diff(old, new, n=0, lineterm=""))[2:] if change.after else []
        edits = [line for line in diff if not line.startswith("@@")]
        lines += [f"  {one_line(mask(line), 100)}" for line in edits[:_LINES_SHOWN]]
        if more := len(edits[_LINES_SHOWN:]):
            lines.append(f"  and {count_of(more, 'more line')}")
    if more := len(changes[_FILES_SHOWN:]):
        lines.append(f"and {count_of(more, 'more file')}")
    return "\n".join(lines)


def _essence(evidence: Evidence, change: FileChange, *, in_order: bool = True) -> str | None:
    """A file without what two right results may differ in."""
    from autoagent.documents.bounds import bounded
    from autoagent.proof.values import values_of

    if change.after is None:
        return None
    if (data := evidence.content(change.after)) is not None:
        with suppress(CommandError):
            return bounded(
                change.path,
                values_of,
                change.path,
                data,
                is_new=not change.before,
                in_order=in_order,
            )
    return change.after.digest


def _plain(text: str) -> str:
    """Without quotes and needless zeros, and with space only where it keeps two values apart."""
    words = _NEEDLESS_ZEROS.sub(r"\1\2", text).replace('"', " ").replace("'", " ").split()
    return re.sub(r"(?<=[^\w.-]) | (?=[^\w.-])", "", " ".join(words))


def _words(text: str) -> set[str]:
    text = re.sub(r"(?<=\d),(?=\d{3}\b)", "", text[:_TEXT_SEARCHED])
    # One result may be rounded, and another hold the noise of floating point.
    text = re.sub(r"(?<![\d.])[1-9]\d{0,12}\.\d{4,}(?![\d.])", lambda n: f"{float(n[0]):.2f}", text)
    return set(_WORD.findall(_NEEDLESS_ZEROS.sub(r"\1\2", text).casefold()))


def _is_number(word: str) -> bool:
    return word[-1].isdigit()


def _count(words: set[str]) -> float:
    return sum(0.5 if len(word) == 1 else 1 for word in words if not _is_number(word))
