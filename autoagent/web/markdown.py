"""HTML as Markdown: a page's content, without what surrounds it."""

import re
from dataclasses import dataclass

from bs4 import BeautifulSoup, Comment, Tag
from bs4.element import NavigableString, PageElement, TemplateString

from autoagent.documents.bounds import bounded
from autoagent.documents.html import absolute, markdown_of, parse_html
from autoagent.documents.marks import aside
from autoagent.web.metadata import html_metadata

_UNSEEN = {"script", "style", "template", "title", "svg", "select", "dialog", "nav"}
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
_STREAMED = re.compile(r"(^|[\W_])S:[0-9a-f]+$")
_HOLDER = re.compile(r"table|grid|results|chart|prices|\b(root|app|hx-get|data-(src|url))\b", re.I)
_BARE_CHARACTERS = 200
_SHORT_CHARACTERS = 2_000


@dataclass(frozen=True)
class Converted:
    title: str
    date: str
    text: str
    is_shell: bool
    """Its scripts, not its HTML, seem to hold the content."""
    forwards_to: str | None
    gap: str
    """What suggests that scripts add to the content, such as "an empty table"."""
    hides_text: bool


def convert(html: str, url: str) -> Converted:
    return bounded(url, _convert, html, url)


def _convert(html: str, url: str) -> Converted:
    soup = parse_html(html)
    title, date = html_metadata(html)
    if base := soup.find("base", href=True):
        url = absolute(url, base["href"]) or url
    forwards_to = _forward(soup, url)
    has_scripts = any("json" not in str(tag.get("type")) for tag in soup("script"))
    unfilled = any(not tag.get_text(strip=True) for tag in soup(id=_MOUNT_POINTS.__contains__))

    scripts = " ".join(tag.get_text() for tag in soup("script"))

    _place_shadow_roots(soup)
    _place_streamed(soup)
    content, hides_text = _content(soup)
    gap = _gap(content, scripts) if has_scripts else ""
    plain = " ".join(content.get_text(" ").split())
    text = markdown_of(content, url)
    is_short = len(plain) < _SHORT_CHARACTERS
    waits = len(plain) < _BARE_CHARACTERS or (is_short and (unfilled or _WAITING.search(plain)))
    is_shell = bool(has_scripts and waits)
    forwards_to = forwards_to if is_short else None
    return Converted(title, date, text, is_shell, forwards_to, gap, hides_text)


def _place_shadow_roots(soup: BeautifulSoup) -> None:
    """Such a template is shown in place of its host's children, which fill its slots."""
    for root in soup("template", shadowrootmode=True):
        if (host := root.parent) is None:
            continue
        given: dict[str, list[PageElement]] = {}
        for child in [child for child in host.contents if child is not root]:
            name = child.get("slot", "") if isinstance(child, Tag) else ""
            given.setdefault(str(name), []).append(child.extract())
        for slot in [slot for slot in root("slot") if slot.find_parent("template") is root]:
            content = given.pop(str(slot.get("name", "")), [])
            if any(isinstance(child, Tag) or str(child).strip() for child in content):
                slot.clear()
                slot.extend(content)
        # Beautiful Soup takes nothing in a template for text.
        for text in [each for each in root.descendants if isinstance(each, TemplateString)]:
            text.replace_with(NavigableString(str(text)))
        root.name = "span"


def _place_streamed(soup: BeautifulSoup) -> None:
    """React sends late content in hidden parts, which a script moves to their placeholders."""
    parts = soup(id=_STREAMED, hidden=True)
    slots = {str(tag.get("id")): tag for tag in soup("template")} if parts else {}
    for part in parts:
        del part["hidden"]
        name = str(part["id"])
        boundary = slots.get(name.replace("S:", "B:"))
        if slot := boundary or slots.get(name.replace("S:", "P:")):
            if any(holder is part for holder in slot.parents):
                continue
            for waiting in list(slot.next_siblings) if boundary else ():
                if isinstance(waiting, Comment) and waiting == "/$":
                    break
                waiting.extract()
            slot.insert_after(part)
        elif (main := soup.main) and not part.main:
            main.append(part)


