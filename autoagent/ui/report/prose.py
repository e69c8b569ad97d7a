"""Markdown as HTML in which foreign text stays text: no raw HTML, and only web links."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Literal, NamedTuple

from markdown_it import MarkdownIt
from markdown_it.rules_core import StateCore
from markdown_it.token import Token
from markupsafe import Markup
from mdit_py_plugins.footnote import footnote_plugin

from autoagent.core.links import addresses_at
from autoagent.documents.illustrated import GRAPHIC
from autoagent.ui.report.claims import Listed
from autoagent.ui.report.placing import Span, placed

_WEB = re.compile(r"https?://|mailto:", re.I)
_FIGURE = re.compile(r"[-−+]?\D{0,3}\d[\d,. ]*\D{0,4}")
_ASIDE = re.compile(r"\[[A-Z].*\]", re.DOTALL)
_BULLET = re.compile(r"[-•] ")
_SLIDE = re.compile(r"Slide \d+( \(hidden\))?")
_LINK = Markup('<a href="{0}" title="{0}" rel="noreferrer">')

Syntax = Literal["markdown", "document", "plain"]


def _keep_unused_notes(state: StateCore) -> None:
    """The plugin drops a footnote that nothing refers to, though it may be a source."""
    notes = state.env.get("footnotes", {"refs": {}})
    for label in [label for label, number in notes["refs"].items() if number < 0]:
        notes["list"][len(notes["list"])] = {"label": label[1:], "count": 0}


def _with_footnotes(parser: MarkdownIt) -> MarkdownIt:
    parser.use(footnote_plugin, inline=False)
    parser.core.ruler.before("footnote_tail", "unused_notes", _keep_unused_notes)
    return parser


_MARKDOWN = _with_footnotes(MarkdownIt("js-default", {"breaks": True}))
# A document's text is not Markdown: its 2*3*4 must keep its stars, and its lists their numbers.
_DOCUMENT = _with_footnotes(
    MarkdownIt("zero", {"breaks": True}).enable(
        ["table", "heading", "fence", "strikethrough", "link", "newline"]
    )
)


class Drawn(NamedTuple):
    html: Markup
    title: str = ""
    """The heading that it starts with."""
    links: tuple[str, ...] = ()


@dataclass
class Prose:
    """Draws one text."""

    name: str
    """Keeps its footnotes apart from those of the page's other texts."""
    claims: Sequence[Listed] = ()
    picture: Callable[[str], tuple[str, str] | None] = lambda reference: None
    """The URL and the anchor for what a text refers to."""
    graphic: Callable[[int], Markup] = lambda index: Markup()
    _spans: dict[int, list[Span]] = field(default_factory=dict)
    _referred: set[int] = field(default_factory=set)
    _links: list[str] = field(default_factory=list)

    def drawn(self, text: str, syntax: Syntax) -> Drawn:
        parser = _MARKDOWN if syntax == "markdown" else _DOCUMENT
        tokens = _verbatim(text) if syntax == "plain" else parser.parse(text)
        title = _title(tokens)
        self._spans = placed(tokens, [each.claim for each in self.claims]) if self.claims else {}
        for token in tokens:
            token.children = token.children and list(self._inline(token.children))
        tokens = [self._footnote(t) if t.type.startswith("footnote") else t for t in tokens]
        html = parser.renderer.render(list(_laid_out(tokens, syntax)), parser.options, {})
        # Every "<" of the text is escaped by now, so these match only the renderer's own tags.
        html = re.sub(r"<table\b", '<div class="scroll"><table', html)
        html = html.replace("</table>", "</table></div>")
        html = re.sub(r"(?m)^<t[dh].*", lambda cell: cell[0].replace("&lt;br&gt;", "<br>"), html)
        return Drawn(Markup(html), title, tuple(self._links))

    def _inline(self, tokens: list[Token]) -> Iterator[Token]:
        address, closing = "", Markup()
        for at, token in enumerate(tokens):
            if token.type == "link_open":
                address, closing = str(token.attrs["href"]), Markup()
                if is_web_address(address):
                    self._links.append(address)
                    opening, closing = _LINK.format(address), Markup("</a>")
                    # One link cannot hold another, so this one follows its words.
                    if self._has_claim_in_link(tokens, at):
                        opening, closing = Markup(), opening + Markup("\u2060↗</a>")
                    yield _raw(opening)
            elif token.type == "link_close":
                yield _raw(closing)
                address = ""
            elif token.type == "image":
                yield _raw(self._image(token))
            elif token.type == "text":
                yield _raw(Markup().join(self._text(token, in_link=is_web_address(address))))
            else:
                yield self._footnote(token) if token.type == "footnote_ref" else token

    def _footnote(self, token: Token) -> Token:
        number = token.meta.get("id", 0) + 1
        note, is_first = f"note-{self.name}-{number}", not token.meta.get("subId")
        match token.type:
            case "footnote_ref":
                self._referred.add(number)
                named = f' id="to-{note}"' * is_first
                return _raw(Markup(f'<sup><a href="#{note}"{named}>{number}</a></sup>'))
            case "footnote_anchor":
                has_way_back = is_first and number in self._referred
                return _block(f' <a href="#to-{note}" title="Back">↑</a>' * has_way_back)
            case "footnote_open":
                return _block(f'<li id="{note}">')
            case "footnote_block_open":
                return _block('<ol class="footnotes">')
        return _block("</li>" if token.type == "footnote_close" else "</ol>")

    def _has_claim_in_link(self, tokens: list[Token], start: int) -> bool:
        end = next(at for at in range(start, len(tokens)) if tokens[at].type == "link_close")
        return any(id(token) in self._spans for token in tokens[start:end])

    def _image(self, token: Token) -> str:
        reference = str(token.attrs["src"])
        if found := self.picture(reference):
            return image_html(*found, token.content)
        about = [token.content, "" if reference.startswith("data:") else reference[:200]]
        return f"[Picture: {' '.join(filter(None, about))}]"

    def _text(self, token: Token, *, in_link: bool) -> Iterator[str]:
        text, done = token.content, 0
        for start, end, index in sorted(self._spans.get(id(token), ())):
            yield from self._unclaimed(text[done:start], in_link)
            yield self.claims[index].marked(GRAPHIC.sub("", text[start:end]))
            done = end
        yield from self._unclaimed(text[done:], in_link)

    def _unclaimed(self, text: str, in_link: bool) -> Iterator[str]:
        for at, part in enumerate(GRAPHIC.split(text)):
            if at % 2:
                yield self.graphic(int(part))
                continue
            done = 0
            for start, address in () if in_link else addresses_at(part):
                if is_web_address(address):
                    self._links.append(address)
                    yield part[done:start] + _LINK.format(address) + address + Markup("</a>")
                    done = start + len(address)
            yield part[done:]


