"""HTML as Markdown: a page's content, without what surrounds it."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from urllib.parse import urljoin

from bs4 import BeautifulSoup, Tag
from markdownify import ATX, MarkdownConverter

MAX_COLUMNS = 100

_UNSEEN = {"script", "style", "template", "title", "svg", "canvas", "select", "dialog", "nav"}
_NAVIGATION_ROLES = {"navigation", "banner", "search", "menu", "menubar", "dialog"}
_NAVIGATION_NAME = re.compile(
    r"nav(bar|box|header|footer|igation)?|breadcrumbs?|headerlink|skip-link|mw-editsection"
    r"|cookie-(banner|consent|notice)",
    re.I,
)
_HIDDEN_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.I)
_REFRESH = re.compile(r"\s*[0-5](?:\.\d*)?\s*[;,]\s*(?:url\s*=\s*)?['\"]?([^'\"]+)", re.I)
_WAITING = re.compile(r"\bloading ?(\.\.\.|…)|(enable|requires?|turn on) javascript|加载中", re.I)
_MOUNT_POINTS = {"root", "app", "__next", "__nuxt"}
_BARE_CHARACTERS = 200
_SHORT_CHARACTERS = 2_000


@dataclass(frozen=True)
class Converted:
    title: str
    text: str
    is_shell: bool
    """Its scripts, not its HTML, seem to hold the content."""
    forwards_to: str | None


def convert(html: str, url: str, check: Callable[[], None]) -> Converted:
    """`check` is called often, and may raise to stop the work."""
    # The leading tag keeps Beautiful Soup from warning that the text looks like XML or a URL.
    soup = BeautifulSoup(f"<!doctype html>{html}", "lxml")
    title = " ".join(soup.title.get_text().split()) if soup.title else ""
    if base := soup.find("base", href=True):
        url = _absolute(url, base["href"]) or url
    forwards_to = _forward(soup, url)
    has_scripts = any("json" not in str(tag.get("type")) for tag in soup("script"))
    unfilled = any(not tag.get_text(strip=True) for tag in soup(id=_MOUNT_POINTS.__contains__))

    content = _content(soup, check)
    plain = " ".join(content.get_text(" ").split())
    try:
        text = _Converter(url, check).process_tag(content, set()).strip()
    except RecursionError:
        text = content.get_text("\n", strip=True)
    is_short = len(plain) < _SHORT_CHARACTERS
    waits = len(plain) < _BARE_CHARACTERS or (is_short and (unfilled or _WAITING.search(plain)))
    return Converted(title, text, bool(has_scripts and waits), forwards_to if is_short else None)


def _absolute(base: str, reference: object) -> str | None:
    try:
        url = urljoin(base, str(reference).strip())
    except ValueError:
        return None
    if not url.lower().startswith(("http:", "https:", "mailto:")):
        return None
    return re.sub(r"[\s()|]", lambda found: "%" + found[0].encode().hex("%").upper(), url)


def _forward(soup: BeautifulSoup, url: str) -> str | None:
    for meta in soup("meta", attrs={"http-equiv": re.compile("^refresh$", re.I)}):
        if not meta.find_parent("noscript") and (to := _REFRESH.match(str(meta.get("content")))):
            return _absolute(url, to[1])
    return None


def _content(soup: BeautifulSoup, check: Callable[[], None]) -> Tag:
    """Drop what a reader would skip, and narrow to the main part if the page marks one."""
    pending: list[Tag] = [soup]
    mains = []
    while pending:
        check()
        for tag in [child for child in pending.pop().children if isinstance(child, Tag)]:
            if _is_clutter(tag):
                tag.clear()
                tag.name = "span"
                continue
            pending.append(tag)
            if tag.name == "main" or tag.get("role") == "main":
                mains.append(tag)
    return mains[0] if len(mains) == 1 and mains[0].get_text(strip=True) else soup


def _is_clutter(tag: Tag) -> bool:
    if tag.name in ("html", "body", "main"):
        return False
    if tag.name in _UNSEEN or tag.get("role") in _NAVIGATION_ROLES:
        return True
    if tag.get("hidden") not in (None, "until-found"):
        return tag.get("role") != "tabpanel"
    if _HIDDEN_STYLE.search(str(tag.get("style", ""))):
        return tag.get("role") != "tabpanel"
    names = [*tag.get_attribute_list("class"), tag.get("id")]
    # An article's own header holds its author and date.
    frames_site = tag.name in ("header", "footer") and not tag.find_parent(["article", "main"])
    if frames_site or any(_NAVIGATION_NAME.fullmatch(str(n)) for n in names):
        # A name is only a hint: a manual may have a section called "navigation".
        links = [len(link.get_text(strip=True)) for link in tag("a")]
        prose = len(tag.get_text(strip=True)) - sum(links)
        return tag.name == "a" or (bool(links) and prose < _BARE_CHARACTERS and not tag.find("h1"))
    return False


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

    def __init__(self, url: str, check: Callable[[], None]) -> None:
        super().__init__(
            heading_style=ATX,
            escape_asterisks=False,
            escape_underscores=False,
            wrap=True,
            wrap_width=None,
        )
        self._url = url
        self._check = check
        self._items_seen: Counter[int] = Counter()

    def process_tag(self, node: Tag, parent_tags: set[str]) -> str:
        self._check()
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
                    self._check()
                    spanned.update(dict.fromkeys(range(column, column + width), ""))
                    # Only a label is worth saying again in each row that it covers.
                    spanned[column] = text if spanned is grid[index] else text[:_BARE_CHARACTERS]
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
        url = None if href.startswith("#") else _absolute(self._url, href)
        label = text.strip()
        if not url or not label or "_noformat" in parent_tags:
            return text
        if "\n" in label:
            return f"{text.rstrip()} <{url}>\n\n"
        return text.replace(label, f"<{url}>" if label == url else f"[{label}]({url})", 1)

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        label = " ".join(str(el.get("alt", "")).split())
        url = _absolute(self._url, el.get("data-src") or el.get("src") or "about:blank")
        return f"![{label}]({url})" if label and url and "_inline" not in parent_tags else label

    def convert_iframe(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        url = _absolute(self._url, el.get("src") or "about:blank")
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
        # Unmarked, a footnote's 2 would turn 15 into 152.
        return f"^{text}" if text[:1].isdigit() or text[:1] in ("-", "−") else text
