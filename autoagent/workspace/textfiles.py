"""Changing a text file while keeping its encoding and its line ends.

A guess at the encoding may be wrong, so nothing that is written depends on it. A file whose
encoding was guessed takes only ASCII, and words that it already holds, which keep their bytes.
"""

import difflib
import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, pairwise
from typing import AnyStr

from autoagent.core.decoding import UNREADABLE, Decoded, decode
from autoagent.core.errors import CommandError
from autoagent.core.text import as_whole_words, clip_middle, count_of
from autoagent.workspace.lookalikes import MAX_CHARACTERS, difference, places_like, respelled

_LINE_END = re.compile(r"\r\n|\r|\n")
_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_BEYOND_ASCII = re.compile(r"[^\0-\x7f]+")
# With the sign after each such letter, which may really be the second byte of one character.
_WORD = re.compile(r"(?<![A-Za-z])[A-Za-z]*+(?>(?:[^\0-\x7f][@-~]?[A-Za-z]*+)+)")
_CONTEXT_LINES = 3
_MOST_COMPARED = 10_000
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
    whole_words: bool = False
    """A passage is not found inside a longer word."""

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

    def read_as(self, encoding: str) -> "TextFile":
        """For a change in the encoding that the agent says the file has."""
        named = replace(self, encoding=encoding)
        is_unknown = self.decoded.is_guess or self.decoded.binary
        if is_unknown and not named.decoded.fits:
            raise CommandError(
                f"Nothing was written: {named.decoded.misfit} It would mix two encodings. "
                "Name another, or change the file with code."
            )
        if named.text != self.decoded.text and not is_unknown:
            raise CommandError(
                f'"{self.name}" reads as {self.decoded.encoding}, and {encoding} would mix two '
                f'encodings in it. If it is {encoding}, first give read_file encoding="{encoding}".'
            )
        return named

    def replaced_by(self, text: str, *, exact: bool, encoding: str | None = None) -> bytes:
        """In `encoding`, or else in the one that the file has."""
        if not exact and "\r" not in text:
            text = self._fitted(text)
        if encoding:
            return self._saved_as(text, encoding)
        if self.decoded.binary or not self.data:
            return self._encoded(text, self.encoding or "utf-8")
        if text.startswith(self.text):
            return self.data + self._added(text[len(self.text) :], text)
        return self.decoded.bom + self._added(text, text)

    def with_appended(self, text: str) -> bytes:
        if not self.data:
            return self.replaced_by(text, exact=True)
        text = self._fitted(text)
        return self.data + self._added(text, self.text + text)

    def with_edit(self, old: str, new: str, *, everywhere: bool = False) -> bytes:
        """Only the passage is encoded anew: some characters have two spellings in bytes."""
        spans = self.occurrences(old) if everywhere else [self._only_match(old)]
        new, edges = self._fitted(new), [edge for span in spans for edge in span]
        added = self._added(new, new.join(_outside(self.text, edges)))
        return added.join(_outside(self.data, self._offsets(edges)))

    def _saved_as(self, text: str, encoding: str) -> bytes:
        named = replace(self, encoding=encoding)
        if named.text == self.decoded.text and self.decoded.text:
            # Asked for by name, a byte order mark is written even if the file had none.
            mark = b"" if named.decoded.bom else self._encoded("", encoding)
            return mark + named.replaced_by(text, exact=True)
        if self.decoded.is_guess and not self.decoded.binary:
            guessed = set(self.text.casefold()) - set(named.text.casefold())
            if not all(character.isascii() for character in guessed & set(text.casefold())):
                raise CommandError(
                    f'Nothing was written: "{self.name}" was read as {self.decoded.encoding}, a '
                    f"guess, and saving that as {encoding} could garble it. First give read_file "
                    'the file\'s present encoding, as in encoding="cp1251", and start from that.'
                )
        self._keep_unreadable(text)
        return self._encoded(text, encoding)

    def _added(self, new: str, result: str) -> bytes:
        """The bytes of `new`, by which the whole text becomes `result`."""
        if self.decoded.is_guess and (doubtful := self._rests_on_the_guess(new, result)):
            guess, some = self.decoded.encoding, islice(_WORD.finditer(self.text), 3)
            sample = ", ".join(repr(word[0][:20]) for word in some) or "plain letters"
            raise CommandError(
                f'Nothing was written: {doubtful[:20]!r} depends on the encoding of "{self.name}", '
                f"which is only a guess. As {guess} it holds {sample}. Give the right one, here "
                f'or to read_file: encoding="{guess}" if that reads well, encoding="utf-8" for '
                "UTF-8 with stray bytes, or another."
            )
        self._keep_unreadable(new)
        return self._encoded(new, self.decoded.encoding)

    def _rests_on_the_guess(self, new: str, result: str) -> str | None:
        """A part of the result that a wrong guess would garble, if there is one."""
        for character in sorted(set(new)):
            if not character.isascii():
                if not self._is_exact:
                    return character
            elif character.encode(self.decoded.encoding, "replace") != character.encode():
                return character
        # Where chardet has found characters of several bytes, none is cut in two.
        words = (_WORD if len(self.text) == len(self.data) else _BEYOND_ASCII).findall
        lines = set(self.text.split("\n"))
        written = words("\n".join(line for line in result.split("\n") if line not in lines))
        known = set(words(self.text)) if written else set()
        return next((word for word in written if word not in known), None)

    @cached_property
    def _is_exact(self) -> bool:
        """Encoding the text gives the same bytes again."""
        own = self.decoded
        return own.bom + own.text.encode(own.encoding, "replace") == self.data

    def _keep_unreadable(self, new: str) -> None:
        if UNREADABLE in new and self.decoded.is_guess and UNREADABLE not in self.decoded.text:
            raise CommandError(
                f'Nothing was written: {UNREADABLE} stands for bytes of "{self.name}" that were '
                "not read, and they would be lost. Read it in another encoding, or use edit_file."
            )
        if UNREADABLE in new and UNREADABLE in self.decoded.text and not self._is_exact:
            raise CommandError(
                f'Nothing was written: "{self.name}" holds bytes that are not valid '
                f"{self.decoded.encoding}, shown as {UNREADABLE}, and they would be lost. "
                "Use edit_file on the text around them, or leave them out."
            )

    def _pattern(self, old: str) -> str:
        if not old:
            raise CommandError('"old" is empty. Give the text to replace, or use append_to_file.')
        # The model sees every line end as "\n", and a file may mix them.
        pattern = r"(?:\r\n|\r|(?<!\r)\n)".join(map(re.escape, _LINE_END.split(old)))
        return as_whole_words(pattern) if self.whole_words else pattern

    def holds(self, old: str) -> bool:
        return bool(re.search(self._pattern(old), self.text))

    def occurrences(self, old: str) -> list[tuple[int, int]]:
        if spans := [found.span() for found in re.finditer(self._pattern(old), self.text)]:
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
                f'"{self.name}" is written as {encoding}, which cannot hold "{character}". '
                'Do without it, or give write_to_file the whole text with encoding="utf-8".'
            ) from None

    def _only_match(self, old: str) -> tuple[int, int]:
        matches = list(islice(re.finditer(f"(?=({self._pattern(old)}))", self.text), 6))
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

    def as_spelled(self, old: str, new: str) -> tuple[str, str, str]:
        """Both in the file's spelling, if one place only looks like `old`; and how that differs."""
        if len(new) > MAX_CHARACTERS or self.holds(old) or len(like := self._like(old, 2)) != 1:
            return old, new, ""
        old, new = (with_line_ends(text, "\n") for text in (old, new))
        return like[0], respelled(old, new, like[0]), difference(old, like[0])

    def missed_by(self, old: str) -> str:
        """Names a place that only looks like `old`, if there is one."""
        typed = with_line_ends(old, "\n")
        found = next((each for each in self._like(old, _MOST_COMPARED) if each != typed), None)
        if found is None:
            return ""
        text = with_line_ends(self.text, "\n")
        line = text.count("\n", 0, text.index(found)) + 1
        return f"Line {line} looks the same, but has {difference(typed, found)}."

    def _like(self, old: str, most: int) -> list[str]:
        return places_like(with_line_ends(old, "\n"), with_line_ends(self.text, "\n"), most)

    def _nearest(self, old: str) -> str:
        if self.whole_words and old in self.text:
            return "It is only inside longer words. To change those, give whole_words=false."
        if missed := self.missed_by(old):
            return f"{missed} Copy it exactly."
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
        typed = with_line_ends(old, "\n")
        odd = difference(typed, passage) or difference(typed.strip(), passage.strip())
        return (
            (f"The file has {odd}. " if odd else "")
            + f"Copy it exactly, with its spaces. The nearest text, from line {start + 1}:\n"
            + clip_middle(passage, 2_000)
        )


