"""Text that a model cannot tell from what it typed: other spaces, quotes, dashes and accents."""

import difflib
import re
import unicodedata
from functools import lru_cache
from itertools import islice

_GROUPS = (
    " \u00a0\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a\u202f\u205f\u3000",
    "'\u2018\u2019\u02bc",
    '"\u201c\u201d\u201e',
    "-\u2010\u2011\u2012\u2013\u2212",
)
_UNSEEN = "[\u00ad\u200b\u200e\u200f\u2060\ufe0f\ufeff]*+"
_WORD = re.compile(r"[^\W_][\w\u0300-\u036f]*| +|.", re.S)
_LETTER = re.compile(r".[\u0300-\u036f]*", re.S)
# Comparing the two texts takes quadratic time.
MAX_CHARACTERS = 6_000
_MOST_SEARCHED = 2_000_000


def named(character: str) -> str:
    if character == "\n" or (character.isascii() and character.isprintable()):
        return {" ": "a space", "\n": "a line break"}.get(character, f'"{character}"')
    name = "tab" if character == "\t" else unicodedata.name(character, "unnamed").lower()
    return f"U+{ord(character):04X} ({name})"


def places_like(old: str, text: str, most: int) -> list[str]:
    """The passages of `text` that look like `old`, as they are spelled there."""
    if len(old) > MAX_CHARACTERS or len(text) > _MOST_SEARCHED or (old + text).isascii():
        return []
    # The search looks ahead, so that overlapping places count as two.
    pattern = f"(?=({_pattern(old)}))"
    return [found[1] for found in islice(re.finditer(pattern, text), most)]


def respelled(old: str, new: str, found: str) -> str:
    """`new`, with the spelling of `found` in whatever it keeps of `old`."""
    before, after = _WORD.findall(old), _WORD.findall(new)
    spelled, position = [], 0
    for word in before:
        match = re.compile(_UNSEEN + _pattern(word)).match(found, position)
        spelled.append(match[0] if match else word)
        position = match.end() if match else position
    steps = difflib.SequenceMatcher(None, before, after, autojunk=False).get_opcodes()
    return "".join(
        "".join(spelled[a:b] if step == "equal" else after[c:d]) for step, a, b, c, d in steps
    )


def difference(old: str, found: str) -> str:
    """Such as 'U+00A0 (no-break space) where "old" has a space'."""
    pairs = ((ours, its) for ours, its in zip(old, found, strict=False) if ours != its)
    ours, its = next(pairs, ("", ""))
    if not ours or ((ours + its).isascii() and {ours, its} != {" ", "\t"}):
        return ""
    if unicodedata.normalize("NFC", old) == unicodedata.normalize("NFC", found):
        return 'accents that are encoded otherwise than in "old"'
    return f'{named(its)} where "old" has {named(ours)}'


def _pattern(text: str) -> str:
    return _UNSEEN.join(map(_spellings, _LETTER.findall(text)))


@lru_cache(1_000)
def _spellings(letter: str) -> str:
    group = next((group for group in _GROUPS if letter in group), "")
    forms = {letter, *group, *(unicodedata.normalize(form, letter) for form in ("NFC", "NFD"))}
    return f"(?:{'|'.join(map(re.escape, sorted(forms)))})"
