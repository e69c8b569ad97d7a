"""Changing a text file while keeping its encoding and its line ends."""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise

from autoagent.core.decoding import Decoded, decode
from autoagent.core.errors import CommandError
from autoagent.core.text import clip_middle, count_of

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_CONTEXT_LINES = 3
_MOST_CHANGED_LINES = 20
_LONGEST_CHANGED_LINE = 200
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

    def with_edit(self, old: str, new: str, *, everywhere: bool = False) -> bytes:
        """Only the passage is encoded anew: some characters have two spellings in bytes."""
        spans = self.occurrences(old) if everywhere else [self._only_match(old)]
        new_data = self._encoded(self._fitted(new), self.decoded.encoding)
        cuts = [0, *self._offsets([edge for span in spans for edge in span]), len(self.data)]
        return new_data.join(self.data[a:b] for a, b in zip(cuts[::2], cuts[1::2], strict=True))

    def occurrences(self, old: str) -> list[tuple[int, int]]:
        if spans := [found.span() for found in re.finditer(_as_pattern(old), self.text)]:
            return spans
        raise CommandError(f'"old" is not in "{self.name}". {self._nearest(old)}')

    def _offsets(self, positions: list[int]) -> list[int]:
        """Where rising positions in the text lie in the bytes."""
        encoding, offsets = self.decoded.encoding, [len(self.decoded.bom)]
        with suppress(UnicodeError):
            exact = self.data[offsets[0] :].decode(encoding, "surrogateescape")
            for start, end in pairwise([0, *positions]):
                size = len(exact[start:end].encode(encoding, "surrogateescape"))
                piece = self.data[offsets[-1] : offsets[-1] + size]
                if piece.decode(encoding, "replace") != self.text[start:end]:
                    break
                offsets.append(offsets[-1] + size)
            else:
                return offsets[1:]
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
        matches = list(islice(re.finditer(f"(?=({_as_pattern(old)}))", self.text), 6))
        if not matches:
            raise CommandError(f'"old" is not in "{self.name}". {self._nearest(old)}')
        if len(matches) > 1:
            lines = [str(len(_LINE_END.findall(self.text, 0, m.start())) + 1) for m in matches[:5]]
            raise CommandError(
                f'"old" is in "{self.name}" more than once, at lines {", ".join(lines)}'
                f'{" and further on" * (len(matches) > 5)}. Add the text around it to "old", '
                "so that it matches in one place, or give all=true."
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


def _as_pattern(old: str) -> str:
    if not old:
        raise CommandError('"old" is empty. Give the text to replace, or use append_to_file.')
    # The model sees every line end as "\n", and a file may mix them.
    return r"(?:\r\n|\r|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old)))


def changed_lines(source: TextFile, old: str, new: str, mask: Callable[[str], str]) -> str:
    """The lines on which `new` stands once it has replaced each `old`, with their numbers."""
    text, old, new = (with_line_ends(part, "\n") for part in (source.text, old, new))
    pieces, number = text.split(old), 1
    numbers: dict[int, None] = {}
    for piece in pieces[:-1]:
        number += piece.count("\n")
        numbers |= dict.fromkeys(range(number, number + new.removesuffix("\n").count("\n") + 1))
        number += new.count("\n")
    lines = new.join(pieces).removesuffix("\n").split("\n")
    shown = [n for n in numbers if n <= len(lines)]
    rows = [f"{n}: {_cut(mask(lines[n - 1]))}" for n in shown[:_MOST_CHANGED_LINES]]
    more = len(shown) - len(rows)
    return "\n".join(rows + [f"[And {count_of(more, 'more line')}.]"] * bool(more))


def _cut(line: str) -> str:
    return line if len(line) <= _LONGEST_CHANGED_LINE else f"{line[:_LONGEST_CHANGED_LINE]}…"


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
