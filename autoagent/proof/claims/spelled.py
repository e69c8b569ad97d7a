"""A round figure that its source spells out, as "six million", "ein Viertel" or "三成"."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from autoagent.proof.claims.figures import Figure
from autoagent.proof.claims.matching import says_same
from autoagent.proof.claims.numbers import Number, Reading, with_suffix
from autoagent.proof.claims.texts import Found, Text

# Each language: 1 to 19, the tens from 20, and how tens and ones are joined. A slash parts forms.
_LANGUAGES = (
    (
        "one/a two three four five six seven eight nine ten eleven twelve/dozen thirteen fourteen "
        "fifteen sixteen seventeen eighteen nineteen",
        "twenty thirty forty fifty sixty seventy eighty ninety",
        "{tens}-{ones}",
    ),
    (
        "ein/eine/einer zwei drei vier fünf sechs sieben acht neun zehn elf zwölf dreizehn "
        "vierzehn "
        "fünfzehn sechzehn siebzehn achtzehn neunzehn",
        "zwanzig dreißig/dreissig vierzig fünfzig sechzig siebzig achtzig neunzig",
        "{ones}und{tens}",
    ),
    (
        "un/une deux trois quatre cinq six sept huit neuf dix/dizaine onze douze treize quatorze "
        "quinze/quinzaine seize dix-sept dix-huit dix-neuf",
        "vingt/vingtaine trente/trentaine quarante/quarantaine cinquante/cinquantaine soixante "
        "soixante-dix quatre-vingts/quatre-vingt quatre-vingt-dix",
        "{tens}-{ones}",
    ),
    (
        "一 二/两 三 四 五 六 七 八 九 十 十一 十二 十三 十四 十五 十六 十七 十八 十九",
        "二十 三十 四十 五十 六十 七十 八十 九十",
        "{tens}{ones}",
    ),
)
_LARGE = {
    100: ("hundred", "hundert", "cent", "cents", "centaine", "百"),
    1_000: ("thousand", "tausend", "mille", "millier", "千"),
    10_000: ("万",),
}
_SHARES = {
    1 / 2: "half|hälfte|moitié|一半|半数|过半",
    1 / 3: "third|drittel|tiers|三分之一",
    2 / 3: "two.thirds|zwei drittel|deux.tiers|三分之二",
    1 / 4: "quarter|viertel|quart|四分之一",
    3 / 4: "three.quarters|drei viertel|trois.quarts|四分之三",
    1 / 5: "fifth|fünftel|cinquième|五分之一",
    1 / 10: "tenth|zehntel|dixième|十分之一",
}
_TIMES = {2: "twice|doubl|doppel|翻番|翻倍", 3: "tripl|dreifach", 4: "quadrupl|vierfach"}
_LETTER = r"[^\W\d_\u2e80-\u9fff]"


def find_spelled(figure: Figure, texts: Sequence[Text]) -> Found | None:
    if figure.number.digits > 2:
        return None
    for pattern, value, unit in _patterns(figure):
        for text in texts:
            if len(text.lowered) != len(text.text):
                continue  # A few letters change their length in lower case.
            for word in re.finditer(pattern, text.lowered):
                before = text.lowered[word.start() - 1 : word.start()]
                if not re.match(rf"{_LETTER}|[一二三四五六七八九十]", before):
                    number = Number(*word.span(), word[0], (Reading(value, 1),), unit=unit)
                    found = Found(text, number if unit else with_suffix(text.text, number))
                    if says_same(figure, found):
                        return found
    return None


def _patterns(figure: Figure) -> Iterator[tuple[str, float, str]]:
    """Each with the value and the unit that it stands for."""
    end = rf"(?!{_LETTER})"
    if figure.is_share:
        for share, pattern in _SHARES.items():
            if figure.holds(share * 100):
                yield f"(?:{pattern}){end}", share * 100, "%"
        for parts in (3, 4, 5, 10):
            for count in (count for count in range(1, parts) if figure.holds(100 * count / parts)):
                some, whole = (f"(?:{n}|{_words(n)})" for n in (count, parts))
                of = rf"{some}(?: \w+){{,2}} (?:in|out of|von|sur) {whole}\b"
                yield of + (f"|{some}成" if parts == 10 else ""), 100 * count / parts, "%"
    value = figure.number.readings[0].value
    if figure.number.unit == "times" and value in _TIMES:
        yield _TIMES[int(value)], value, "times"
    if value % 1 == 0.5 and 1 < value < 100:
        yield (
            f"(?:{_words(int(value))})(?: and a half|(?:und)?einhalb|(?: \\w+)? et demie?|\\w?半)",
            value,
            "",
        )
    yield from [("anderthalb", value, "")] if value == 1.5 else []
    amount = value * figure.scales[0]
    for each in dict.fromkeys((value, amount, amount / 1e4, amount / 1e6, amount / 1e9)):
        if each % 1 == 0 and 0 < each < 100:
            yield f"(?:{_words(int(each))})(?:{end}|(?=fach|mal|fold))", each, ""
    if amount % 1 == 0 and 100 <= amount < 1e6:
        yield f"{_large(int(amount))}(?:{end}|(?=jähr))", amount, ""


def _large(number: int) -> str:
    """As "two thousand five hundred", "fünfhunderttausend" or "三万"."""
    if number < 100:
        return f"(?:{_words(number)})"
    forms = []
    for large, names in _LARGE.items():
        times, rest = divmod(number, large)
        if 0 < times < (1_000 if large > 100 else 100):
            first = f"(?:{_large(times)}[ -]?){'?' if times == 1 else ''}"
            last = f"(?: and |[ -]?){_large(rest)}" if rest else ""
            forms.append(f"{first}(?:{'|'.join(names)}){last}")
    return f"(?:{'|'.join(forms)})"


def _words(number: int) -> str:
    forms: list[str] = []
    for small, tens, joined in _LANGUAGES:
        with suppress(IndexError):
            if number < 20:
                forms += small.split()[number - 1].split("/")
            elif number % 10 == 0:
                forms += tens.split()[number // 10 - 2].split("/")
            else:
                ones = small.split()[number % 10 - 1].partition("/")[0]
                names = tens.split()[number // 10 - 2].split("/")
                forms += [joined.format(tens=name, ones=ones) for name in names]
    return "|".join(forms)
