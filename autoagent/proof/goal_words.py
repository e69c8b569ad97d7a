"""Which of the files that a goal names it plainly asks to have made.

A wrong yes fails good work, and a wrong no lets a script take a job for done. So a name counts as
the object of an order, unless a condition, an example or another place bears on that order.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import islice
from pathlib import PurePosixPath

from autoagent.core.filenames import file_names, unspaced_names
from autoagent.core.prompts import prompt_data

MAX_CHARACTERS, MAX_NAMES = 100_000, 200
_LONGEST_SENTENCE = 1_000
_QUOTED_LINES = re.compile(r"^[ \t]*(```|~~~).*?(?:^[ \t]*\1|\Z)|^[ \t]*>[^\n]*", re.M | re.S)
# Four words or more in quotes are what the goal is about, unless they are the whole goal.
_QUOTED_WORDS = re.compile(r"""(?<=[\s:(])["“«] ?(?:[^\s"“”«»]+ ){3,}[^\s"“”«»]*?([.!?]?) ?["”»]""")
_NEXT_CLAUSE = re.compile(r", (?:and|then|just) (?!<)|\bbut (?!only)")
_ITEM = re.compile(r"\s*(?:[-*•]|\d{1,3}[.)])\s+")
_SENTENCE_END = re.compile(r"(?<!\be\.g\.)(?<!\bi\.e\.)(?<!\bz\.B\.)(?<=[.!?;])\s+|[。！？；]")
_MARKS = re.compile(r"""[`“”«»「」]|\*\*|(?<!\w)["'‘]|["'’](?!\w)""")
_PART_OF_MORE = re.compile(r"[\\*?>}\]%$#=~/@]$")
_NEXT_WORD = r"\s*(?:$|[^\w\s/-]|-+ |[\u2e80-\u9fff]|(?:{})\b)"
# What stands for the name in question, and for any other, while the words around it are read.
_THIS, _FILE = "<this>", "<file>"
# Chinese and Japanese words need no space around them. Ignoring case here compiles slowly.
_WHOLE_WORD = (
    r"(?-i:(?<![^\W\u2e80-\u9fff])|(?=[\u2e80-\u9fff]))"
    r"(?:{})"
    r"(?-i:(?![^\W\u2e80-\u9fff])|(?<=[\u2e80-\u9fff]))"
)


@cache
def words(kind: str, form: str = _WHOLE_WORD) -> re.Pattern[str]:
    """One list of `prompts/asked_files.toml`, as a pattern."""
    return re.compile(form.format(_any(kind)), re.I)


def _any(kind: str) -> str:
    return "|".join(entry.replace("_", " ") for entry in prompt_data("asked_files")[kind].split())


@cache
def _order() -> re.Pattern[str]:
    """What stands between the start of a sentence and a name that is asked for."""
    opener = rf"(?:^|[,:(]|\b(?:{_any('openers')}|{_any('requests')})\b)\s*"
    filler = rf"(?:(?:{_any('fillers')})[ :,]+){{0,6}}"
    kind = rf"(?:(?:[\w-]+ ){{0,4}}(?:{_any('namers')}):? )?"
    gap, end = "(?:[^:]{0,200}? )?", kind + filler
    forms = [
        rf"(?:{_any('makes')})[ :]+{end}",
        rf"(?:{_any('makes')}) (?:me )?(?P<thing>an? [^,:()<]{{1,60}})(?:, | \()",
        rf"(?P<verb>{_any('sends')}) (?P<what>{gap})(?:{_any('targets')}):? {end}",
        rf"(?P<in_verb>{_any('puts')}|{_any('tells')}) (?P<put>{gap})(?:{_any('places')}):? {end}",
    ]
    about = r"(?: \([^()]*\)| (?:with|saying|containing|listing) [^,<]{1,60}?)?"
    more = rf"(?:{_FILE}{about}(?:,|,? (?:{_any('ands')})) {filler})*"
    return re.compile(rf"(?:{opener}(?:{'|'.join(forms)})|(?:{_any('unspaced')})\s*){more}$", re.I)


def asked_for(text: str) -> dict[str, bool]:
    """Each name, with whether the words leave no room for it to be an input.

    "Write a summary of the findings in report.md" does. A later sentence can withdraw a name.
    """
    asked: dict[str, bool] = {}
    text = _QUOTED_LINES.sub("", text[:MAX_CHARACTERS]).strip()
    text = _QUOTED_WORDS.sub(_in_place_of_quotation, text)
    if not (file_names(text, strict=True) or unspaced_names(text)):
        return {}
    # What follows in a pasted bug report is a recipe for the bug.
    for sentence, name, names in islice(_mentions(words("recipes").split(text)[0]), MAX_NAMES):
        if (readings := [*_orders_for(sentence, name, names)]) and not is_pattern(name, sentence):
            if words("replacing").search(sentence):
                asked = {n: is_sure for n, is_sure in asked.items() if n in names}
            asked[name] = asked.get(name) or any(readings)
        elif name in asked and words("withdrawals").search(sentence):
            del asked[name]
    return asked


def _in_place_of_quotation(found: re.Match[str]) -> str:
    goes_on = found.string[found.end() : found.end() + 2].islower()
    return "it" if goes_on else f"it{found[1]}"


def is_reason(text: str) -> bool:
    """Two words at least, apart from names of files and such as "not applicable"."""
    for name in file_names(text):
        text = text.replace(name, " ")
    said = words("no_reason").sub(" ", text)
    return len(re.findall(r"[\u2e80-\u9fff]{2}|[^\W\d_]{2,}", said)) > 1


def is_pattern(name: str, text: str) -> bool:
    """Such as NAME.txt, or city.txt in a text about each city."""
    path = PurePosixPath(name)
    parts = re.split(r"[\W_]+", str(path.with_suffix("")))
    if any(words("placeholders", "(?-i:{})").fullmatch(part) for part in parts):
        return True
    if re.search(rf"[*?>}}\]%$][\w-]*{re.escape(name)}|[<{{]{re.escape(name)}", text):
        return True
    each = {word.lower() for word in words("each", r"\b(?:{})\s+(\w+)").findall(text)}
    return any(part.lower() in each and (part.isupper() or len(parts) == 1) for part in parts)


def may_be_empty(name: str, text: str) -> bool:
    is_marker = PurePosixPath(name).name == "__init__.py"
    return is_marker or is_said_of(name, text, "empty")


def is_said_of(name: str, text: str, kind: str) -> bool:
    """Whether a sentence that has the file's name also has a word of that list."""
    name = PurePosixPath(name).name
    return any(
        words(kind).search(s.replace(name, f" {_THIS} ")) for s in _sentences(text) if name in s
    )


def _sentences(text: str) -> Iterator[str]:
    """An item of a list goes on from the line that leads in to it."""
    lead = ""
    for line in filter(str.strip, re.sub(r"(?<=[\w,])\n(?=[a-z])", " ", text).splitlines()):
        item = _ITEM.match(line)
        parts = _SENTENCE_END.split(" ".join(line[item.end() if item else 0 :].split()))
        for part in parts:
            if len(part) <= _LONGEST_SENTENCE:
                yield f"{lead} {part}".strip() if item else part
        if not item:
            is_lead = parts[-1].endswith((":", "：")) or line.startswith("#")
            lead = f"{parts[-1].strip('#:： ')[-_LONGEST_SENTENCE:]}:" if is_lead else ""


def _mentions(text: str) -> Iterator[tuple[str, str, list[str]]]:
    """Each name with its sentence, and all the names in that."""
    for sentence in _sentences(text):
        # Such a name has swallowed the words before it, up to the verb.
        verbs = words("unspaced", "({})")
        sentence = sentence if sentence.isascii() else verbs.sub(r"\1 ", sentence)
        names = [*file_names(sentence, strict=True), *unspaced_names(sentence)]
        yield from ((_MARKS.sub("", sentence), name, names) for name in names)


def _orders_for(sentence: str, name: str, names: list[str]) -> Iterator[bool]:
    """For each mention that is the object of an order, whether it surely is."""
    alone = rf"(?<![A-Za-z0-9_./-])(?:\./)?{re.escape(name)}(?![A-Za-z0-9_])"
    for found in re.finditer(alone, sentence):
        before, after = sentence[: found.start()], sentence[found.end() :]
        if _PART_OF_MORE.search(before):
            continue
        for other in sorted(names, key=len, reverse=True):
            before, after = before.replace(other, _FILE), after.replace(other, _FILE)
        hedged = before + _THIS + _NEXT_CLAUSE.split(after)[0]
        if words("hedges").search(hedged) or words("elsewhere").search(before + _THIS + after):
            continue
        if words("verbs_after", "(?:{})").match(after.lstrip()):
            yield from [] if _is_aside(before + after, len(before + after)) else [True]
        # Not as in "a config.yaml parser".
        elif words("followers", _NEXT_WORD).match(after) and (order := _governing(before)):
            is_question = after.endswith("?") and not words("requests").search(before)
            if not (is_question and order.start()):
                yield not _may_be_input(order, after)


def _is_aside(text: str, start: int) -> bool:
    """Whether what stands before `start` makes the order there no order to the agent."""
    if words("asides").search(text[: start + (text[start : start + 1] == ":")]):
        return True
    ends = (ban.end() for ban in words("bans").finditer(text[:start]))
    return any(not _NEXT_CLAUSE.search(text[end : start + len(", then ")]) for end in ends)


def _governing(before: str) -> re.Match[str] | None:
    """The order that is nearest to the name, unless the name belongs to another clause."""
    orders = (_order().match(before, start) for start in reversed(range(len(before))))
    if (order := next(filter(None, orders), None)) is None:
        return None
    between = order["what"] or order["put"] or order["thing"] or ""
    verb = order["verb"] or order["in_verb"] or ""
    # In "copy the rows that are late", the clause is about the rows.
    clauses = ["clauses"] if words("selects").fullmatch(verb) else ["clauses", "relatives"]
    is_aside = _is_aside(before, order.start())
    is_referred_to = words("relations", r"\b(?:{})\s*$").search(between)
    is_apart = any(words(kind).search(between) for kind in clauses)
    return None if is_aside or is_referred_to or is_apart else order


def _may_be_input(order: re.Match[str], after: str) -> bool:
    verb, between = order["in_verb"], order["put"]
    if order["thing"]:  # "Write a report on the sales (sales.csv)"
        return True
    if not verb or between.endswith(f"{_FILE} "):
        return False
    # "Put the prices of the shops in shops.csv" may go on with "in a workbook".
    if words("needs_place").fullmatch(verb):
        return bool(words("places").search(after) and words("sources").search(between))
    return bool(words("tells").fullmatch(verb) or words("sources").search(between))
