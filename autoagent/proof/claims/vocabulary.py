"""The words around a number that change what it says, in the languages that tracing knows."""

import re

SCALES = {
    word: scale
    for scale, words in {
        1e3: "thousand thousands k tsd tausend mille milliers mil mila duizend тыс тысяч тысячи "
        "千 천",
        1e4: "万 萬 만",
        1e5: "lakh lakhs",
        1e6: "million millions mn mio mill millionen millón millones milhão milhões milione "
        "milioni "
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
PREFIX_WORDS = {"mill": 1e-3, "cent": 1e-2, "zent": 1e-2, "kilo": 1e3, "mega": 1e6, "méga": 1e6}
PREFIX_WORDS |= {
    "giga": 1e9,
    "tera": 1e12,
    "téra": 1e12,
    "peta": 1e15,
    "毫": 1e-3,
    "厘": 1e-2,
    "千": 1e3,
    "公": 1e3,
}
UNIT_WORDS = {
    "t": r"(?:metric )?ton(?:s|nes?|nen)?|吨",
    "g": r"gram(?:s|m|mes?)?|克|斤",
    "m": r"met(?:ers?|res?|ern)|mètres?|米|(?<=公)里",
    "s": r"seconds?|secondes?|sekunden?|秒",
    "Wh": r"watt[- ]?(?:hours?|stunden?|heures?)|瓦时",
    "W": r"watts?|瓦",
    "B": r"bytes?|octets?|字节",
}

WITH_POINTS = frozenset({"the", "and", "of", "it", "was", "were", "to", "is", "with", "for"})
WITH_COMMAS = frozenset({"der", "die", "das", "und", "mit", "les", "le", "et", "une", "los", "que"})
"""Common words of languages that write a decimal point, and a decimal comma."""

CURRENCY = r"[$€£¥₹₽₩]|US\$|USD|EUR|GBP|CHF|CNY|RMB|JPY"
MONEY_WORD = rf"{CURRENCY}|(?i:euros?|dollars?|pounds?|francs?|franken|yuan|yen)\b|[美欧日]?元|円"
CENTS = r"cents?|ct|centimes?|pence|(?<=\d)p|rappen|美分"
POINTS = (
    r"percentage[- ]points?|prozentpunkt\w*|points? de pourcentage|puntos porcentuales"
    r"|p\.?p\b|%[- ]?(?:points?|punkt\w*)|个?百分点|ポイント"
)
PLAIN_POINTS = re.compile(r"\s?(?:points?|pts?|punkten?|puntos?)\b|\s?个点", re.I)
MINUS = re.compile(r"(?<![\w%])[-−]$|\bminus $|零下$")
PERCENT = (
    r"[%％]|per ?cent\w*|pct\b|(?:volumen?|gewichts|massen?)?prozent\w*"
    r"|vom\s+hundert|v\. ?h\.|pour ?cent|por ciento|por cento|procent\w*|процент\w*"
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
    r"|lignes?|étape|página|tabla|capítulo|python|node|java|ruby|php|rust|ubuntu|debian|windows"
    r"|macos|ios|android|django"
    r"|chrome|firefox|postgres\w*|iso|rfc|pep|http|status|code|error|tel\.?|phone",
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
    r"|betonte?|selon|d['’]après|écrit|dit|déclar\w+|expliqu\w+|affirm\w+|soulign\w+|dijo|dice"
    r"|según"
    r"|disse|secondo|сказал\w*|по словам)\b|[说說称稱]|表示|指出|写道|强调|认为|述べ|語っ"
    r"|[—–]\s*[A-Z]",
    re.I,
)
SAID = re.compile(
    r"(?:\b(?:sa(?:id|ys)|wr(?:ote|ites)|sagte?|schrieb|dit|dijo)|[说說]|表示)\W{,4}$", re.I
)
NEGATION = re.compile(r"not|never|no$|nicht|kein|nie|pas|jamais|nunca|[不没未无]")
INVENTED = re.compile(
    r"\b(?:stor(?:y|ies)|fiction\w*|scene|poem|novel|dialogue|invent(?:ed)?|made[- ]up|make up"
    r"|dummy"
    r"|(?:sample|example|test|fake|mock|synthetic) (?:data|rows|records|users)|erfinde\w*"
    r"|erfunden\w*"
    r"|beispieldaten|testdaten|kurzgeschichte|gedicht|fictives?|poème)\b|虚构|小说|示例数据"
    r"|测试数据",
    re.I,
)
TRANSLATED = re.compile(r"translat|übersetz|tradu|перев|[译譯訳]", re.I)
ASKS_FOR_SOURCES = re.compile(
    r"\b(?:with|cit(?:e|ing)) (?:your |the |its )?(?:sources|citations)\b|\bmit quellen"
    r"|\bavec (?:les |des |ses )?sources\b|\bco[nm] (?:las |as |le )?f(?:uentes|ontes|onti)\b"
    r"|[注附标][明上注](?:来源|出处)",
    re.I,
)
SOURCES = re.compile(
    r"\b(?:sources?|references?|citations?|cited|bibliograph\w+|quellen?|belege?|literatur"
    r"|références?"
    r"|fuentes?|font[ei]s?|bronn?e?n?|источник\w*)\b|来源|來源|参考|出处|出典|출처",
    re.I,
)

# Words that say which sum a figure may be.
TOTAL = re.compile(
    r"\b(?:total\w*|sum\w*|together|combined|overall|both|in all|\w*gesamt\w*|zusammen|somme"
    r"|rest\w*"
    r"|remain\w*|übrige\w*|ensemble|cumul\w*|average|mean|mittel\w*|\w*schnitt|moyenne?|promedio"
    r"|итого|всего)\b|合[计計]|[总共]|平均|其[余他]",
    re.I,
)
CHANGE = re.compile(
    r"\b(?:up|down|by|r[io]se\w*|f[ae]ll\w*|drop\w*|gr[eo]w\w*|gain\w*|loss|lost|cut|gap|sav\w+"
    r"|\w+er than"
    r"|[id][ne]crease\w*|declin\w+|reduc\w+|chang\w+|differ\w+|more|less|fewer|extra|ahead"
    r"|behind|short\w*"
    r"|leav\w+|um|mehr|weniger|\w+er als|plus|minus|zuwachs|\w*stieg\w*|rückgang|vorsprung|abstand"
    r"|unterschied|\w*änderung|wachstum|moins|hausse|baiss\w+|écart|recul\w*|chut\w+|fond\w+"
    r"|gagn\w+"
    r"|progress\w+|augment\w+|rédu\w+|[ée]volution|variat\w+|croiss\w+|contre|más|menos)\b"
    r"|[+−]\s?\d|[增减降升涨跌差高低多少省]|变化",
    re.I,
)
SHARE = re.compile(
    r"\b(?:of|share|rate|margin|\w*anteil|\w*quote|der|des|von|davon|aller|part|taux|du|de (?:la"
    r"|ses"
    r"|l))\b"
    r"|[占率]|比[例重]",
    re.I,
)
RATE = re.compile(
    r"\b(?:per|each|every|an?|pro|je|jede\w*|im|par|chaque|por|cada|ratio|fa[ck]t\w+r)\b|[每均/]",
    re.I,
)
FOLLOWS = re.compile(
    r"(?:[(（=→]|\b(?:or|i\.e\.|that is|so|makes|means|equals?|comes? to|works out \w+|also"
    r"|das sind"
    r"|entspr\w+|umgerechnet|rechnerisch|macht|ergibt|soit|donc|équiva\w+|revient|es decir)\b|即"
    r"|相当于|折合"
    r"|也就是)"
    r"[^\d.;。]{,24}$",
    re.I,
)
CALCULATED = re.compile(
    r"calcul|comput|divid|multipl|implie|works? out|rechn|geteilt|divis|计算|推算|折算|换算|估算",
    re.I,
)
YEARLY = re.compile(r"\b(?:an?|per|pro|im|par) (?:year|jahr|an)\b|annu[ae]l|jährl|年均|每年", re.I)
PERIODS = {
    days: re.compile(pattern, re.I)
    for days, pattern in {
        365: r"\b(?:year|annu[ae]l|ans?\b|année)|j[aä]hr|年",
        365 / 12: r"\b(?:month|mois|mensuel)|monat|月",
        365 / 52: r"\b(?:week|semaine|hebdo)|w[oö]che|周",
        1: r"\b(?:da(?:y|il)|tag|täg|jour|quotid)|[天日]",
        1 / 24: r"\b(?:hour|stunde|stünd|heure)|小时",
        1 / 1440: r"\bminut|分钟",
        1 / 86400: r"\bse[ck][ou]nd|秒",
    }.items()
}
"""By their length in days."""

_COMMON = (
    "the and for that with was were are has had have from than its their this they them not but "
    "which about also into over more per perce der die das den dem des und von mit für auf ist "
    "sind bei aus ein eine einer einem einen als nach zum zur sich wird werde nicht auch rund etwa "
    "proze les une est sont dans par pour sur que qui aux avec plus son ses ont été pas envir soit "
    "los las del con una por"
)
COMMON = frozenset(_COMMON.split())
"""The stems that say nothing of a sentence's subject."""
_BASES = {1e2: r"100\b(?!.000)|hundred|百", 1e3: r"1.?000\b|thousand|tausend|mille\b|千"}
_BASES |= {1e4: r"10.?000|万", 1e5: r"100.?000|十万|10万", 1e6: "million|百万"}


def per_bases(text: str) -> list[float]:
    """What a rate is counted in, as in "per 1,000 people"."""
    per = r"(?:\b(?:per|pro|je|pour|par|por) |每)"
    return [base for base, word in _BASES.items() if re.search(f"{per}(?:{word})", text, re.I)]


MULTIPLE = re.compile(
    r"\b(?:twice|doubl\w+|half|halv\w+|tripl\w+|doppel\w*|hälfte|halb\w*|moitié)\b|[两一]倍|一半",
    re.I,
)
CONVERSIONS = {
    factor: re.compile(pattern, re.I)
    for factor, pattern in {
        1.609344: r"\b(?:miles?|mph|meilen?)\b|英里",
        0.3048: r"\b(?:feet|foot|ft|fuß|pieds?)\b|英尺",
        2.54: r"\b(?:inch\w*|zoll|pouces?)\b|英寸",
        0.45359237: r"\b(?:lbs?|pounds?|pfund|livres?)\b|磅",
        3.785412: r"\bgallon|加仑",
        0.40468564: r"\bacres?\b|英亩",
        0.09290304: r"\b(?:sq|square)\.? ?f|平方英尺",
        1.852: r"\b(?:knots?|knoten|nautical|nœuds?)\b|海里",
    }.items()
}
"""To the metric unit."""
