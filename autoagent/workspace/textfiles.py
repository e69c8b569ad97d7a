"""Changing a text file while keeping its encoding and its line ends."""

import difflib
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from autoagent.core.decoding import Decoded, decode
from autoagent.core.errors import CommandError
from autoagent.core.text import clip_middle, count_of

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT_LINES = 3
_MAX_DIFF_LINES = 2_000
_MAX_DIFF_CHARACTERS = 200_000


def lines_of(text: str) -> list[str]:
    """With their ends. Unlike `splitlines`, it counts as editors do: a form feed ends no line."""
    return _LINE.findall(text)


def with_line_ends(text: str, end: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\n", end)


@dataclass(frozen=True)
class TextFile:
    """A file as it is now; its methods return the bytes that it would become."""

    name: str
    data: bytes
    encoding: str | None = None
    """The one that the agent named, in place of a guess."""

    @cached_property
    def decoded(self) -> Decoded:
        return decode(self.data, self.encoding)

    @property
    def text(self) -> str:
        if self.decoded.binary:
            raise CommandError(
                f'"{self.name}" is a binary file of {count_of(len(self.data), "byte")}, not text. '
                "Work on it with code, or name its encoding in read_file."
            )
        return self.decoded.text

    def replaced_by(self, text: str, *, exact: bool) -> tuple[bytes, str]:
        """The bytes and their encoding: the old one if that can hold `text`, else UTF-8."""
        if not exact and "\r" not in text:
            text = self._fitted(text)
        with suppress(UnicodeEncodeError):
            return self.decoded.bom + text.encode(self.decoded.encoding), self.decoded.encoding
        return self._encoded(text, "utf-8"), "utf-8"

    def with_appended(self, text: str) -> bytes:
        if self.text:
            text = self._fitted(text)
        return self.data + self._encoded(text, self.decoded.encoding)

    def with_edit(self, old: str, new: str) -> bytes:
        """Only the passage is encoded anew: some characters have two spellings in bytes."""
        start, end = map(self._offset, self._only_match(old))
        new_data = self._encoded(self._fitted(new), self.decoded.encoding)
        return self.data[:start] + new_data + self.data[end:]

    def _offset(self, position: int) -> int:
        """Where a position in the text lies in the bytes."""
        encoding, skip = self.decoded.encoding, len(self.decoded.bom)
        with suppress(UnicodeError):
            exact = self.data[skip:].decode(encoding, "surrogateescape")
            offset = skip + len(exact[:position].encode(encoding, "surrogateescape"))
            if self.data[skip:offset].decode(encoding, "replace") == self.text[:position]:
                return offset
        raise CommandError(
            f'"{self.name}" holds bytes that are not valid {encoding}, which an edit could '
            "destroy. Change it with code."
        )

    def _fitted(self, text: str) -> str:
        """`text` with the line end that the file mostly uses."""
        own = "" if self.decoded.binary else self.text
        pairs = own.count("\r\n")
        counts = {"\n": own.count("\n") - pairs, "\r\n": pairs, "\r": own.count("\r") - pairs}
        end = max(counts, key=lambda end: counts[end])
        # A lone carriage return in new text is meant, as in a progress bar.
        return text.replace("\r\n", "\n").replace("\n", end) if counts[end] else text

    def _encoded(self, text: str, encoding: str) -> bytes:
        try:
            return text.encode(encoding)
        except UnicodeEncodeError as error:
            character = text[error.start]
            if "\ud800" <= character <= "\udfff":
                raise CommandError(f"The text holds {character!a}, half a character.") from None
            raise CommandError(
                f'"{self.name}" is read as {encoding}, which cannot hold "{character}". '
                "Do without it, or give write_to_file the whole text, which saves it as UTF-8."
            ) from None

    def _only_match(self, old: str) -> tuple[int, int]:
        if not old:
            raise CommandError('"old" is empty. Give the text to replace, or use append_to_file.')
        # The model sees every line end as "\n", and a file may mix them.
        pattern = r"(?:\r\n|\r|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old)))
        matches = list(islice(re.finditer(f"(?=({pattern}))", self.text), 6))
        if not matches:
            raise CommandError(f'"old" is not in "{self.name}". {self._nearest(old)}')
        if len(matches) > 1:
            lines = [str(len(_LINE_END.findall(self.text, 0, m.start())) + 1) for m in matches[:5]]
            raise CommandError(
                f'"old" is in "{self.name}" more than once, at lines {", ".join(lines)}'
                f'{" and further on" * (len(matches) > 5)}. Add the text around it to "old", '
                "so that it matches in one place."
            )
        return matches[0].span(1)

    def _nearest(self, old: str) -> str:
        wanted = [line.strip()[:200] for line in lines_of(old.strip())]
        lines = lines_of(self.text[:1_000_000])[:5_000]
        bare = [line.strip()[:200] for line in lines]
        anchor = max(wanted, key=len, default="")
        nearest = set(difflib.get_close_matches(anchor, set(bare), n=1)) if anchor else set()
        starts = [
            max(n - wanted.index(anchor), 0) for n, line in enumerate(bare) if line in nearest
        ]
        if not starts:
            return "Read the file again, and copy the text exactly."
        start = max(starts, key=lambda n: len(set(bare[n : n + len(wanted)]) & set(wanted)))
        passage = with_line_ends("".join(lines[start : start + len(wanted)]), "\n").rstrip("\n")
        return (
            f"Copy it exactly, with its spaces. The nearest text, from line {start + 1}:\n"
            + clip_middle(passage, 2_000)
        )


def unified_diff(name: str, before: str | None, after: str | None) -> str:
    """`None` is no file. The time it takes is bounded, however large the texts are."""
    old, new = (lines_of(text or "") for text in (before, after))
    # difflib is quadratic at worst, so it gets only the part that differs.
    head = common_lines(old, new)
    tail = max(common_lines(old[head:][::-1], new[head:][::-1]) - _CONTEXT_LINES, 0)
    head = max(head - _CONTEXT_LINES, 0)
    old, new = old[head : len(old) - tail], new[head : len(new) - tail]
    lines = difflib.unified_diff(
        old[:_MAX_DIFF_LINES],
        new[:_MAX_DIFF_LINES],
        "/dev/null" if before is None else f"a/{name}",
        "/dev/null" if after is None else f"b/{name}",
        n=_CONTEXT_LINES,
    )
    shown = [_shifted(line, head) if line[0] == "@" else line.rstrip("\r\n") for line in lines]
    if max(len(old), len(new)) > _MAX_DIFF_LINES:
        shown.append(f"[Only the first {_MAX_DIFF_LINES:,} lines of the change are compared.]")
    return clip_middle("\n".join(shown), _MAX_DIFF_CHARACTERS)


def common_lines(old: list[str], new: list[str]) -> int:
    differing = (n for n, (a, b) in enumerate(zip(old, new, strict=False)) if a != b)
    return next(differing, min(len(old), len(new)))


def _shifted(hunk_header: str, lines: int) -> str:
    return re.sub(r"(?<=[-+])\d+", lambda number: str(int(number[0]) + lines), hunk_header.strip())
