"""Which numbers of a deliverable are claims, and which values each one stands for."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.numbers import Number, is_year, numbers_in, stated_scales
from autoagent.proof.claims.passages import HIDDEN, Passage

SMALL_COUNT = 12
_NEAR = 40
_SLACK = 1e-9
_LATIN = "A-Za-zÀ-ÖØ-öø-ÿА-я"
_NOT_FIGURES = re.compile(
    # Dates, times and telephone numbers.
    r"\b\d{4}[-/]\d\d?(?:[-/]\d\d?)?(?![\d.,]\d|\d|\s?%)|\b\d\d?([-/.])\d\d?\1\d{2,4}\b"
    r"|\b\d\d?/\d{4}\b"
    r"|(?:19|20)\d\d\s?[-–/]\s?\d\d\b(?![.,]\d|\s?%)|\b\d\d?:\d\d(?::\d\d)?|\b\d\d?\s?(?:Uhr"
    r"|[ap]\.?m\b)"
    r"|\+\d{1,3}(?:[ -]\(?\d+\)?){2,}|\b\d{3}-\d{3,4}-\d{4}\b|\b24/7\b"
    r"|\b\d\d?(?:\.?\s?(?:[-–]|to|au|bis|and|et|und)\s?\d\d?)?(?:\.|er| de"
    rf"| of)? (?i:{words.MONTH})"
    rf"|\b(?i:{words.MONTH})\.? \d\d?(?:\s?[-–]\s?\d\d?)?\b(?![.,]\d|\s?%)|\d+\s?[月日号](?![元圆])"
    # Ordinals, decades, and names such as H2O, GPT-4 and report_3.md.
    rf"|\d+(?:st|nd|rd|th|e|er|re|ème|º|ª|年代|世纪)(?![{_LATIN}])|\b\d*0['’]?(?:s|ern?)\b"
    rf"|(?<![\d{_LATIN}])(?!(?:USD|EUR|GBP|CHF|RMB|x)\d)[{_LATIN}]+[-_/@^]?\d[\d.]*(?:-\d[\d.]*)*"
    r"|[\w-]+\.(?:md|txt|csv|tsv|xlsx|docx|pptx|pdf|json|py|png|html)\b"
    r"|(?<![\d.,])(?<!\d[ '’\u00a0\u202f\u2009])0\d[\d.,]*"
    r"|\d+(?:-bit|px|pt|r?em)\b"
    # Numbering.
    r"|\b\d\d?-? ?(?:[-–]|to|bis|à|至|到) ?\d\d(?=-[Jj]ähr|-year-old| ?岁)"
    r"|\b(?i:age[ds]?|age group|alter|altersgruppe|âgée?s de) \d\d? ?(?:[-–]|to|bis|à) ?\d\d\b"
    r"|§§ ?\d+[a-z]?(?:(?:,| bis| und| ?[-–]) ?\d+[a-z]?)+"
    r"|^\W{0,2}\d+(?:\.\d+)*(?:[.)](?!\d|$)|、)|(?<=10\^)\(?[-−]?\d+",
    re.A,
)
_SECTION = re.compile(r"\d\d?(?:\.\d\d?)+ ")
_NAMING_COLUMN = re.compile(
    r"(?i)\W*|#|n[or°º]\.?|id|.*[ _]id|rank|rang|version|.*zip.*|.*code|plz|.*phone|序号|排名"
    r"|编号|版本"
)
_PERCENT = re.compile(f"{words.PERCENT}|{words.POINTS}", re.I)
_STEM = re.compile(r"[^\W\d_\u2e80-\u9fff]{3,}|\d[\d.,]*\d|(?=([\u2e80-\u9fff]{2}))")


def stems_of(text: str) -> frozenset[str]:
    """The first letters of a word are often the same in its other forms, and in other languages."""
    stems = (each[1] or each[0][:5] for each in _STEM.finditer(text.lower()))
    return frozenset(stems) - words.COMMON


@dataclass(eq=False)
class Figure:
    passage: Passage
    number: Number
    sentence: range
    stated: frozenset[float]
    """The scales that its deliverable states in general, as in "Figures in millions"."""

    @property
    def text(self) -> str:
        return self.passage.text[self.number.start : self.number.end]

    @cached_property
    def before(self) -> str:
        return self.passage.text[max(self.number.start - _NEAR, 0) : self.number.start]

    @cached_property
    def labels(self) -> str:
        """What a table says of a cell: its header, and the words in its row."""
        cells = [self.passage.header, *self.passage.row[:30]]
        return " | ".join(
            c.text[:200] for c in cells if c and c is not self.passage and not c.links
        )

    @cached_property
    def context(self) -> str:
        start, text = self.number.start, self.passage.text
        own = text[max(self.sentence.start, start - 300) : min(self.sentence.stop, start + 300)]
        own = re.sub(r"https?://\S+", "", own)
        return f"{own} | {self.labels}"

    @cached_property
    def stems(self) -> frozenset[str]:
        return stems_of(self.context)

    @cached_property
    def is_share(self) -> bool:
        """A cell's percent sign may stand in its header, or in a column of units."""
        if not self.is_bare_cell or self.number.unit:
            return self.number.is_share
        return any(_PERCENT.search(cell.prose) for cell in self._heads)

    @cached_property
    def says_points(self) -> bool:
        """Plain points may be a score, or percentage points."""
        return bool(words.PLAIN_POINTS.match(self.passage.text, self.number.end))

    @cached_property
    def periods(self) -> list[float]:
        """Those that its sentence names, in days."""
        return [days for days, word in words.PERIODS.items() if word.search(self.context)]

    @cached_property
    def _heads(self) -> list[Passage]:
        """The cells that may hold its unit or scale."""
        header, row = self.passage.header, self.passage.row
        after = row[row.index(self.passage) + 1 :][:1] if len(row) < 1_000 else []
        cells = [header, *(cell for cell in after if not re.search(r"\d", cell.prose)), row[0]]
        return [cell for cell in cells if cell and cell is not self.passage and len(cell.text) < 80]

    @cached_property
    def is_bare_cell(self) -> bool:
        """Its unit and scale may stand elsewhere in its table."""
        return self.passage.kind == "cell" and not (self.number.scales or self.number.is_share)

    @cached_property
    def scales(self) -> Sequence[float]:
        if not self.is_bare_cell:
            return self.number.scales or (1, *self.stated)
        own = next(filter(None, (stated_scales(cell.prose) for cell in self._heads)), None)
        return tuple(own or (1, *self.stated))

    @cached_property
    def spans(self) -> list[tuple[float, float]]:
        """The values that it may stand for before its scale, at the precision that it has."""
        number, spans = self.number, []
        after = words.ABOUT_AFTER.match(self.passage.text, number.start + len(number.numeral))
        is_above = bool(after or words.ABOVE.search(self.before))
        is_below = bool(after or words.BELOW.search(self.before))
        is_rough = is_above or is_below or words.ABOUT.search(self.before)
        for value, step in number.readings:
            zeros = len(whole := f"{value:.0f}") - len(whole.rstrip("0")) if step == 1 else 0
            if value and zeros and (is_rough or (value >= 1000 and number.digits > 1)):
                step = 10.0**zeros
            # "Over 260" holds for 268, and "about 100" does not for 149.
            most = max(value * 0.12, min(step, 1))
            down = min(step * (1 if is_below else 0.5), most) + value * _SLACK
            up = min(step * (1 if is_above else 0.5), most) + value * _SLACK
            spans.append((value - down, value + up))
        return spans

    def holds(self, value: float) -> bool:
        return any(low <= value <= high for low, high in self.spans)

    @cached_property
    def width(self) -> float:
        """How loosely it is written: 0.01 for 100, and 0.0001 for 100.00."""
        return max((high - low) / (high or 1) for low, high in self.spans)

    @cached_property
    def is_claim(self) -> bool:
        number, passage = self.number, self.passage
        if words.LABEL.search(self.before) and not number.unit:
            return False
        value = number.readings[0].value
        if words.PER.search(self.before) and (
            number.digits == 1 or passage.text[number.end :][:1] == "-"
        ):
            return False
        if number.unit or number.scales:
            return value != 0 and not (number.is_share and value == 100)
        if passage.kind == "entry":  # A reference has pages, volumes and identifiers.
            return False
        if is_year(number.numeral) or (value <= SMALL_COUNT and number.numeral.isdecimal()):
            return False
        if passage.kind == "heading" and not number.start and _SECTION.match(passage.text):
            return False
        names_rows = (
            passage.header and passage.header.text and _NAMING_COLUMN.fullmatch(passage.header.text)
        )
        return not names_rows


def figures_in(passage: Passage, mark: str, stated: frozenset[float]) -> Iterator[Figure]:
    """Small counts are among them, as other figures may be worked out from those."""
    if not re.search(r"\d", passage.prose):
        return
    prose = _NOT_FIGURES.sub(lambda found: HIDDEN * len(found[0]), passage.prose)
    sentences = iter(passage.sentences())
    sentence, last = range(0), None
    for number in numbers_in(prose, mark):
        while number.start not in sentence:
            sentence = next(sentences)
        # In a list, the scale may be written only with the first.
        is_listed = last is not None and last.start in sentence and not number.unit
        yield Figure(
            passage, number, sentence, stated | {*(last.scales if last and is_listed else ())}
        )
        last = number if number.scales else last
