"""Each figure and quotation, with what it rests on."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from markupsafe import Markup

from autoagent.core.records import Claim, Source
from autoagent.core.text import clip_middle, one_line
from autoagent.ui.plain import printable
from autoagent.ui.report.workings import Workings

MAX_CODE_CHARACTERS = 2_000
MAX_WORKINGS = 300
_GOALS = "the goals"
_STEP = re.compile(r"step \d+")
_CELL = re.compile(r"![A-Z]{1,3}\d+(?=: )")
_MARKUP = re.compile(r"\*\*|`|\[(?=[^\[\]]*\])|(?<=[^\W\d])\]|(?:^| )#{1,6}(?= )")
_MARK = Markup('<a class="claim {}" href="#claim-{}"{} title="{}">{}</a>')


@dataclass
class Listed:
    number: int
    claim: Claim
    """Its text is masked, as the document's is."""
    lead: str
    """What is said of it, up to the name of its source."""
    source: str = ""
    address: str = ""
    date: str = ""
    passage: tuple[str, str, str] | None = None
    """Before its mark, the mark, and after."""
    code: str = ""
    is_placed: bool = False

    def marked(self, text: str) -> Markup:
        """A stretch of its document, as a link to its passage."""
        anchor = "" if self.is_placed else Markup(' id="at-claim-{}"').format(self.number)
        self.is_placed = True
        hint = f"{self.lead} {self.source}".strip()
        return _MARK.format(self.claim.status, self.number, anchor, hint, text)


class Claims:
    def __init__(
        self,
        claims: Sequence[Claim],
        sources: Mapping[str, Source],
        redact: Callable[[str], str],
        *,
        work_only: bool,
    ) -> None:
        self._sources, self._redact, self._work_only = sources, redact, work_only
        self.by_file: dict[str | None, list[Listed]] = {}
        for number, claim in enumerate(sorted(claims, key=lambda c: c.file is not None), 1):
            self.by_file.setdefault(claim.file, []).append(self._listed(number, claim))

    @property
    def listed(self) -> list[Listed]:
        return [each for group in self.by_file.values() for each in group]

    @property
    def counts(self) -> Counter[str]:
        return Counter(each.claim.status for each in self.listed)

    def show_workings(self, workings: Workings, formulas: Mapping[str, Mapping[str, str]]) -> None:
        """`formulas` has those of each workbook, by cell."""
        known: dict[tuple[int, str, str | None], str] = {}
        for each in self.listed:
            claim, source = each.claim, each.claim.source or ""
            if claim.status == "untraced" or claim.step is None:
                continue
            file = None if _STEP.fullmatch(source) else source
            if file and claim.status != "computed":
                continue
            code = _formula(claim, formulas.get(source, {}))
            if code:
                each.lead = "Computed by a formula in"
            else:
                key = (claim.step, "" if file else claim.excerpt, file)
                if key not in known and len(known) < MAX_WORKINGS:
                    known[key] = workings.of(*key)
                code = known.get(key, "")
            each.code = clip_middle(self._safe(code), MAX_CODE_CHARACTERS)

    def _listed(self, number: int, claim: Claim) -> Listed:
        source = self._sources.get(claim.source or "")
        masked = {"text": self._safe(claim.text), "before": self._safe(claim.before)}
        listed = Listed(number, claim.model_copy(update=masked), _lead(claim))
        is_public = re.match("https?://", claim.source or "") is not None
        if self._work_only and claim.status == "untraced" and not is_public:
            # Nothing rests on the passage of the nearest figure.
            listed.lead = _lead(claim.model_copy(update={"source": None, "miscited": False}))
            return listed
        name = (source and source.title) or claim.source or ""
        if _STEP.fullmatch(name):
            is_computed = claim.status == "computed"
            listed.lead = "Computed by" if is_computed else listed.lead
            name = "code" if is_computed else "a step’s result"
        elif name == _GOALS and self._work_only:
            name = "the request"
        listed.source, listed.date = one_line(self._safe(name), 160), source.date if source else ""
        listed.address = self._safe(claim.source or "") if is_public else ""
        if claim.excerpt:
            listed.passage = self._passage(claim, is_private=self._work_only and not is_public)
        return listed

    def _passage(self, claim: Claim, *, is_private: bool) -> tuple[str, str, str]:
        text, (start, end) = claim.excerpt, claim.mark or (0, 0)
        head, own, tail = text[:start], text[start:end], text[end:]
        if is_private and own:
            head = tail = ""  # The rest of a row or a goal is nobody else's business.
        if (whole := self._redact(head + own + tail)) != head + own + tail:
            # A secret may reach across the mark.
            head, own, tail = whole.partition(own) if own else ("", "", whole)
        if claim.status != "computed":
            head, tail = _MARKUP.sub("", head), _MARKUP.sub("", tail)
            head, tail = head.removeprefix("| "), tail.removesuffix(" |")
        return printable(head), printable(own), printable(tail)

    def _safe(self, text: str) -> str:
        return printable(self._redact(text))


def marked_value(claims: Sequence[Listed], label: str, value: str) -> str:
    """A value of a chart, which the tracer read as "label = value"."""
    for each in claims:
        is_same = each.claim.text == value.replace(",", "") and not each.is_placed
        if is_same and each.claim.before.endswith(f"{label[-20:]} = "):
            return each.marked(value)
    return value


def _lead(claim: Claim) -> str:
    if claim.status == "sourced":
        return "From"
    if claim.status == "computed":
        return "Computed in" if claim.source else "Worked out from the figures near it"
    if claim.miscited:
        return "Not in the source that it cites, but in"
    missing = "Not found word for word" if claim.kind == "quotation" else "Not found or computed"
    return f"{missing}. The nearest is in" if claim.source else f"{missing}."


def _formula(claim: Claim, formulas: Mapping[str, str]) -> str:
    """The excerpt of a formula's value names its cell, after the row's label."""
    for found in _CELL.finditer(claim.excerpt) if formulas else ():
        for start in range(max(found.start() - 31, 0), found.start()):
            if formula := formulas.get(claim.excerpt[start : found.end()]):
                return formula
    return ""
