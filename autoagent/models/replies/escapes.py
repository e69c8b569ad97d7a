"""Backslashes in the strings of JSON that is not valid."""

import re

from autoagent.models.replies.refusals import near, refusal

_MEANINGS = dict(zip("\"'\\/bfnrt", "\"'\\/\b\f\n\r\t", strict=True))
_ESCAPE = re.compile(
    r"\\(ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|(?-i:u)[0-9a-f]{4}|(?-i:x)[0-9a-f]{2}|.)",
    re.DOTALL | re.IGNORECASE,
)
_DRIVE_PATH = re.compile(r"\b[A-Za-z]:(?>(?:\\[\w.$~-]++)+)")
# A control character, or the start of a word as in `\times`, `\begin` or `Maps\Old\new`?
_DOUBTFUL = re.compile(r"(?<!\\[nt])\\[tr][a-z]|\\[^\Wnrtu][\w.-]*+\\n[a-z]|\\\\")
_DOUBTFUL_BY_PATH = re.compile(r"\\[nrt\\]")
_DOUBTFUL_IN_PATH = re.compile(r"\\[nrt](?![a-z])")


def unescape(body: str, quote: str) -> str:
    """The text that the inside of a string stands for."""
    if "\\" not in body:
        return body
    codes = set(_ESCAPE.findall(body))
    if quote != "'" and "'" in codes and body.count("'") != body.count("\\'"):
        # Among bare apostrophes, an escaped one may belong to quoted code.
        raise refusal("backslash", near=near(body, body.find("\\'")))
    if all(_is_escape(code, quote) for code in codes):
        return _ESCAPE.sub(lambda match: _meaning(match[1]), body)
    return _read_undoubled(body, quote)


def _read_undoubled(body: str, quote: str) -> str:
    """Read a string whose writer did not double backslashes, so that `\\t` may be no tab."""
    paths = _DRIVE_PATH.findall(body)
    between = _DRIVE_PATH.split(body)
    suspects = [(_DOUBTFUL_IN_PATH, path) for path in paths]
    suspects += [(_DOUBTFUL_BY_PATH if paths else _DOUBTFUL, part) for part in between]
    for pattern, part in suspects:
        if doubt := pattern.search(part):
            raise refusal("backslash", near=near(part, doubt.start()))

    def replace(match: re.Match[str]) -> str:
        # Nobody means a backspace or a form feed: these are `\b` and `\frac`.
        is_meant = _is_escape(match[1], quote) and match[1] not in "bf"
        return _meaning(match[1]) if is_meant else match[0]

    parts = zip(between, [*paths, ""], strict=True)
    return "".join(_ESCAPE.sub(replace, part) + path for part, path in parts)


def _is_escape(code: str, quote: str) -> bool:
    if len(code) == 1:
        return code in _MEANINGS
    return code[0] == "u" or (code[0] == "x" and quote == "'")  # Python writes '\x1b'.


def _meaning(code: str) -> str:
    if len(code) == 1:
        return _MEANINGS[code]
    units = "".join(unit[1:].zfill(4) for unit in code.split("\\"))
    return bytes.fromhex(units).decode("utf-16-be", "surrogatepass")
