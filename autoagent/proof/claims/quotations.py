"""Words that a deliverable gives as someone else's, and finding them in a text."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from functools import cached_property
from typing import NamedTuple

from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.passages import Passage
from autoagent.proof.claims.texts import Text

FEWEST_WORDS = 3
_LONGEST = 1_500
_QUOTED = re.compile(
    "|".join(
        rf"{opening}([^{inner}]{{3,{_LONGEST}}}?){closing}"
        for opening, inner, closing in (
            ("„", '„“”"', '[“”"]'),
            ("“", "“”", "”"),
            ("«", "«»", "»"),
            (r"»(?=\w)", "«»", "«"),
            ("[「『]", "「」『』", "[」』]"),
            (r'(?<![0-9A-Za-z])"(?=\S)', '"', r'(?<=\S)"'),
            ("‘", "‘", r"’(?!\w)"),
            (r"(?<![\w'])'(?=\w)", r"\n", r"'(?!\w)"),
        )
    )
)
_GAP = re.compile(r"\[[^\]]*\]|\(?(?:…+|\.\s?\.\s?\.)\)?")
_WORD = re.compile(r"[\u2e80-\u9fff]|[^\W_\u2e80-\u9fff]+")
_NO_WORD = re.compile(r"[\W_]+")
_MARKUP = re.compile(r"</?\w+[^<>]{,200}>|&\w{2,6};|\[\^?\d{1,3}\]|\\n")
_ALIKE = 0.6


@dataclass(eq=False)
class Quotation:
    passage: Passage
    start: int
    end: int
    sentence: range
    is_block: bool = False

    @property
    def text(self) -> str:
        return self.passage.text[self.start : self.end]

    @cached_property
    def parts(self) -> list[str]:
        """Apart at each omission or insertion, which honest quoting marks."""
        return list(filter(None, map(letters_of, _GAP.split(self.text))))

    @property
    def around(self) -> str:
        prose = self.passage.prose
        return prose[self.sentence.start : self.start] + prose[self.end : self.sentence.stop]

    @property
    def is_attributed(self) -> bool:
        return self.is_block or bool(words.SPEECH.search(self.around))

    @property
    def size(self) -> float:
        """In words, of which a Chinese character is part of one."""
        return sum(0.6 if word >= "\u2e80" else 1 for word in _WORD.findall(self.text))

    @property
    def may_be_name(self) -> bool:
        """A term is short, and a title has capitals."""
        if words.SAID.search(self.passage.text[max(self.start - 15, 0) : self.start]):
            return False
        long = [word for word in self.text.split() if len(word) > 3]
        return self.size <= FEWEST_WORDS + 1 or (bool(long) and all(w[0].isupper() for w in long))


class Span(NamedTuple):
    text: Text
    start: int
    end: int
    likeness: float = 1.0


def quotations_in(passage: Passage, earlier: Passage | None) -> Iterator[Quotation]:
    if passage.kind == "entry":
        return
    spans = [found.span(found.lastindex or 0) for found in _QUOTED.finditer(passage.prose)]
    # A block quote may also be a note that is set off, so someone must be named for it.
    by = re.search(r"\s[—–]\s?[^—–]{,100}$", passage.prose)
    lead = earlier.prose.rstrip() if earlier else ""
    is_led_in = lead.endswith((":", "：")) and words.SPEECH.search(lead[-100:])
    if is_block := bool(passage.kind == "quote" and not spans and (by or is_led_in)):
        ends = [link.offset for link in passage.links if link.offset > len(passage.text) / 2]
        spans = [(0, min([*ends, by.start() if by else len(passage.text)]))]
    sentences = passage.sentences() if spans else []
    for start, end in spans:
        first, last = (next(s for s in sentences if at in s) for at in (start, end))
        found = Quotation(passage, start, end, range(first.start, last.stop), is_block)
        if found.size >= FEWEST_WORDS:
            yield found


def letters_of(text: str) -> str:
    """Case, spacing, punctuation and emphasis do not change what was said."""
    return _NO_WORD.sub("", unicodedata.normalize("NFKC", _MARKUP.sub("", text)).casefold())


class Finder:
    def __init__(self) -> None:
        self._letters: dict[Text, str] = {}

    def find(self, quotation: Quotation, texts: Sequence[Text]) -> Span | None:
        for text in texts:
            if text not in self._letters:
                self._letters[text] = letters_of(text.text)
            at = 0
            for part in quotation.parts:
                found = self._letters[text].find(part, at)
                left_out = self._letters[text][at:found] if at and found - at < 8 else ""
                if found < 0 or words.NEGATION.match(left_out):
                    break
                at = found + len(part)
            else:
                return nearest(quotation, [text]) or Span(text, 0, 0)
        return None


def nearest(quotation: Quotation, texts: Sequence[Text]) -> Span | None:
    """The stretch that is most like it, if any is much like it."""
    own = _WORD.findall(quotation.text.lower())
    keys = sorted({*own}, key=len, reverse=True)[:4]
    if all(len(key) == 1 for key in keys):
        keys = ["".join(own[at : at + 3]) for at in range(0, len(own) - 2, 2)][:6]
    size, best = len(quotation.text) + 30, None
    places = sorted(
        ((text.count(key), number, key) for number, text in enumerate(texts[:50]) for key in keys),
    )
    for _, number, key in [place for place in places if place[0]][:6]:
        text, at = texts[number], -1
        for _ in range(8):
            if (at := text.lowered.find(key, at + 1)) < 0:
                break
            found = list(_WORD.finditer(text.lowered, max(at - size, 0), at + size))
            matcher = SequenceMatcher(None, own, [word[0] for word in found], autojunk=False)
            if blocks := matcher.get_matching_blocks()[:-1]:
                first, last = blocks[0].b, blocks[-1].b + blocks[-1].size - 1
                likeness = sum(block.size for block in blocks) / max(len(own), last - first + 1)
                if best is None or likeness > best.likeness:
                    best = Span(text, found[first].start(), found[last].end(), likeness)
    return best if best and best.likeness >= _ALIKE else None
