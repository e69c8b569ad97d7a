"""What a change to a file looks like: a diff, a picture, or the reason why there is neither."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from itertools import islice

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.records import FileChange, FileState
from autoagent.core.text import size_text
from autoagent.documents.comparing import readable_diff
from autoagent.ui.plain import printable
from autoagent.ui.report.pictures import FULL, MAX_FILE_BYTES, Pictures, is_drawable
from autoagent.workspace.secret_files import is_secret_name
from autoagent.workspace.textfiles import common_lines

MAX_FILES = 3_000
MAX_DIFF_FILE_BYTES = 1_000_000
MAX_DIFF_LINES = 300
MAX_LINE_CHARACTERS = 500
MAX_DIFF_CHARACTERS = 4_000_000
MAX_READ_BYTES = 200_000_000
# Matching lines can take quadratic time, so a longer stretch is shown as replaced whole.
_MATCHED_LINES = 2_000
_CONTEXT = 3
_MARKUP_A_LINE = 20

Row = tuple[str, str]
"""What became of a line (`add`, `del`, `same`, or `gap` between two places), and its text."""


@dataclass
class Shown:
    path: str
    verb: str
    size: int
    rows: list[Row] = field(default_factory=list)
    added: int = 0
    removed: int = 0
    remark: str = ""
    picture: str = ""
    """A data URL. It is given once; a later change to the same content has only the `anchor`."""
    anchor: str = ""


def is_shown(change: FileChange) -> bool:
    kinds = {state.kind for state in (change.before, change.after) if state}
    return bool(kinds - {"folder"}) and ".git" not in change.path.split("/")


class Changes:
    """First come, first served: ask for the most important changes first."""

    def __init__(
        self, read: Callable[[str], bytes | None], redact: Callable[[str], str], pictures: Pictures
    ) -> None:
        self._read = read
        self._redact = redact
        self._pictures = pictures
        self._files = self._bytes_read = self._diff_characters = 0

    @property
    def is_full(self) -> bool:
        return self._files >= MAX_FILES

    def show(self, change: FileChange) -> Shown:
        before, after = (
            s if s and s.kind != "folder" else None for s in (change.before, change.after)
        )
        verb = "changed" if before and after else "made" if after else "deleted"
        states = [state for state in (before, after) if state]
        shown = Shown(change.path, verb, states[-1].size)
        self._files += 1
        if is_secret_name(change.path.rpartition("/")[2]):
            shown.remark = "A file of secrets is never shown."
        elif any(state.kind == "link" for state in states):
            shown.remark = (
                f"A link to {after.digest}" if after and after.kind == "link" else "A link."
            )
        elif before and after and before.digest == after.digest:
            shown.remark = f"Its mode went from {before.mode:o} to {after.mode:o}."
        elif after and after.digest in self._pictures.anchors:
            shown.anchor = self._pictures.anchors[after.digest]
        elif max(state.size for state in states) > MAX_FILE_BYTES:
            shown.remark = f"Over {size_text(MAX_FILE_BYTES)}, so not shown."
        elif self._bytes_read > MAX_READ_BYTES:
            shown.remark = FULL
        else:
            self._compare(shown, before, after)
        return shown

    def _compare(self, shown: Shown, before: FileState | None, after: FileState | None) -> None:
        old, new = (self._read(state.digest) if state else b"" for state in (before, after))
        if old is None or new is None:
            shown.remark = "No snapshot holds its content."
            return
        self._bytes_read += len(old) + len(new)
        if after and is_drawable(new, shown.path):
            try:
                shown.picture, shown.anchor = self._pictures.of_file(new, shown.path, after.digest)
            except CommandError as error:
                shown.remark = str(error)
        elif self._diff_characters > MAX_DIFF_CHARACTERS:
            shown.remark = FULL
        else:
            self._fill(shown, *self._difference(shown.path, old, new))

    def _difference(self, path: str, old: bytes, new: bytes) -> tuple[list[Row], str]:
        """Masked rows, or the reason why there are none. Each kind of file has its branch here."""
        # A new document is drawn with the work.
        if old and new and (readable := readable_diff(path, old, new)):
            lines = self._redact(readable).splitlines()[2:]
            kinds = {"+": "add", "-": "del", "@": "gap", " ": "same"}
            rows = [
                (kinds.get(x[:1], "same"), x.strip("@ ") if x[:1] == "@" else x[1:]) for x in lines
            ]
            return rows, "" if rows else "No cell or paragraph differs."
        if max(len(old), len(new)) > MAX_DIFF_FILE_BYTES:
            return [], f"Over {size_text(MAX_DIFF_FILE_BYTES)}, so no diff is shown."
        texts = [decode(old), decode(new)]
        if any(text.binary for text in texts):
            return [], "Not a text file."
        # Redacted first: a secret may span lines, or the place where a line is cut.
        before, after = (self._redact(text.text).splitlines() for text in texts)
        if rows := list(_rows(before, after)):
            return rows, ""
        return [], "Only line ends or the encoding differ." if before else "Empty."

    def _fill(self, shown: Shown, rows: list[Row], remark: str) -> None:
        shown.added, shown.removed = (sum(k == kind for k, _ in rows) for kind in ("add", "del"))
        for kind, text in islice(rows, MAX_DIFF_LINES):
            cut = text[:MAX_LINE_CHARACTERS] + "…" * (len(text) > MAX_LINE_CHARACTERS)
            shown.rows.append((kind, printable(cut)))
            self._diff_characters += len(shown.rows[-1][1]) + _MARKUP_A_LINE
        more = len(rows) - MAX_DIFF_LINES
        shown.remark = f"{remark} {more:,} more lines are left out.".strip() if more > 0 else remark


def _rows(old: list[str], new: list[str]) -> Iterator[Row]:
    if old == new:
        return
    head = common_lines(old, new)
    tail = common_lines(old[head:][::-1], new[head:][::-1])
    start, spare = max(head - _CONTEXT, 0), max(tail - _CONTEXT, 0)
    if max(len(old), len(new)) - head - tail > _MATCHED_LINES:
        yield from [("gap", f"line {head + 1:,}")] if head else []
        yield from (("del", line) for line in old[head : len(old) - tail])
        yield from (("add", line) for line in new[head : len(new) - tail])
        return
    old, new = old[start : len(old) - spare], new[start : len(new) - spare]
    for group in SequenceMatcher(None, old, new).get_grouped_opcodes(_CONTEXT):
        if first := start + group[0][3]:
            yield "gap", f"line {first + 1:,}"
        for tag, old_from, old_to, new_from, new_to in group:
            yield from (("same" if tag == "equal" else "del", s) for s in old[old_from:old_to])
            yield from (("add", s) for s in new[new_from:new_to] if tag != "equal")