def _outside(whole: AnyStr, edges: list[int]) -> list[AnyStr]:
    """What lies before, between and after the spans that have these edges."""
    cuts = [0, *edges, len(whole)]
    return [whole[a:b] for a, b in zip(cuts[::2], cuts[1::2], strict=True)]


def changed_lines(source: TextFile, old: str, new: str, mask: Callable[[str], str]) -> str:
    """The lines on which `new` stands once it has replaced each `old`, with their numbers."""
    text, old, new = (with_line_ends(part, "\n") for part in (source.text, old, new))
    pattern = as_whole_words(re.escape(old)) if source.whole_words else re.escape(old)
    pieces, number = re.split(pattern, text), 1
    numbers: dict[int, None] = {}
    for piece in pieces[:-1]:
        number += piece.count("\n")
        numbers |= dict.fromkeys(range(number, number + new.removesuffix("\n").count("\n") + 1))
        number += new.count("\n")
    lines = new.join(pieces).removesuffix("\n").split("\n")
    shown = [n for n in numbers if n <= len(lines)]
    rows = [f"{n}: {_cut(mask(lines[n - 1]))}" for n in shown[:_MOST_CHANGED_LINES]]
    more = len(shown) - len(rows)
    return "\n".join([*rows, f"[And {count_of(more, 'more line')}.]"] if more else rows)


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
