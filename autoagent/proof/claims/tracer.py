"""Looking each figure and quotation up: in its source, in what steps printed, then by a sum."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from autoagent.core.records import Claim
from autoagent.core.text import one_line
from autoagent.proof.claims import matching, quotations
from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.coincidence import is_coincidence
from autoagent.proof.claims.figures import figures_in
from autoagent.proof.claims.neighbours import Taken
from autoagent.proof.claims.numbers import decimal_mark, stated_scales
from autoagent.proof.claims.operands import Tracing
from autoagent.proof.claims.passages import HIDDEN, Passage
from autoagent.proof.claims.quotations import Finder, Quotation, quotations_in
from autoagent.proof.claims.spelled import find_spelled
from autoagent.proof.claims.texts import Found, Index, Text

MAX_CLAIMS = 5_000
_NEAREST_SOUGHT = 100
_BEFORE = 40


@dataclass
class Deliverable:
    file: str | None
    """`None` is the answer."""
    passages: list[Passage]
    is_typed: Callable[[Passage, int, int], bool] = lambda passage, start, end: True
    """Whether the model typed that stretch in this run. If not, code computed or copied it."""


class Tracer:
    def __init__(
        self,
        texts: Sequence[Text],
        read_at: Callable[[str], Sequence[Text] | None],
        checkpoint: Callable[[], None] = lambda: None,
    ) -> None:
        """`read_at` gives what was read at a link's target; `None` if that is unknown."""
        self._read_at, self._checkpoint = read_at, checkpoint
        self._goals, self._sources, self._outputs = (
            [text for text in texts if text.kind == kind] for kind in ("goals", "source", "output")
        )
        self._finder = Finder()
        self._sought = 0

    def trace(self, deliverables: Sequence[Deliverable]) -> list[Claim]:
        placed: list[tuple[int, int, int, Claim]] = []
        tracings: list[tuple[int, int, Tracing]] = []
        own: list[Tracing] = []
        for order, deliverable in enumerate(deliverables):
            own = [] if deliverable.file else [*own]  # An answer may work from the file's figures.
            for number, each in self._read(deliverable, MAX_CLAIMS - len(tracings) - len(placed)):
                if isinstance(each, tuple):
                    placed.append((order, number, *each))
                else:
                    each.others, each.place = own, len(own)
                    own.append(each)
                    tracings += [(order, number, each)] if each.is_claim else []
        open_ = [each for _, _, each in tracings if not self._look_up(each)]
        # Only now is it known which numbers of a source other figures have taken.
        taken = {(e.found.text, e.found.number.start) for _, _, e in tracings if e.found}
        open_ += self._drop_coincidences([each for _, _, each in tracings], taken)
        restated = _Restated([each for _, _, each in tracings])
        for _ in range(2):  # One sum may rest on a later one.
            for each in (each for each in open_ if each.claim is None):
                self._checkpoint()
                each.claim = restated.claim_for(each) or self._by_sum(each, taken)
                restated.add(each)
        for order, number, each in tracings:
            claim = each.claim or self._untraced(each)
            placed.append((order, number, each.figure.number.start, claim))
        return [each[-1] for each in sorted(placed, key=lambda each: each[:3])]

    def _drop_coincidences(self, tracings: Sequence[Tracing], taken: Taken) -> list[Tracing]:
        """Returns the figures that have lost their match."""
        dropped = []
        for each in tracings:
            if each.cited is None and len(self._sources) > matching.MANY_TEXTS:
                continue
            each.rival = matching.rival_of(each.figure, each.found, self._likeliest(each), taken)
            if is_coincidence(each, self._outputs[-2:], taken):
                dropped.append(each)
        for each in dropped:
            each.claim = each.found = None
        return dropped

    def _read(
        self, deliverable: Deliverable, room: int
    ) -> Iterator[tuple[int, Tracing | tuple[int, Claim]]]:
        passages = deliverable.passages
        prose = "\n".join(passage.prose for passage in passages[:2_000])
        mark, stated = decimal_mark(prose), frozenset(_general_scales(passages[:2_000]))
        for number, passage in enumerate(passages):
            if room <= 0:
                return
            quoted: list[range] = []
            for quotation in quotations_in(passage, passages[number - 1] if number else None):
                if deliverable.is_typed(passage, quotation.start, quotation.end):
                    cited = self._cited(passages, number, quotation.sentence)
                    if claim := self._quoted(quotation, deliverable.file, cited):
                        quoted.append(range(quotation.start, quotation.end))
                        room -= 1
                        yield number, (quotation.start, claim)
            for figure in figures_in(passage, mark, stated):
                start, end = figure.number.start, figure.number.end
                is_claim = figure.is_claim and not any(start in span for span in quoted)
                is_claim = is_claim and room > 0 and deliverable.is_typed(passage, start, end)
                cited = self._cited(passages, number, figure.sentence) if is_claim else None
                room -= is_claim
                yield number, Tracing(figure, deliverable.file, cited, is_claim)

    def _cited(
        self, passages: Sequence[Passage], number: int, sentence: range
    ) -> list[Text] | None:
        """`None` if it cites nothing, or something whose text is not held."""
        passage = passages[number]
        links = [link for link in passage.links if link.offset in sentence]
        if not links and passage.row:
            cells = [*passage.row[:100], *filter(None, [passage.header])]
            links = [link for cell in cells for link in cell.links]
        elif not links and passage.links and passage.links[-1].offset in passage.sentences()[-1]:
            links = passage.links
        if not links:
            following = (p for p in passages[number + 1 : number + 200] if p.group != passage.group)
            note = next(following, None)
            if note and note.kind == "paragraph" and words.SOURCES.search(note.prose[:12]):
                links = note.links
        found = [self._read_at(link.address) for link in links]
        if not found or None in found:
            return None
        return list(dict.fromkeys(text for texts in found for text in texts or ()))

    @cached_property
    def _given(self) -> Index:
        return Index(self._goals)

    @cached_property
    def _all_read(self) -> Index:
        return Index(self._sources)

    @cached_property
    def _printed(self) -> Index:
        return Index(self._outputs)

    def _scope(self, cited: Sequence[Text] | None) -> list[Index]:
        if cited is None:
            return [self._all_read]
        return [Index([text]) for text in cited]

    def _likeliest(self, each: Tracing) -> list[Text]:
        """What it cites; otherwise what was read last."""
        return self._sources[-3:] if each.cited is None else each.cited

    def _look_up(self, each: Tracing) -> bool:
        self._checkpoint()
        figure, scope = each.figure, [*self._scope(each.cited), self._given]
        found = matching.find(figure, scope)
        if found is None or (found.text.is_table and not matching.is_exact(figure, found)):
            printed = matching.find(figure, [self._printed])
            if printed and not (each.cited is not None and self._is_copied(printed)):
                found = printed
        if found := found or find_spelled(
            figure, [t for index in scope for t in index.texts[-50:]]
        ):
            each.found = found
            each.claim = _claim(
                each, "computed" if found.text.kind == "output" else "sourced", found
            )
        return found is not None

    def _is_copied(self, printed: Found) -> bool:
        """Code printed a passage of a page, which does not make it the cited page's."""
        text, start = printed.text.text, printed.number.start
        line = text[max(start - 15, 0) : start].rpartition("\n")[2]
        line += text[start : printed.number.end + 15].partition("\n")[0]
        is_prose = sum(map(str.isalpha, line)) > 5
        return is_prose and any(line in each.text for each in self._sources if not each.is_table)

    def _by_sum(self, each: Tracing, taken: Taken) -> Claim | None:
        # Not at the top: it brings in numpy, and most figures need no sum.
        from autoagent.proof.claims.plausibility import worked_out

        if text := worked_out(each, [*self._likeliest(each), *self._goals], taken):
            return _claim(each, "computed").model_copy(update={"excerpt": text})
        return None

    def _untraced(self, each: Tracing) -> Claim:
        self._sought += 1
        if self._sought > _NEAREST_SOUGHT:
            return _claim(each, "untraced")
        figure = each.figure
        if each.rival:
            return _claim(each, "untraced", each.rival)
        found = None if each.cited is None else matching.find(figure, [self._all_read])
        if found and matching.is_in_place(figure, found):
            return _claim(each, "untraced", found).model_copy(update={"miscited": True})
        scope = [*self._scope(each.cited), self._printed]
        return _claim(each, "untraced", matching.nearest(figure, scope))

    def _quoted(
        self, quotation: Quotation, file: str | None, cited: list[Text] | None
    ) -> Claim | None:
        """`None` for quotation marks that only set off a title, a term or the model's own words."""
        self._checkpoint()
        scope = [*(self._sources if cited is None else cited), *self._goals]
        if cited is None:
            scope += [text for text in self._outputs if not text.is_echo(quotation.text)]
        status: Literal["sourced", "untraced"] = "sourced"
        miscited = False
        if (span := self._finder.find(quotation, scope)) is None:
            status = "untraced"
            span = self._finder.find(quotation, self._sources) if cited is not None else None
            miscited = span is not None
            span = span or quotations.nearest(quotation, scope)
            is_given_as_theirs = span or cited is not None or quotation.is_attributed
            if not is_given_as_theirs or (quotation.may_be_name and not span):
                return None
            if words.TRANSLATED.search(quotation.around):
                return None
        return Claim(
            text=one_line(quotation.text, 300),
            file=file,
            status=status,
            kind="quotation",
            miscited=miscited,
            **_place_of(quotation.passage, quotation.start),
            **(_origin(span.text, span.start, span.end) if span else {}),
        )


