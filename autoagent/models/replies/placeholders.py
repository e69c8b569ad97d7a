"""Tell a blank that was copied from a prompt from text that only looks like one."""

import re

_BLANK = re.compile(r"\s*+<([A-Za-z][\w -]{0,60})>\s*+")
# No file or address is written in angle brackets.
_PLACES = {"file", "filename", "path", "directory", "folder", "url"}
# An edit may well replace one tag, or three dots.
_FRAGMENTS = {"old", "new"}
_STOCK_WORDS = {"your", "insert", "here", "placeholder", "value", "argument", "arguments"}
# What prompts call an argument, apart from its name. A plain-text input has none.
_OTHER_NAMES = {
    "": {"input", "text", *_PLACES},
    "content": {"text"},
    "input": {"search", "query"},
    "question": {"what"},
    "reason": {"answer", "summary"},
    "text": {"content", "contents"},
}


def is_placeholder(key: str, value: str) -> bool:
    if key in _FRAGMENTS:
        return False
    if value in ("...", "…") or (key, value) == ("arg name", "value"):
        return True
    if not (blank := _BLANK.fullmatch(value)):
        return False
    names = {*key.lower().split("_"), *_OTHER_NAMES.get(key, ())}
    words = set(re.split("[ _]", blank[1].lower()))
    return bool(words & (names | _STOCK_WORDS)) or key.lower().split("_")[-1] in _PLACES
