"""Fonts that draw other characters than those stored: in Symbol, `5 mg` reads `5 μγ`."""

_SYMBOL = {
    **dict(enumerate(" !∀#∃%&∋()∗+,−./0123456789:;<=>?≅ΑΒΧΔΕΦΓΗΙϑΚΛΜΝΟΠΘΡΣΤΥςΩΞΨΖ[∴]⊥_", 0x20)),
    **dict(enumerate("‾αβχδεφγηιϕκλμνοπθρστυϖωξψζ{|}∼", 0x60)),
    **dict(enumerate("€ϒ′≤⁄∞ƒ♣♦♥♠↔←↑→↓°±″≥×∝∂•÷≠≡≈…⏐⎯↵", 0xA0)),
    **dict(enumerate("ℵℑℜ℘⊗⊕∅∩∪⊃⊇⊄⊂⊆∈∉∠∇®©™∏√⋅¬∧∨⇔⇐⇑⇒⇓◊〈®©™∑", 0xC0)),
    **dict(enumerate("〉∫", 0xF1)),
}
_WINGDINGS = {
    **dict(enumerate("☺😐☹", 0x4A)),
    0x6C: "●",
    0x6E: "■",
    0x6F: "☐",
    0x71: "☐",
    0x78: "☒",
    0xA7: "▪",
    0xA8: "☐",
    0xD8: "➢",
    **dict(enumerate("←→↑↓", 0xDF)),
    **dict(enumerate("←→↑↓", 0xE7)),
    **dict(enumerate("✗✓☒☑", 0xFB)),
}
_FONTS = {
    "symbol": _SYMBOL,
    "wingdings": _WINGDINGS,
    "wingdings 2": {**dict(enumerate("✗✓☒☑☒☒", 0x4F)), 0xA3: "☐"},
    "wingdings 3": {},
    "webdings": {0x61: "✓", 0x72: "✗"},
}
# Office stores such a font's characters either at their own codes or this far up.
_PRIVATE = 0xF000


def in_font(text: str, font: str) -> str:
    """The characters that `text` shows as. A picture that we do not know is named."""
    if (table := _FONTS.get(font.lower())) is None:
        return text

    def shown(character: str) -> str:
        code = ord(character) - _PRIVATE * is_private(character)
        if code > 0xFF or code <= 0x20:
            return chr(code)
        return table.get(code) or f"[{font} symbol {code}]"

    return "".join(map(shown, text))


def is_private(character: str) -> bool:
    return _PRIVATE <= ord(character) <= _PRIVATE + 0xFF
