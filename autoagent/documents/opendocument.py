"""OpenDocument texts, spreadsheets and slides, as their Office counterparts are given."""

import re
from collections.abc import Iterator

from autoagent.documents import limits
from autoagent.documents.equations import mathml, set_apart
from autoagent.documents.limits import ENCRYPTED, SoundFileError
from autoagent.documents.marks import (
    LOWERED,
    PLAIN,
    RAISED,
    TRACKED,
    Run,
    Style,
    aside,
    comment,
    marked,
)
from autoagent.documents.markup import Element, attribute, child, every, name_of, nearest, text_in
from autoagent.documents.number_formats import number_text
from autoagent.documents.numbering import numeral
from autoagent.documents.package import Package
from autoagent.documents.reading_order import Backgrounds, Box, in_order, length, slide_texts
from autoagent.documents.sheets import CIRCULAR, Place, Sheet, address, margin_parts, workbook_lines
from autoagent.documents.symbols import in_font
from autoagent.documents.tables import MERGED_LEFT, MERGED_UP, covered, document_table

_CELLS = ("table-cell", "covered-table-cell")
_UNSEEN = {"tracked-changes", "notes", "forms", "annotation", "page-number"}
_MARGINS = ("header", "footer", "header-first", "footer-first", "header-left", "footer-left")
_NUMBER = re.compile(r"\d(?:[\d.,'\s]*\d)?")
_DURATION = re.compile(r"(-?)P(?:(\d+)D)?T?(?:(\d+)H)?(?:(\d+)M)?(?:([\d.]+)S)?")
_FIELDS = {"page-number": "page", "page-count": "pages", "sheet-name": "sheet", "file-name": "file"}
_FIELDS |= {name: name for name in ("title", "date", "time")}
_MANIFEST_BYTES = 1_000_000
_MAX_REPEATS = 100
_MAX_STYLE_DEPTH = 20


def _opened(data: bytes) -> tuple[Package, Element, Element]:
    """With its styles and its content."""
    package = Package(data)
    with package.open("META-INF/manifest.xml") as manifest:
        # Not parsed: older releases wrote it without its namespace.
        if b"encryption-data" in manifest.read(_MANIFEST_BYTES):
            raise SoundFileError(ENCRYPTED)
    styles = package.xml("styles.xml") if "styles.xml" in package else None
    return package, styles, package.xml("content.xml")


def opendocument_sheets(data: bytes) -> Iterator[Sheet]:
    package, styles, content = _opened(data)
    tables = nearest(child(content, "body")[0], "table", skip=_UNSEEN)
    return map(_Reader(package, False, styles, content).sheet, tables)


def opendocument_lines(data: bytes, *, rounded: bool = False) -> Iterator[str]:
    package, styles, content = _opened(data)
    if name_of(content) == "math":
        yield mathml(content)
        return
    reader, body = _Reader(package, rounded, styles, content), child(content, "body")[0]
    if name_of(body) == "spreadsheet":
        yield from workbook_lines(map(reader.sheet, nearest(body, "table", skip=_UNSEEN)))
    elif name_of(body) == "text":
        yield from reader.blocks(body)
        margins = ((kind, reader.text(margin)) for kind, margin in _margins(styles))
        yield from dict.fromkeys(aside(kind, text) for kind, text in margins if text)
        yield from reader.notes
        if child(body, "tracked-changes", "changed-region") is not None:
            yield TRACKED
    else:
        backgrounds = Backgrounds()
        for number, page in enumerate(nearest(body, "page"), 1):
            yield f"## Slide {number}{' (hidden)' * reader.is_hidden(page)}\n"
            texts = [*reader.slide(page), *backgrounds.notes(number, reader.background(page))]
            yield from (f"{text}\n" for text in texts)
            if notes := reader.text(child(page, "notes")):
                yield aside("Notes", notes) + "\n"


