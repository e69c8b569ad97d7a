"""Whether a sum that gives a figure is the one that its writer did.

Among enough sums, one gives any figure. So each is weighed by its traits: how many digits it meets,
where its operands stand, whether the sentence announces it.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import chain, islice

from autoagent.proof.claims import arithmetic
from autoagent.proof.claims import vocabulary as words
from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.matching import likeness, passage_like
from autoagent.proof.claims.neighbours import Neighbours, Taken
from autoagent.proof.claims.numbers import is_year
from autoagent.proof.claims.operands import Tracing, Traits, operands_for, series_for
from autoagent.proof.claims.texts import Text
from autoagent.proof.claims.weights import weight_of

_MOST_OPERANDS, _MOST_SUMS = 70, 100
_CUES = {"total": words.TOTAL, "change": words.CHANGE, "share": words.SHARE, "rate": words.RATE}


def worked_out(each: Tracing, sources: Sequence[Text], taken: Taken) -> str | None:
    """The likeliest sum, in words, if it is likely enough."""
    weighed = ((weight_of(traits, "sums"), text) for text, traits in sums_for(each, sources, taken))
    weight, text = max(weighed, default=(0, ""))
    return text if weight > 0 else None


def sums_for(each: Tracing, sources: Sequence[Text], taken: Taken) -> Iterator[tuple[str, Traits]]:
    figure, operands = each.figure, operands_for(each, sources)
    likeliest = sorted(operands, key=lambda operand: -weight_of(operand.traits, "sums"))[
        :_MOST_OPERANDS
    ]
    sums = list(
        chain(
            *(arithmetic.of_series(figure, *series) for series in series_for(each, operands)),
            *(arithmetic.of_one(figure, operand) for operand in likeliest),
            islice(arithmetic.of_pairs(figure, likeliest), _MOST_SUMS),
        )
    )
    if not sums:  # The figure's own traits take another search of its sources.
        return
    own, cues = _of_figure(each, sources, taken), _cues(figure)
    for found in sums:
        near, close = cues.get(found.cue, (False, False))
        announced = {f"{found.cue} is named": near, f"{found.cue} is named beside it": close}
        yield found.text, own | found.traits | announced | {f"a {found.name}": 1}


def _cues(figure: Figure) -> dict[str, tuple[bool, bool]]:
    """For each kind of sum, whether a word for it stands near the figure, and right beside it."""
    number, passage = figure.number, figure.passage
    near, close = (
        passage.text[max(number.start - before, figure.sentence.start) : number.end + after]
        for before, after in ((70, 30), (20, 14))
    )
    if passage.row:
        close += f" | {passage.header.text if passage.header else ''} | {passage.row[0].text}"
    return {
        kind: (bool(cue.search(f"{near} {close}")), bool(cue.search(close)))
        for kind, cue in _CUES.items()
    }


def _of_figure(each: Tracing, sources: Sequence[Text], taken: Taken) -> Traits:
    figure, number = each.figure, each.figure.number
    value = number.readings[0].value or 1
    # Where the source says the same with another number, that one was more likely miscopied.
    unused = [
        found
        for text in sources[:3]
        for found in passage_like(figure.stems, text)
        if (text, found.number.start) not in taken
        and found.number.unit == number.unit
        and not is_year(found.number.numeral)
        and value / 10 <= found.number.readings[0].value <= value * 10
    ]
    rough = (words.ABOUT, words.ABOVE, words.BELOW)
    return Neighbours(each).traits(sources, taken) | {
        "any figure": 1,
        "precision": min(-math.log10(figure.width or 1), 5),
        "digits": min(number.digits, 5),
        "introduced": bool(words.FOLLOWS.search(figure.before)),
        "called a calculation": bool(words.CALCULATED.search(figure.context)),
        "rounded": any(word.search(figure.before) for word in rough),
        "a factor or points": number.unit in ("times", "points") or figure.says_points,
        "a percentage": figure.is_share,
        "in a table": bool(figure.passage.row),
        "cited": each.cited is not None,
        "in the answer": each.file is None,
        "a slip of a source's": each.rival is not None,
        "the source has another": math.log1p(max((likeness(figure, f) for f in unused), default=0)),
    }
