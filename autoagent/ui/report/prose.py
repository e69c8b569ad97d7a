"""Markdown as HTML in which foreign text stays text: no raw HTML, no pictures, only web links."""

import re
from collections.abc import Iterator
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from markupsafe import Markup

_WEB = re.compile(r"https?://|mailto:", re.I)
_FIGURE = re.compile(r"[-−+]?\D{0,3}\d[\d,. ]*\D{0,4}")
_ASIDE = re.compile(r"\[[A-Z].*\]", re.DOTALL)
_MARKDOWN = MarkdownIt("js-default", {"breaks": True})
# A document's text is not Markdown: its 2*3*4 must keep its stars, and its lists their numbers.
_DOCUMENT = MarkdownIt("zero", {"breaks": True}).enable(
    ["table", "heading", "fence", "strikethrough", "link", "newline"]
)


def markdown_html(text: str) -> Markup:
    return _html(_MARKDOWN, text)


def document_html(text: str) -> Markup:
    """For what `document_text` gives."""
    return _html(_DOCUMENT, text)


def is_web_address(address: str) -> bool:
    return _WEB.match(address) is not None


def _html(parser: MarkdownIt, text: str) -> Markup:
    tokens = parser.parse(text)
    for token, inner in pairwise(tokens):
        if token.type in ("td_open", "th_open"):
            # The page's policy allows no style attribute.
            is_right = "right" in str(token.attrs.pop("style", ""))
            if is_right or _FIGURE.fullmatch(inner.content):
                token.attrSet("class", "figure")
        elif (
            token.type == "paragraph_open"
            and parser is _DOCUMENT
            and _ASIDE.fullmatch(inner.content)
        ):
            token.attrSet("class", "minus" if inner.content.startswith("[Error") else "dim")
    for token in tokens:
        if token.type.startswith("heading"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        token.children = token.children and list(_harmless(token.children))
    html = parser.renderer.render(tokens, parser.options, {})
    # Every "<" of the text is escaped by now, so these match only the renderer's own tags.
    html = html.replace("<table>", '<div class="scroll"><table>').replace(
        "</table>", "</table></div>"
    )
    return Markup(
        re.sub(r"(?m)^<t[dh].*", lambda cell: cell[0].replace("&lt;br&gt;", "<br>"), html)
    )


def _harmless(tokens: list[Token]) -> Iterator[Token]:
    is_linked = False
    for token in tokens:
        if token.type == "image":
            about = " ".join(filter(None, [token.content, str(token.attrs["src"])[:200]]))
            yield Token("text", "", 0, content=f"[Picture: {about}]")
        elif token.type == "link_open":
            address = str(token.attrs["href"])
            if is_linked := is_web_address(address):
                token.attrs = {"href": address, "title": address, "rel": "noreferrer"}
                yield token
        elif token.type != "link_close" or is_linked:
            yield token
