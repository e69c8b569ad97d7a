"""JSON as models write it. Unlike json-repair, this never makes a cut-off reply look whole."""

import json
import math
import re
from collections.abc import Iterable
from typing import Any

from autoagent.core.errors import UnusableReplyError
from autoagent.models.replies.escapes import unescape
from autoagent.models.replies.refusals import MAX_DEPTH, MAX_REPAIR_PARTS, near, refusal

CUT = object()
"""Stands for a value, other than an object, that the text ends in."""


class Unclosed(dict[str, Any]):
    """An object that lacks its closing brace, so that more members may have been meant."""


_CLOSING_QUOTES = {'"': '"', "'": "'", "“": "”", "‘": "’"}
_NEXT_QUOTE = {
    opening: re.compile(rf"(?>(?:[^\\{closing}]++|\\.)*){closing}", re.DOTALL)
    for opening, closing in _CLOSING_QUOTES.items()
}
_COMMENT = r"""(?://|\#)[^\n"]{0,200}+\n|/\*[^*"]{0,200}+\*/"""
_GAP = rf"(?>(?:\s++|(?<=[\s,{{\[])(?:{_COMMENT})){{0,20}})"
_QUOTED_KEY = r""""[^"\n]{0,200}+"|'[^'\n]{0,200}+'|“[^”\n]{0,200}+”|‘[^’\n]{0,200}+’"""
_BARE_KEY = r"[^\W\d]\w{0,200}+"
_VALUE_START = r"""["'“‘{\[\d-]|(?:true|false|null|True|False|None)\b"""
_END = r"(?:\Z|```[ \t\r]*+(?:\n|\Z)|</tool_call>)"

_SKIP = re.compile(_GAP)
_AT_END = re.compile(_END)
_KEY = re.compile(_BARE_KEY)
_WORD = re.compile(r"[\w.+-]++")
_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*+)(?:\.[0-9]++)?(?:[eE][+-]?[0-9]++)?|NaN|-?Infinity")
_LITERALS = {"true": True, "false": False, "null": None, "True": True, "False": False, "None": None}
# What follows a quote that ends a string, in an object and in a list.
_AFTER_MEMBER = re.compile(
    rf"{_GAP}(?:,?{_GAP}(?:\}}|\Z|(?:{_QUOTED_KEY})\s*+[:：])"
    rf"|,{_GAP}{_BARE_KEY}\s*+:\s*+(?:{_VALUE_START}))"
)
_AFTER_ITEM = re.compile(rf"{_GAP}(?:\]|\Z|,{_GAP}(?:\]|\Z|{_VALUE_START}))")
# An inner quote that opens no quotation, as in `"a", "b"` or `"Hi " + name`.
_LIKE_AN_END = re.compile(r"""(?<![\s(\[{=,]).[\s,:;)\]}]|.\s*+\+|.[\s,:]++["'“]""")
_APOSTROPHE = re.compile(r"(?<=\w)['’]\w")


def read_json(text: str, start: int) -> tuple[Any, int]:
    """The object or list at `start`, and where it ends."""
    try:
        value, end = _STRICT.raw_decode(text, start)
    except json.JSONDecodeError:
        return _Repair(text, start).read()
    except RecursionError:
        raise refusal("too_deep", limit=MAX_DEPTH) from None
    _check_depth(value)
    return value, end


def same(one: object, other: object) -> bool:
    """Equality as JSON has it, where `1` is not `true`."""
    if not (one and isinstance(one, dict | list)):
        return type(one) is type(other) and one == other
    first, second = (json.dumps(each, sort_keys=True, default=id) for each in (one, other))
    return first == second


