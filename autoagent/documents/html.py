"""HTML as Markdown, for web pages and e-mail."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from lxml import etree
from markdownify import ATX, MarkdownConverter
from soupsieve import SelectorSyntaxError

from autoagent.documents.bounds import bounded
from autoagent.documents.equations import mathml, set_apart
from autoagent.documents.marks import LOWERED, RAISED, aside, scripted, struck
from autoagent.documents.markup import SAFE
from autoagent.documents.symbols import in_font

MAX_COLUMNS = 100
_LABEL_CHARACTERS = 200
_MAX_STYLE_RULES = 50
_LOOKS = {
    "del": re.compile(r"text-decoration(-line)?\s*:[^;]*line-through", re.I),
    "sup": re.compile(r"vertical-align\s*:\s*super", re.I),
    "sub": re.compile(r"vertical-align\s*:\s*sub", re.I),
}
_SAME_AS = {"del": ("del", "s", "strike"), "sup": ("sup",), "sub": ("sub",)}
# The usual names for these looks in style sheets, which are not fetched.
_CLASSES = {
    **dict.fromkeys(
        ("line-through", "text-decoration-line-through", "strike", "strikethrough"),
        "text-decoration: line-through",
    ),
    **dict.fromkeys(("align-super", "superscript"), "vertical-align: super"),
    **dict.fromkeys(("align-sub", "subscript"), "vertical-align: sub"),
}


def parse_html(html: str) -> BeautifulSoup:
    # The leading tag keeps Beautiful Soup from warning that the text looks like XML or a URL.
    soup = BeautifulSoup(f"<!doctype html>{html}", "lxml")
    _tag_styles(soup)
    _drop_drawn_equations(soup)
    return soup


def markdown_of(content: Tag, url: str) -> str:
    try:
        return _Converter(url).process_tag(content, set()).strip()
    except RecursionError:
        return content.get_text("\n", strip=True)


def html_text(html: str, name: str = "page") -> str:
    return bounded(name, _text, html)


def _text(html: str) -> str:
    soup = parse_html(html)
    return markdown_of(soup.body or soup, "")


def absolute(base: str, reference: object) -> str | None:
    try:
        url = urljoin(base, str(reference).strip())
    except ValueError:
        return None
    if not url.lower().startswith(("http:", "https:", "mailto:")):
        return None
    return re.sub(r"[\s()|]", lambda found: "%" + found[0].encode().hex("%").upper(), url)


def _children(tag: Tag, *names: str) -> Iterator[Tag]:
    """The nearest descendants with these names, through wrappers such as `tbody` or `form`."""
    for child in tag.children:
        if isinstance(child, Tag):
            yield from [child] if child.name in names else _children(child, *names)


def _number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, "")).strip()
    return int(value) if re.fullmatch(r"[0-9]{1,9}", value) else 1


class _Converter(MarkdownConverter):
    """markdownify, but for tables: it shifts the cells beside a `rowspan`, and leaves `|` bare."""

    def __init__(self, url: str) -> None:
        super().__init__(
            heading_style=ATX,
            escape_asterisks=False,
            escape_underscores=False,
            wrap=True,
            wrap_width=None,
        )
        self._url = url
        self._items_seen: Counter[int] = Counter()

    def process_tag(self, node: Tag, parent_tags: set[str]) -> str:
        if node.name == "math":
            markup = etree.fromstring(str(node), etree.XMLParser(recover=True, **SAFE))
            return set_apart(mathml(markup), *_neighbours(node))
        if node.name == "table":
            if table := self._table(node, parent_tags):
                return table
            for part in [*_children(node, "tr"), *_children(node, "td", "th"), node]:
                part.name = "div"
        elif node.name == "div" and "pre" in parent_tags:
            # A highlighter's line, whose indent markdownify would strip.
            return node.get_text().removesuffix("\n") + "\n"
        return str(super().process_tag(node, parent_tags))  # type: ignore[misc]

    def _table(self, table: Tag, parent_tags: set[str]) -> str | None:
        """`None` for a table that only lays the page out."""
        rows = [cells for row in _children(table, "tr") if (cells := [*_children(row, "td", "th")])]
        has_heads = any(cell.name == "th" for row in rows for cell in row)
        if "_inline" in parent_tags or table.get("role") == "presentation" or not rows:
            return None
        if not has_heads and (len(rows) < 2 or table.find(["table", "h1", "h2", "pre"])):
            return None
        grid: list[dict[int, str]] = [{} for _ in rows]
        for index, row in enumerate(rows):
            column = 0
            for cell in row:
                text = " ".join(self.process_tag(cell, parent_tags).split()).replace("|", r"\|")
                while column in grid[index]:
                    column += 1
                width = max(min(_number(cell, "colspan"), MAX_COLUMNS - column), 1)
                for spanned in grid[index : index + (_number(cell, "rowspan") or len(rows))]:
                    spanned.update(dict.fromkeys(range(column, column + width), ""))
                    # Only a label is worth saying again in each row that it covers.
                    spanned[column] = text if spanned is grid[index] else text[:_LABEL_CHARACTERS]
        columns = max(max(cells) for cells in grid) + 1
        lines = [[cells.get(column, "") for column in range(max(cells) + 1)] for cells in grid]
        lines[0] += [""] * (columns - len(lines[0]))
        lines.insert(1, ["---"] * columns)
        caption = table.find("caption", recursive=False)
        above = self.process_tag(caption, parent_tags) if caption else ""
        return f"\n\n{above}" + "".join(f"| {' | '.join(line)} |\n" for line in lines) + "\n"

    def _block(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        gap = " " if "_inline" in parent_tags else "\n\n"
        return f"{gap}{text.strip()}{gap}" if text.strip() else ""

    # A row or a cell comes here only if it has strayed from any table.
    convert_tr = convert_td = convert_th = _block
    convert_header = convert_footer = convert_aside = convert_summary = convert_figure = _block

    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        href = str(el.get("href", "#"))
        url = None if href.startswith("#") else absolute(self._url, href)
        label = text.strip()
        if not url or not label or "_noformat" in parent_tags:
            return text
        if "\n" in label:
            return f"{text.rstrip()} <{url}>\n\n"
        return text.replace(label, f"<{url}>" if label == url else f"[{label}]({url})", 1)

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        label = " ".join(str(el.get("alt", "")).split())
        url = absolute(self._url, el.get("data-src") or el.get("src") or "about:blank")
        return f"![{label}]({url})" if label and url and "_inline" not in parent_tags else label

    def convert_iframe(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        url = absolute(self._url, el.get("src") or "about:blank")
        return f"\n\n[Embedded page]({url})\n\n" if url else ""

    convert_frame = convert_iframe

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # markdownify counts an item's earlier siblings, which makes a long list quadratic.
        bullet = "- "
        if el.parent and el.parent.name == "ol":
            bullet = f"{_number(el.parent, 'start') + self._items_seen[id(el.parent)]}. "
            self._items_seen[id(el.parent)] += 1
        indented = re.sub(r"\n(?=.)", "\n" + " " * len(bullet), text.strip())
        return f"{bullet}{indented}\n" if indented else ""

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if "_inline" in parent_tags:
            return f" `{text.strip()}` "
        fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
        classes = [name for tag in (el, el.code) if tag for name in tag.get_attribute_list("class")]
        language = re.search(r"\blang(?:uage)?-([\w+#]+)", " ".join(classes))
        code = text.strip("\r\n").rstrip()
        return f"\n\n{fence}{language[1] if language else ''}\n{code}\n{fence}\n\n" if code else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return _scripted(RAISED, el, text)

    def convert_sub(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return _scripted(LOWERED, el, text)

    def convert_del(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return struck(text)

    convert_s = convert_strike = convert_del

    def convert_canvas(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return aside("Drawing, not read", str(el.get("aria-label") or text))

    def convert_input(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        kind = str(el.get("type", "text")).lower()
        if kind in ("checkbox", "radio"):
            return "☒ " if el.has_attr("checked") else "☐ "
        is_shown = kind in ("text", "number", "date", "email", "tel", "url") and el.get("value")
        return aside("Field", str(el["value"])) if is_shown else ""

    def convert_font(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return in_font(text, str(el.get("face", "")))

    def convert_rt(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return text if el.find_previous_sibling("rp") else f"({text})"


def _neighbours(tag: Tag) -> list[str]:
    return [node.get_text() if node else "" for node in (tag.previous_sibling, tag.next_sibling)]


def _scripted(script: str, tag: Tag, text: str) -> str:
    before, after = _neighbours(tag)
    return scripted(script, text, before[-1:], after[:1])


def _tag_styles(soup: Tag) -> None:
    """Give the tag that says so to whatever a style raises, lowers or strikes."""
    tags = soup.find_all(True)
    rules = (
        rule.rpartition("{")[::2]
        for sheet in tags
        if sheet.name == "style"
        for rule in re.sub(r"/\*.*?(\*/|$)", "", sheet.get_text(), flags=re.DOTALL).split("}")
    )
    found = [(tag, str(tag["style"])) for tag in tags if "style" in tag.attrs]
    found += [
        (tag, _CLASSES[name]) for tag in tags for name in tag.get("class") or () if name in _CLASSES
    ]
    telling = (rule for rule in rules if any(look.search(rule[1]) for look in _LOOKS.values()))
    for selector, style in islice(telling, _MAX_STYLE_RULES):
        # Selectors for states and for inserted content do not apply, and may not parse.
        with suppress(SelectorSyntaxError, NotImplementedError):
            found += [(tag, style) for tag in soup.select(selector.rpartition("{")[2])]
    for tag, style in found:
        for name in (name for name, look in _LOOKS.items() if look.search(style)):
            # A mark around a whole row or list would break it up.
            for holder in tag(["td", "th", "li"]) or [tag]:
                _mark(holder, name)


def _mark(tag: Tag, name: str) -> None:
    only = tag.contents[0] if len(tag.contents) == 1 else None
    if tag.name in _SAME_AS[name] or (isinstance(only, Tag) and only.name in _SAME_AS[name]):
        return
    if tag.name == "span":
        tag.name = name
    else:
        inner = Tag(name=name)
        inner.extend(list(tag.contents))
        tag.append(inner)


def _drop_drawn_equations(soup: Tag) -> None:
    """KaTeX and MathJax give each equation twice: as MathML, and as loose digits set in place."""
    for math in soup("math"):
        if math.parent and math.parent.parent and len(math.parent.contents) == 1:
            for twin in math.parent.parent(True, {"aria-hidden": "true"}, recursive=False):
                if twin is not math.parent:
                    twin.clear()
