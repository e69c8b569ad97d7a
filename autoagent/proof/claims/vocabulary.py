"""The words around a number that change what it says, in the languages that tracing knows."""

import re

SCALES = {
    word: scale
    for scale, words in {
        1e3: "thousand thousands k tsd tausend mille milliers mil mila duizend тыс тысяч тысячи 千 천",
        1e4: "万 萬 만",
        1e5: "lakh lakhs",
        1e6: "million millions mn mio mill millionen millón millones milhão milhões milione milioni "
        "miljoen mln млн миллион миллиона миллионов 百万 百萬 백만",
        1e7: "crore crores 千万 千萬",
        1e8: "亿 億 억",
        1e9: "billion billions bn mrd mia milliarde milliarden milliard milliards md mds bilhão "
        "bilhões miliardo miliardi miljard mld млрд миллиард миллиарда миллиардов 十亿 十億",
        1e11: "千亿 千億",
        1e12: "trillion trillions tn trn billionen bio billón billones трлн 万亿 萬億 兆 조",
    }.items()
    for word in words.split()
} | {"mil millones": 1e9, "mille milliards": 1e12}
LETTERS = {"K": 1e3, "M": 1e6, "MM": 1e6, "m": 1e6, "B": 1e9, "b": 1e9, "G": 1e9, "T": 1e12}
"""Scales that could be units too: 5m is five million or five metres."""
PREFIXES = {"n": 1e-9, "µ": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "": 1.0, "k": 1e3, "K": 1e3}
PREFIXES |= {"M": 1e6, "G": 1e9, "T": 1e12, "P": 1e15}

CURRENCY = r"[$€£¥₹₽₩]|US\$|USD|EUR|GBP|CHF|CNY|RMB|JPY"
MONEY_WORD = rf"{CURRENCY}|(?i:euros?|dollars?|pounds?|francs?|franken|yuan|yen)\b|[美欧日]?元|円"
POINTS = (
    r"percentage[- ]points?|prozentpunkt\w*|points? de pourcentage|puntos porcentuales"
    r"|p\.?p\b|%[- ]?(?:points?|punkt\w*)|个?百分点|ポイント"
)
PERCENT = (
    r"[%％]|per ?cent\w*|pct\b|prozent\w*|pour ?cent|por ciento|por cento|procent\w*|процент\w*"
)
TIMES = r"[x×](?![a-z])|times\b|-?fold|-?fach\w*|-?mal\b|fois\b|veces\b|vezes\b|volte\b|раза?\b|倍"

# What may stand between such a word and its number.
_TO_NUMBER = rf"\s*(?:(?:{CURRENCY})\s*)?[-+−]?$"


def _before(words: str, unspaced: str) -> re.Pattern[str]:
    return re.compile(rf"(?:\b(?:{words})|{unspaced}){_TO_NUMBER}", re.I)


ABOUT = _before(
    r"about|around|roughly|approx\w*\.?|some|circa|ca\.|close to|near|estimated|etwa|rund|ungefähr"
    r"|environ|autour de|quelque|de l['’]ordre de|unos|unas|cerca de|alrededor de|ongeveer|около",
    r"[~≈]|[约約][为有是合]?|大概|およそ",
)
ABOVE = _before(
    r"over|more than|above|at least|exceed\w*|past|topp?(?:ed|ing|s)|über|mehr als|gut|mindestens"
    r"|plus de|au moins|dépass\w+(?: les)?|más de|mais de|oltre|più di|meer dan|более|свыше",
    r"[>≥]|超过?了?|逾|突破|至少|高于",
)
BELOW = _before(
    r"nearly|almost|under|less than|fewer than|below|up to|within|fast|knapp|beinahe|unter|nahezu"
    r"|weniger als|près de|presque|moins de|casi|menos de|quase|quasi|bijna|почти|менее",
    r"[<≤]|近|不到|不足|低于",
)
ABOUT_AFTER = re.compile(r"\+|[多余餘]|\S{0,4}(?:左右|以上|前後|程度)| or (?:so|more)\b")

LABEL = _before(
    r"v|versions?|versión|release|pages?|pp?\.|tables?|fig(?:ures?|\.)?|sections?|chapters?|steps?"
    r"|slides?|lines?|rows?|items?|n[or]\.|n[°º]|number|id|articles?|art\.|abs\.|absatz|top|port"
    r"|issue|week|seiten?|s\.|tabelle|abbildung|kapitel|abschnitt|folie|zeilen?|kw|tableau|chapitre"
    r"|lignes?|étape|página|tabla|capítulo|iso|rfc|pep|http|status|code|error|tel\.?|phone",
    r"[#§№第]|版本|[图表]",
)
"""What makes a number a name, such as page 45."""
PER = _before(r"per|pro|je|pour|par|por|cada|every", "[每/]")
MONTH = (
    r"(?:jan|fe[bv]|fév|m[aä]r|a[pbv]r|ma[iy]|ju[nl]|jui|au[g]|aoû|ago|sep|o[ck]t|nov|d[eé][cz]|ene"
    r"|dic)(?:uary|uar|vier|ro|ruary|ruar|rier|rero|ch|z|s|zo|il|o|e|i|y|n|io|llet|ust|t|sto|tember"
    r"|tembre|tiembre|ober|obre|ubre|ember|embre|iembre)?\b"
)

SPEECH = re.compile(
    r"\b(?:sa(?:id|ys)|wr(?:ote|ites)|told|stat(?:ed|es)|not(?:ed|es)|call(?:ed|s)|puts? it|quot\w+"
    r"|according to|describ\w+|warn\w+|add(?:ed|s)|explain\w+|argu\w+|claim\w+|conclud\w+|words"
    r"|report(?:ed|s)|admit\w+|comment\w+|sagte?|schr(?:ieb|eibt)|laut|zufolge|so|heißt|erklärte?"
    r"|betonte?|selon|d['’]après|écrit|dit|déclar\w+|expliqu\w+|affirm\w+|soulign\w+|dijo|dice|según"
    r"|disse|secondo|сказал\w*|по словам)\b|[说說称稱]|表示|指出|写道|强调|认为|述べ|語っ|[—–]\s*[A-Z]",
    re.I,
)
TRANSLATED = re.compile(r"translat|übersetz|tradu|перев|[译譯訳]", re.I)
SOURCES = re.compile(
    r"\b(?:sources?|references?|citations?|cited|bibliograph\w+|quellen?|belege?|literatur|références?"
    r"|fuentes?|font[ei]s?|bronn?e?n?|источник\w*)\b|来源|來源|参考|出处|出典|출처",
    re.I,
)
TOTAL = re.compile(
    r"\b(?:total\w*|sum\w*|together|combined|overall|both|all|gesamt\w*|insgesamt|zusammen|somme"
    r"|ensemble|cumul\w*|average|mean|mittel\w*|\w*schnitt|moyenne?|promedio|итого|всего)\b"
    r"|合[计計]|总|共|平均",
    re.I,
)

NUMBER_WORDS = {
    word: value
    for words in (
        "one two three four five six seven eight nine ten eleven twelve",
        "eins zwei drei vier fünf sechs sieben acht neun zehn elf zwölf",
        "un deux trois quatre cinq six sept huit neuf dix onze douze",
    )
    for value, word in enumerate(words.split(), 1)
}
