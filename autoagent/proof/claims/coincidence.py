"""Whether a number that says what a figure says is the one that its writer read, or only chance."""

import math
from collections.abc import Sequence

from autoagent.proof.claims.figures import stems_of
from autoagent.proof.claims.matching import AT_HOME, is_exact, likeness, share_of_words
from autoagent.proof.claims.neighbours import Neighbours, Taken
from autoagent.proof.claims.operands import Tracing, Traits, noun_at
from autoagent.proof.claims.texts import Found, Index, Text
from autoagent.proof.claims.weights import weight_of

_SURE_DIGITS = 4


def is_coincidence(each: Tracing, texts: Sequence[Text], taken: Taken) -> bool:
    """`texts` are where it may have been miscopied from."""
    found, figure = each.found, each.figure
    if not found or found.text.kind == "goals":
        return False
    if figure.number.digits >= _SURE_DIGITS and not found.text.is_table:
        return False
    if likeness(figure, found) >= AT_HOME:
        return False
    return weight_of(traits_of(each, found, texts, taken), "matches") < 0


def traits_of(each: Tracing, found: Found, texts: Sequence[Text], taken: Taken) -> Traits:
    figure, neighbours, text = each.figure, Neighbours(each), found.text
    own, other = figure.number, found.number
    is_data, alike = text.is_data(other.start), likeness(figure, found)
    chance = Index([text]).chance(other.readings[0].value, figure.width)
    nouns = noun_at(figure.passage.text, own.end), noun_at(text.text, other.end)
    one_language = share_of_words(figure, text)
    clause = stems_of(figure.before) or ["\0"]
    is_joined = text.text[other.start - 1 : other.start] in tuple("-/[(") or text.text[
        other.end : other.end + 1
    ] in tuple("-/:")
    return neighbours.traits([text, *texts], taken) | {
        "any figure": 1,
        "digits": min(own.digits, _SURE_DIGITS),
        "exact": is_exact(figure, found),
        "rounded": own.digits < other.digits,
        "more precise": own.readings[0].step < other.readings[0].step
        and own.digits <= other.digits,
        "chance": math.log10(min(max(chance, 0.01), 10)),
        "among its words": math.log1p(alike),
        "among its clause's words": math.log1p(likeness(figure, found, clause)),
        "among none of its words": one_language * (not alike),
        "in its language": one_language,
        "beside a neighbour": neighbours.closeness(found),
        "near a neighbour": neighbours.closeness(found, is_close=False),
        "printed": text.kind == "output",
        "rows of its table": math.log10(text.count("\n") + 1) if text.is_table else 0,
        "in a page's table": is_data and text.kind == "source" and not text.is_table,
        "in a table": bool(figure.passage.row),
        "in the answer": each.file is None,
        "cited": each.cited is not None,
        "one unit": bool(own.unit) and own.unit == other.unit,
        "its unit is missing": bool(own.unit) and not (other.unit or is_data),
        "another unit": bool(other.unit) and not (own.unit or figure.passage.row),
        "one scale": bool(own.scales) and own.scales[:1] == other.scales[:1],
        "one noun": bool(nouns[0]) and nouns[0] == nouns[1],
        "another noun": one_language * (all(nouns) and nouns[0] != nouns[1] and not own.unit),
        "part of a name or a date": is_joined and not other.unit,
        "the source says it with another": each.rival is not None,
    }