def _gap(content: Tag, scripts: str) -> str:
    for tag in content(["table", "tbody"]):
        if not any(cell.get_text(strip=True) for cell in tag("td", limit=50)):
            return "an empty table"
    if "document.write" in scripts:
        return "text that a script writes"
    if content.find(string=_WAITING):
        return "a notice to wait or to turn scripts on"
    components = content(lambda tag: "-" in tag.name and "icon" not in tag.name)
    if "attachShadow" in scripts or any(
        not (tag.find(True) or tag.text.strip()) for tag in components
    ):
        return "a component that a script fills"
    quoted = set(re.findall(r"""["'`]#?([\w-]+)["'` ]""", scripts))
    for tag in content(["div", "section", "span", "ul", "ol", "p", "td"]):
        if tag.attrs and not tag.find(True) and not tag.get_text(strip=True):
            is_named = _HOLDER.search(" ".join([str(tag.get("id")), *tag.attrs]))
            if is_named or tag.get("id") in quoted:
                return "an empty place for content"
    return ""


def _forward(soup: BeautifulSoup, url: str) -> str | None:
    for meta in soup("meta", attrs={"http-equiv": re.compile("^refresh$", re.I)}):
        if not meta.find_parent("noscript") and (to := _REFRESH.match(str(meta.get("content")))):
            return absolute(url, to[1])
    return None


def _content(soup: BeautifulSoup) -> tuple[Tag, bool]:
    """Drop what a reader would skip, and narrow to the main part if the page marks one.

    It also says whether a table or a long text was dropped for being hidden.
    """
    pending: list[Tag] = [soup]
    mains, hides_text = [], False
    while pending:
        for tag in [child for child in pending.pop().children if isinstance(child, Tag)]:
            if (is_hidden := _is_hidden(tag)) or _is_clutter(tag):
                if is_hidden and tag.name not in _UNSEEN:
                    prose = sum(len(p.get_text()) for p in tag("p"))
                    hides_text |= bool(tag.name == "table" or tag.table or prose > _BARE_CHARACTERS)
                remark = "" if is_hidden else _remark(tag)
                tag.clear()
                tag.name, tag.attrs = "span", {}
                if remark:
                    tag.append(remark)
                continue
            pending.append(tag)
            if tag.name == "main" or tag.get("role") == "main":
                mains.append(tag)
    return mains[0] if len(mains) == 1 and mains[0].get_text(strip=True) else soup, hides_text


def _remark(tag: Tag) -> str:
    """What is worth keeping of something that is dropped."""
    if tag.name == "svg" and (labels := tag("text")):
        return aside("Drawing", "; ".join(label.get_text() for label in labels))
    if tag.name == "select" and (chosen := tag.find("option", selected=True)):
        return aside("Field", chosen.get_text())
    return ""


def _is_hidden(tag: Tag) -> bool:
    if tag.name in ("html", "body", "main") or tag.get("role") == "tabpanel":
        return False
    style = str(tag.get("style", ""))
    return tag.get("hidden") not in (None, "until-found") or bool(_HIDDEN_STYLE.search(style))


def _is_clutter(tag: Tag) -> bool:
    if tag.name in ("html", "body", "main"):
        return False
    if tag.name in _UNSEEN or tag.get("role") in _NAVIGATION_ROLES:
        return True
    names = [*tag.get_attribute_list("class"), tag.get("id")]
    # An article's own header holds its author and date.
    frames_site = tag.name in ("header", "footer") and not tag.find_parent(["article", "main"])
    if frames_site or any(_NAVIGATION_NAME.fullmatch(str(n)) for n in names):
        # A name is only a hint: a manual may have a section called "navigation".
        links = [len(link.get_text(strip=True)) for link in tag("a")]
        prose = len(tag.get_text(strip=True)) - sum(links)
        return tag.name == "a" or (bool(links) and prose < _BARE_CHARACTERS and not tag.find("h1"))
    return False
