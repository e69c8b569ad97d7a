"""Whether what a script prints can stand for the model's answer."""

import re

from autoagent.jobs.holds import STATUS, Facts
from autoagent.jobs.script import words_in

_ASKS = re.compile(
    r"[?？]|\b(?:say|tell|answer|explain|which|what|who|why|whether|how (?:many|much))\b", re.I
)
_VERDICT = re.compile(
    r"\b(?:odd|wrong|unusual|strange|suspicious|normal|plausible|fine|anomal\w+|outliers?"
    r"|problems?|stands? out|whether|looks?|seems?)\b",
    re.I,
)
_JUDGES = re.compile(r"\bif\b|[<>]|[=!]=|(?i:\b(?:where|having)\b)|duplicated|is(?:na|null)|grep")
_RAW_SHARE, _FEW_LINES, _FEW_WORDS = 0.8, 3, 3


def is_composed(answer: str, printed: str, code: str, facts: Facts) -> bool:
    """The answer is part of the job, and the model found it by reading, not by code."""
    if facts.outputs and not _ASKS.search(facts.goals):
        return False
    own = words_in(answer) - facts.given_words - words_in(" ".join([*facts.inputs, *facts.outputs]))
    if not printed.strip():
        is_status = STATUS.match(answer) and not own & facts.cells.keys()
        return not facts.outputs or (
            len(own) >= _FEW_WORDS and not is_status and not _is_filed(own, facts)
        )
    shown = words_in(printed) | words_in(printed.replace(",", " "))
    fractions = [float(word) for word in shown if re.fullmatch(r"\d+\.\d+", word)]
    shown |= words_in(" ".join(f"{x:.{digits}f}" for x in fractions for digits in (0, 1, 2)))
    in_data = words_in(" ".join(list(facts.cells)[:100_000]))
    capitals = words_in(" ".join(re.findall(r"\b[A-Z]\w+", answer)))
    for word in own - shown:
        is_figure = word[0].isdigit() and (len(word) > 2 or not facts.outputs)
        is_found = is_figure or (word in in_data and word in capitals)
        if is_found and not _is_filed({word}, facts):
            return True
    verdicts = words_in(" ".join(_VERDICT.findall(answer)))
    if verdicts - shown and _VERDICT.search(facts.goals) and not _JUDGES.search(code):
        return True
    return bool(own) and _is_raw(printed, facts)


def _is_filed(words: set[str], facts: Facts) -> bool:
    """An output tells it, and not only by holding a copy of the data."""
    data = {line for content in facts.inputs.values() for line in content.text.splitlines()}
    told = words_in(" ".join(line for line in facts.result.splitlines() if line not in data))
    named = {word for word in words if word[0].isdigit() or word in facts.cells}
    return bool(facts.outputs) and told >= (named or words)


def _is_raw(printed: str, facts: Facts) -> bool:
    """It only shows a file, for the model to read."""
    shown = {re.sub(r"\W", "", line) for line in printed.splitlines()} - {""}
    texts = (content.text.splitlines() for content in facts.inputs.values())
    files = [{re.sub(r"\W", "", line) for line in text} - {""} for text in texts]
    is_whole = any(len(each & shown) >= len(each) * _RAW_SHARE for each in files if each)
    return is_whole and len(shown.difference(*files)) < _FEW_LINES