def image_html(url: str, anchor: str, description: str) -> Markup:
    named = Markup(' id="{}"').format(anchor) if anchor else ""
    return Markup('<img{} src="{}" alt="{}">').format(named, url, description)


def is_web_address(address: str) -> bool:
    return _WEB.match(address) is not None


def _raw(html: str, kind: str = "html_inline") -> Token:
    """Whatever is not `Markup` is escaped."""
    return Token(kind, "", 0, content=str(Markup.escape(html)))


def _block(html: str) -> Token:
    return _raw(Markup(html), "html_block")


def _verbatim(text: str) -> list[Token]:
    inline = Token("inline", "", 0, children=[Token("text", "", 0, content=text)])
    return [_block('<pre class="plain">'), inline, _block("</pre>")]


def _title(tokens: list[Token]) -> str:
    is_deck = len(tokens) > 1 and _SLIDE.fullmatch(tokens[1].content)
    for token, inner in pairwise(tokens[:7]):
        if token.type == "heading_open" and token.tag == ("h3" if is_deck else "h1"):
            words = (each.content for each in inner.children or () if each.type != "image")
            return GRAPHIC.sub("", "".join(words)).strip()
    return ""


def _spread_title(tokens: list[Token], start: int) -> None:
    """A text that is alone in its row runs across it, as it does in a sheet."""
    end = next(at for at in range(start, len(tokens)) if tokens[at].type == "tr_close")
    # Each cell is three tokens, and the first holds the row's number.
    rest = tokens[start + 7 : end]
    if rest and not any(token.content for token in rest) and len(tokens[start + 5].content) > 20:
        tokens[start + 4].attrSet("colspan", 1 + len(rest) // 3)
        for token in rest:
            token.hidden = True


def _laid_out(tokens: list[Token], syntax: Syntax) -> Iterator[Token]:
    is_document, in_slide, in_sheet = syntax == "document", False, False
    for at, token in enumerate(tokens):
        inner = tokens[at + 1].content if at + 1 < len(tokens) else ""
        if token.type in ("td_open", "th_open"):
            # The page's policy allows no style attribute.
            is_right = "right" in str(token.attrs.pop("style", ""))
            if is_right or _FIGURE.fullmatch(inner):
                token.attrSet("class", "figure")
        elif token.type == "tr_open" and in_sheet:
            _spread_title(tokens, at)
        elif token.type == "table_open" and in_sheet:
            token.attrSet("class", "sheet")
        elif token.type == "paragraph_open" and is_document:
            if GRAPHIC.fullmatch(inner):
                token.hidden = tokens[at + 2].hidden = True
            elif _ASIDE.fullmatch(inner) and "](" not in inner:
                token.attrSet("class", "minus" if inner.startswith("[Error") else "dim")
            elif _BULLET.match(inner) and "\n" not in inner:
                token.attrSet("class", "item")
        elif token.type == "heading_open" and is_document and token.tag == "h2":
            in_sheet = inner.startswith("Sheet: ")
            if _SLIDE.fullmatch(inner):
                yield _block("</div>" * in_slide + '<div class="slide">')
                in_slide = True
        if token.type.startswith("heading"):
            token.tag = f"h{min(int(token.tag[1]) + 2, 6)}"
        yield token
    yield _block("</div>" * in_slide)