class _Reader:
    def __init__(self, package: Package, rounded: bool, *roots: Element) -> None:
        self._package, self._rounded = package, rounded
        self._masters = {attribute(m, "name"): m for m in every(roots[0], "master-page")}
        self._papers = {attribute(p, "name"): p for p in every(roots[0], "page-layout")}
        self._styles = {attribute(s, "name"): s for root in roots for s in every(root, "style")}
        self._lists = {attribute(s, "name"): s for root in roots for s in every(root, "list-style")}
        self._outline = next(every(roots[0], "outline-style"), None)
        self._counts: dict[Element, dict[int, int]] = {}
        self._cells = self._repeated_characters = 0
        self.notes: list[str] = []

    def is_hidden(self, element: Element) -> bool:
        style = self._styles.get(attribute(element, "style-name"))
        return attribute(child(style, "table-properties"), "display") == "false" or (
            attribute(child(style, "drawing-page-properties"), "visibility") == "hidden"
        )

    def _setting(self, element: Element, name: str) -> str:
        style = self._styles.get(attribute(element, "style-name"))
        for _ in range(_MAX_STYLE_DEPTH):
            if style is None:
                break
            if found := attribute(child(style, "text-properties"), name):
                return found
            style = self._styles.get(attribute(style, "parent-style-name"))
        return ""

    def _styled(self, element: Element, style: Style) -> Style:
        if height := self._setting(element, "text-position").partition(" ")[0]:
            script = LOWERED if height == "sub" or height[0] == "-" else RAISED
            style = style._replace(script="" if height in ("0", "0%") else script)
        lines = {self._setting(element, f"text-line-through-{part}") for part in ("style", "type")}
        if any(lines):
            style = style._replace(struck="none" not in lines)
        return style._replace(hidden=style.hidden or self._setting(element, "display") == "none")

    def text(self, holder: Element, style: Style = PLAIN) -> str:
        return "\n".join(filter(None, map(str.strip, self.blocks(holder, style, in_cell=True))))

    def blocks(
        self, holder: Element, style: Style = PLAIN, *, in_cell: bool = False
    ) -> Iterator[str]:
        for block in () if holder is None else holder:
            match name := name_of(block):
                case _ if name in _UNSEEN:
                    pass
                case "p" | "h":
                    if text := marked(self._runs(block, style)).strip():
                        yield f"{self._prefix(block)}{text}\n"
                case "table":
                    yield from document_table(self._table(block), in_cell=in_cell)
                    yield ""
                case "frame":
                    if text := self._frame(block):
                        yield f"{text}\n"
                case _:
                    yield from self.blocks(block, style, in_cell=in_cell)

    def slide(self, page: Element) -> Iterator[str]:
        yield from slide_texts(list(self._boxes(page)), *self._size(page))
        yield from map(self._comment, page.iterchildren("{*}annotation"))

    def background(self, page: Element) -> Iterator[str]:
        """What a slide's master shows, and the header and footer that the slide fills in."""
        style = self._styles.get(attribute(page, "style-name"))
        settings = child(style, "drawing-page-properties")
        if attribute(settings, "background-objects-visible") == "false":
            return
        master = self._masters.get(attribute(page, "master-page-name"))
        shown = [k for k in ("header", "footer") if attribute(settings, f"display-{k}") == "true"]
        boxes = self._boxes(master, classes=("", *shown))
        yield from in_order([box for box in boxes if not box.is_beside(*self._size(page))])
        for kind in ("header", "footer", "date-time"):
            if attribute(settings, f"display-{kind}") != "false":
                for declared in page.getparent().iterchildren(f"{{*}}{kind}-decl"):
                    is_used = attribute(declared, "name") == attribute(page, f"use-{kind}-name")
                    if is_used and (text := text_in(declared).strip()):
                        yield text

    def _size(self, page: Element) -> tuple[float, float]:
        master = self._masters.get(attribute(page, "master-page-name"))
        paper = self._papers.get(attribute(master, "page-layout-name"))
        size = child(paper, "page-layout-properties")
        return length(attribute(size, "page-width")), length(attribute(size, "page-height"))

    def _boxes(self, holder: Element, classes: tuple[str, ...] = ()) -> Iterator[Box]:
        """With `classes`, only placeholders of those, and no pictures: a master's are ornament."""
        for shape in () if holder is None else holder:
            name, kind = name_of(shape), attribute(shape, "class")
            is_picture = child(shape, "image") is not None and child(shape, "table") is None
            if name in ("g", "a"):
                yield from self._boxes(shape, classes)
            elif name in _UNSEEN or (classes and (kind not in classes or is_picture)):
                continue
            elif text := self._frame(shape) if name == "frame" else self.text(shape):
                # A turned shape, and a line, give their place in other ways.
                moved = re.search(r"translate ?\((\S+) (\S+)\)", attribute(shape, "transform"))
                own = (attribute(shape, axis) or attribute(shape, f"{axis}1") for axis in "xy")
                size = attribute(shape, "width"), attribute(shape, "height")
                left, top, width, height = map(length, (*(moved.groups() if moved else own), *size))
                yield Box(text, left, top, width, height, kind == "title")

    def _table(self, table: Element) -> list[list[str]]:
        rows: list[list[str]] = []
        ends: dict[int, int] = {}
        """For each column, the row before which the latest cell that starts in it ends."""
        for row in nearest(table, "table-row"):
            for _ in range(min(_repeats(row, "rows"), _MAX_REPEATS)):
                rows.append(self._row(row, len(rows), ends))
                if _repeats(row, "rows") > 1:
                    self._count_repeats(" ".join(rows[-1]), 2)
        return rows

    def _row(self, row: Element, number: int, ends: dict[int, int]) -> list[str]:
        cells: list[str] = []
        for cell in nearest(row, *_CELLS):
            text, times = self.text(cell), min(_repeats(cell, "columns"), _MAX_REPEATS)
            self._count_repeats(text, times)
            if text and attribute(cell, "value") and not self._rounded:
                text = _number(cell, text, keeps_look=True)
            for _ in range(times):
                if name_of(cell) == "covered-table-cell":
                    is_below = ends.get(len(cells), 0) > number
                    cells.append(covered(MERGED_UP if is_below else MERGED_LEFT, text))
                else:
                    ends[len(cells)] = number + int(attribute(cell, "number-rows-spanned") or 1)
                    cells.append(text)
        return cells

    def _count_repeats(self, text: str, times: int) -> None:
        """Repeats inside repeats multiply, so they are refused before they are spelled out."""
        self._repeated_characters += len(text) * (times - 1)
        if self._repeated_characters > limits.MAX_CHARACTERS:
            raise limits.past_limit(limits.MAX_CHARACTERS, "characters")

    def _prefix(self, paragraph: Element) -> str:
        item, is_heading = paragraph.getparent(), name_of(paragraph) == "h"
        level = min(int(attribute(paragraph, "outline-level") or 1), 6)
        marks = f"{'#' * level} " * is_heading
        if name_of(item) == "list-item" and item[0] is paragraph:
            lists = list(item.iterancestors("{*}list"))
            top = lists[-1]
            style = self._lists.get(attribute(top, "style-name"))
            goes_on = attribute(top, "continue-numbering") == "true" or attribute(
                top, "continue-list"
            )
            if item.getparent() is top and top[0] is item and not goes_on:
                self._counts.pop(style, None)
            label = self._label(style, len(lists), attribute(item, "start-value")) or "- "
            return (marks or "  " * (len(lists) - 1)) + label
        return marks + self._label(self._outline, level, "") if is_heading else ""

    def _label(self, style: Element, depth: int, restart: str) -> str:
        kinds = ("list-level-style-number", "outline-level-style")
        levels = {int(attribute(level, "level") or 1): level for level in every(style, *kinds)}
        counts = {at: n for at, n in self._counts.get(style, {}).items() if at <= depth}
        self._counts[style], level = counts, levels.get(depth)
        if not attribute(level, "num-format"):
            return ""
        first = int(attribute(level, "start-value") or 1)
        counts[depth] = int(restart or counts.get(depth, first - 1) + 1)
        shown = range(max(depth - int(attribute(level, "display-levels") or 1), 0) + 1, depth + 1)
        numbers = (numeral(counts.get(n, 1), attribute(levels.get(n), "num-format")) for n in shown)
        return (
            f"{attribute(level, 'num-prefix')}{'.'.join(numbers)}{attribute(level, 'num-suffix')} "
        )

    def _runs(self, element: Element, style: Style) -> Iterator[Run]:
        style, font = self._styled(element, style), self._setting(element, "font-name")
        if name_of(element) == "a" and not (link := attribute(element, "href")).startswith("#"):
            style = style._replace(link=link)
        yield in_font(element.text or "", font), style
        for inner in element:
            match name_of(inner):
                case "s":
                    yield " " * min(int(attribute(inner, "c") or 1), _MAX_REPEATS), style
                case "tab" | "line-break" as name:
                    yield "\t" if name == "tab" else "\n", style
                case "note":
                    mark = f"[^{text_in(child(inner, 'note-citation'))}]"
                    self.notes.append(f"{mark}: {self.text(child(inner, 'note-body'))}")
                    yield mark, PLAIN
                case "annotation":
                    yield f" {self._comment(inner)}", PLAIN
                case "frame":
                    previous = inner.getprevious()
                    before = (
                        element.text if previous is None else previous.tail or text_in(previous)
                    )
                    after = inner.tail or text_in(inner.getnext())
                    yield set_apart(self._frame(inner), before or "", after), PLAIN
                case "p" | "ruby-text":
                    yield f" ({marked(self._runs(inner, PLAIN))}) ", PLAIN
                case name if name not in _UNSEEN:
                    yield from self._runs(inner, style)
            yield in_font(inner.tail or "", font), style

    def _comment(self, note: Element, place: str = "") -> str:
        return comment(text_in(child(note, "creator")), self.text(note), place)

    def _frame(self, frame: Element) -> str:
        if (embedded := child(frame, "object")) is not None:
            path = attribute(embedded, "href").removeprefix("./").rstrip("/") + "/content.xml"
            root = self._package.xml(path) if path in self._package else None
            if root is not None and name_of(root) == "math":
                return mathml(root)
            if (chart := child(root, "body", "chart", "chart")) is not None:
                kind = attribute(chart, "class").rpartition(":")[2]
                title = self.text(child(chart, "title")) or "untitled"
                rows = map(", ".join, self._table(child(chart, "table")))
                return aside(f"Chart ({kind})", "; ".join([title, *rows]))
        if embedded is not None or child(frame, "object-ole") is not None:
            return aside("Embedded object, not read")
        if child(frame, "table") is not None:
            return "\n".join(self.blocks(frame)).strip()
        if child(frame, "image") is not None:
            return aside("Picture", text_in(child(frame, "desc")) or text_in(child(frame, "title")))
        return self.text(frame)

    def sheet(self, table: Element) -> Sheet:
        sheet, number = Sheet(attribute(table, "name"), self.is_hidden(table)), 1
        for column in nearest(table, "table-column", skip=("table-row",)):
            repeats = _repeats(column, "columns")
            if attribute(column, "visibility", "visible") != "visible":
                sheet.hidden_columns += range(number, number + min(repeats, _MAX_REPEATS))
            number += repeats
        number = 1
        for row in nearest(table, "table-row", skip=("shapes",)):
            column, height = 1, _repeats(row, "rows")
            if attribute(row, "visibility", "visible") != "visible":
                sheet.hidden_rows += range(number, number + min(height, _MAX_REPEATS))
            for cell in nearest(row, *_CELLS):
                width = _repeats(cell, "columns")
                if text := self._cell(sheet, (number, column), cell):
                    self._cells += width * height
                    if self._cells > limits.MAX_CELLS:
                        raise limits.past_limit(limits.MAX_CELLS, "cells")
                    self._count_repeats(text, width * height)
                    # A code such as 00501 may be a number in a format, and is known by its zeros.
                    stored = "" if text.isdigit() else attribute(cell, "value")
                    for at in range(width * height):
                        sheet.cells[place := (number + at // width, column + at % width)] = text
                        if stored not in ("", text):
                            sheet.stored[place] = stored
                column += width
            number += height
        sheet.notes += filter(None, map(str.strip, self.blocks(child(table, "shapes"))))
        style = self._styles.get(attribute(table, "style-name"))
        for kind, margin in _margins(self._masters.get(attribute(style, "master-page-name"))):
            for field in list(every(margin, *_FIELDS)):
                field.text, field.tag = f"{{{_FIELDS[name_of(field)]}}}", "span"
            regions = [inner for inner in margin if name_of(inner).startswith("region-")]
            sheet.margins += margin_parts(kind, map(self.text, regions or [margin]))
        return sheet

    def _cell(self, sheet: Sheet, place: Place, cell: Element) -> str:
        if (note := child(cell, "annotation")) is not None:
            sheet.notes.append(self._comment(note, address(place)))
        for shape in [inner for inner in cell if ":drawing:" in inner.tag]:
            text = self._frame(shape) if name_of(shape) == "frame" else self.text(shape)
            sheet.notes += [text] if text else []
            cell.remove(shape)
        rows, columns = (
            int(attribute(cell, f"number-{n}-spanned") or 1) for n in ("rows", "columns")
        )
        if rows * columns > 1:
            last = place[0] + rows - 1, place[1] + columns - 1
            sheet.merged.append(f"{address(place)}:{address(last)}")
        style = self._styled(cell, PLAIN)
        if formula := attribute(cell, "formula"):
            sheet.formulas[place] = re.sub(r"^\w+:|(?<=[\[:])\.", "", formula)
            sheet.formulas[place] = re.sub(r"[\[\]]", "", sheet.formulas[place])
            if re.fullmatch(r"#[A-Z/0]+[!?]?|Err:\d+", shown := self.text(cell)):
                sheet.errors[place] = CIRCULAR if shown in ("Err:522", "Err:523") else shown
        if place not in sheet.errors and (stored := self._stored(cell)):
            return marked([(stored, style)])
        return self.text(cell, style) or sheet.formulas.get(place, "") * (len(cell) == 0)

    def _stored(self, cell: Element) -> str:
        """What a cell shows may be rounded, and is in its author's language."""
        if date := attribute(cell, "date-value"):
            return date.removesuffix("T00:00:00").replace("T", " ")
        if time := _DURATION.fullmatch(attribute(cell, "time-value")):
            days, hours, minutes, seconds = (float(part or 0) for part in time.groups()[1:])
            days += (hours + (minutes + seconds / 60) / 60) / 24
            return number_text(-days if time[1] else days, "[h]:mm:ss")
        if truth := attribute(cell, "boolean-value"):
            return truth.upper()
        if attribute(cell, "value"):
            shown = self.text(cell)
            return shown if self._rounded and shown else _number(cell, shown)
        return attribute(cell, "string-value") if child(cell, "p") is None else ""


def _margins(holder: Element) -> Iterator[tuple[str, Element]]:
    for margin in every(holder, *_MARGINS):
        if attribute(margin, "display") != "false":
            yield name_of(margin)[:6].capitalize(), margin


def _repeats(element: Element, what: str) -> int:
    return max(int(attribute(element, f"number-{what}-repeated") or 1), 1)


def _number(cell: Element, shown: str, *, keeps_look: bool = False) -> str:
    """The exact number, and what is shown wherever that says more.

    With `keeps_look`, what is shown stands unless it is another number, as in a text's table.
    """
    stored, is_share = attribute(cell, "value"), attribute(cell, "value-type") == "percentage"
    try:
        exact = number_text(float(stored), "0%" if is_share else "")
    except ValueError:
        return shown
    exact = stored if stored.lstrip("-").isdigit() and not is_share else exact
    found = _NUMBER.search(shown)
    digits = re.sub(r"[,'\s]", "", found[0]) if found else ""
    digits = digits.rstrip("0").rstrip(".") if "." in digits else digits
    is_same = found and digits.lstrip("0") == exact.lstrip("-0").rstrip("%")
    if is_same and keeps_look:
        return shown
    if not keeps_look and (is_share or not re.search(r"[^-−\d.,'\s()]|^0\d", shown)):
        return exact
    return shown if is_same and exact[0] != "-" else f"{exact} (shown as {shown})"