class _Restated:
    """A figure that is traced in one place may be said again beside another source's."""

    def __init__(self, tracings: Sequence[Tracing]) -> None:
        self._known: dict[tuple[float, bool], list[Tracing]] = {}
        for each in tracings:
            self.add(each)

    def add(self, each: Tracing) -> None:
        if each.claim and (each.cited is not None or each.claim.status == "computed"):
            for key in self._keys(each):
                self._known.setdefault(key, []).append(each)

    def claim_for(self, each: Tracing) -> Claim | None:
        figure = each.figure
        for earlier in (e for key in self._keys(each) for e in self._known.get(key, ())[:10]):
            shared = figure.stems & earlier.figure.stems - {figure.number.numeral[:5]}
            if earlier.claim and (len(shared) + figure.number.digits > 3 or not each.file):
                each.found = earlier.found
                own = {"text": figure.text, "file": each.file}
                place = _place_of(figure.passage, figure.number.start)
                return earlier.claim.model_copy(update=own | place)
        return None

    def _keys(self, each: Tracing) -> list[tuple[float, bool]]:
        figure = each.figure
        amounts = (reading.value * figure.scales[0] for reading in figure.number.readings)
        return [(float(f"{amount:.12g}"), figure.is_share) for amount in amounts]


def _general_scales(passages: Sequence[Passage]) -> Iterator[float]:
    for passage in passages:
        if len(passage.prose) < 120 and not (
            passage.row and sum(bool(c.text) for c in passage.row) > 1
        ):
            yield from stated_scales(passage.prose)


def _claim(each: Tracing, status: Any, found: Found | None = None) -> Claim:
    figure = each.figure
    return Claim(
        text=figure.text,
        file=each.file,
        status=status,
        **_place_of(figure.passage, figure.number.start),
        **(_origin(found.text, found.number.start, found.number.end) if found else {}),
    )


def _place_of(passage: Passage, start: int) -> dict[str, Any]:
    before = passage.text[max(start - _BEFORE, 0) : start].replace(HIDDEN, "")
    return {"before": before, "cell": passage.cell}


def _origin(text: Text, start: int, end: int) -> dict[str, Any]:
    excerpt, mark = text.excerpt(start, min(end, start + 400))
    return {"source": text.name, "step": text.step, "excerpt": excerpt, "mark": mark}
