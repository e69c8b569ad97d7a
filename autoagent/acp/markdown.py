"""Editors draw all that we send as Markdown. Text from files and models has to stay text."""

import re

from markdown_it import MarkdownIt

from autoagent.ui.plain import printable

PICTURE = re.compile(r"!(?=\[)|<(?=img|image)", re.I)
"""Where a picture may begin."""
_MARKUP = re.compile(r"[\\`*\[\]<>~]|(?<!\w)_|_(?!\w)")


def fenced(text: str, language: str = "") -> str:
    fence = "`" * max([2, *map(len, re.findall("`+", text))]) + "`"
    return f"{fence}{language}\n{printable(text).rstrip()}\n{fence}"


def literal(text: str) -> str:
    """On one line. What stands in backticks, as a command in our own messages does, stays so."""
    parts = re.split(r"(`[^`]+`(?!`))", " ".join(printable(text).split()))
    parts[::2] = [_MARKUP.sub(r"\\\g<0>", part) for part in parts[::2]]
    return "".join(parts)


def without_pictures(text: str) -> str:
    """They become links. An editor may fetch a picture unasked, and its address can carry data."""
    if not PICTURE.search(text):
        return text
    tokens = [token for block in MarkdownIt().parse(text) for token in block.children or [block]]
    if not any(
        token.type == "image" or (token.type.startswith("html") and PICTURE.search(token.content))
        for token in tokens
    ):
        return text  # Only code, such as Rust's vec![].
    return PICTURE.sub(lambda found: "&#33;" if found[0] == "!" else "&lt;", text)