def members(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """An object from its pairs. A key may repeat only with the same value."""
    result: dict[str, Any] = {}
    for key, value in pairs:
        if key in result and not same(result[key], value):
            raise refusal("duplicate", key=key)
        result[key] = value
    return result


def _number(word: str) -> int | float:
    try:
        number = int(word) if word.lstrip("-").isdigit() else float(word)
    except ValueError:  # More digits than Python converts.
        raise refusal("number") from None
    if isinstance(number, float) and not math.isfinite(number):
        raise refusal("number")
    return number


_STRICT = json.JSONDecoder(
    object_pairs_hook=members, parse_int=_number, parse_float=_number, parse_constant=_number
)


def _check_depth(value: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        nested = [v.values() if type(v) is dict else v for v in level if isinstance(v, dict | list)]
        if not nested:
            return
        level = [child for children in nested for child in children]
    raise refusal("too_deep", limit=MAX_DEPTH)


class _Repair:
    """One pass, with no backtracking, over text that the strict reader refused."""

    def __init__(self, text: str, start: int) -> None:
        self.text = text
        self.position = start
        self.parts = 0
        self.saw_inner_quote = False

    def read(self) -> tuple[Any, int]:
        value = self._value(1, _AFTER_ITEM)
        if self.saw_inner_quote and isinstance(value, Unclosed):
            # The braces that seem to close the arguments may be part of a cut-off string.
            raise refusal("cut_off")
        return value, self.position

    def _value(self, depth: int, after: re.Pattern[str]) -> Any:
        self._count_part()
        first = self._peek()
        if not first:
            return CUT
        if first in "{[":
            if depth > MAX_DEPTH:
                raise refusal("too_deep", limit=MAX_DEPTH)
            self.position += 1
            return self._object(depth) if first == "{" else self._list(depth)
        if first in _CLOSING_QUOTES:
            return self._string(after)
        return self._word()

    def _object(self, depth: int) -> dict[str, Any]:
        pairs: list[tuple[str, Any]] = []
        while self._peek():
            if self._take("}"):
                return members(pairs)
            key = self._key()
            if key is CUT or not self._peek():
                break
            if not self._take(":："):
                raise self._error("syntax")
            pairs.append((key, self._value(depth + 1, _AFTER_MEMBER)))
            self._take(",，")
        return Unclosed(members(pairs))

    def _list(self, depth: int) -> object:
        items: list[Any] = []
        while self._peek():
            if self._take("]"):
                return items
            items.append(self._value(depth + 1, _AFTER_ITEM))
            if not self._take(",") and self._peek() not in ("]", ""):
                raise self._error("syntax")
        return CUT

    def _key(self) -> Any:
        if self._peek() in _CLOSING_QUOTES:
            return self._string(_SKIP)
        if not (key := _KEY.match(self.text, self.position)):
            raise self._error("syntax")
        self.position = key.end()
        return key[0]

    def _word(self) -> object:
        word = _WORD.match(self.text, self.position)
        if word and word.end() == len(self.text):
            self.position = word.end()
            return CUT
        if not word or not (word[0] in _LITERALS or _NUMBER.fullmatch(word[0])):
            raise self._error("syntax")
        self.position = word.end()
        return _LITERALS[word[0]] if word[0] in _LITERALS else _number(word[0])

    def _string(self, after: re.Pattern[str]) -> object:
        """A string ends at the first quote that is followed by `after`.

        Quotes before that one are text, provided that they pair up as quotations do.
        """
        text, quote = self.text, self.text[self.position]
        if text.startswith(quote * 3, self.position):
            raise self._error("quote")
        start = self.position = self.position + 1
        in_quotation = False
        while found := _NEXT_QUOTE[quote].match(text, self.position):
            self._count_part()
            self.position = found.end()
            at = self.position - 1
            if after.match(text, self.position):
                body = text[start:at]
                if in_quotation or (quote == "“" and body.count("“") != body.count("”")):
                    raise self._error("quote")
                return unescape(body, quote)
            self.saw_inner_quote = True
            if quote != "“" and not _APOSTROPHE.match(text, at):
                if not in_quotation and _LIKE_AN_END.match(text, at):
                    raise self._error("quote")
                in_quotation = not in_quotation
        self.position = len(text)
        return CUT

    def _peek(self) -> str:
        """The next character that counts; empty where the JSON's text ends."""
        if gap := _SKIP.match(self.text, self.position):
            self.position = gap.end()
        return "" if _AT_END.match(self.text, self.position) else self.text[self.position]

    def _take(self, characters: str) -> bool:
        first = self._peek()
        if not first or first not in characters:
            return False
        self.position += 1
        return True

    def _count_part(self) -> None:
        self.parts += 1
        if self.parts > MAX_REPAIR_PARTS:
            raise refusal("too_many_repairs", limit=f"{MAX_REPAIR_PARTS:,}")

    def _error(self, reason: str) -> UnusableReplyError:
        return refusal(reason, near=near(self.text, self.position))
