"""What an Office chart plots, so that it can be drawn again."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from autoagent.documents.markup import Element, attribute, child, every, name_of, text_in, value
from autoagent.documents.number_formats import number_text
from autoagent.documents.sheets import Sheet, column_of

MAX_POINTS = 2_000
MAX_SERIES = 20

Shape = Literal["bar", "line", "area", "scatter", "pie"]
_SHAPES: dict[str, Shape] = {"bar": "bar", "line": "line", "area": "area", "scatter": "scatter"}
_SHAPES |= {"pie": "pie", "doughnut": "pie", "ofPie": "pie"}
_RANGE = re.compile(
    r"('(?:[^']|'')+'|[^'!,()]+)!\$?([A-Za-z]{1,3})\$?(\d+)(?::\$?([A-Za-z]{1,3})\$?(\d+))?"
)
_NUMBER = re.compile(
    r"(-?)(?:[A-Z]{0,3}[^\w\s=#-]{1,2} ?|[A-Z]{3} ?)?"  # A sign, and a currency.
    r"(\d+(?:\.\d+)?(?:e[-+]?\d+)?)(?:\s?(%)|[^\d%]*|\s\(shown as .*)"
)


@dataclass
class Series:
    name: str
    shape: Shape
    values: list[float | None]
    labels: list[str]
    """Its categories; in a scatter chart, the other value of each point."""
    is_percent: bool = False
    """Then 0.25 stands for 25%."""
    stacking: Literal["", "stacked", "percentStacked"] = ""
    is_secondary: bool = False
    is_joined: bool = False
    """A line runs through the points of a scatter chart."""


@dataclass
class OfficeChart:
    title: str
    series: list[Series]
    is_horizontal: bool = False
    category_title: str = ""
    value_title: str = ""
    secondary_title: str = ""


def office_chart(root: Element, sheets: Callable[[], Sequence[Sheet]]) -> OfficeChart | None:
    """`None` if it is of another kind or too large, or if its values cannot be found."""
    area = child(root, "chart", "plotArea")
    groups = [each for each in (() if area is None else area) if name_of(each).endswith("Chart")]
    shows_hidden = value(root, "chart", "plotVisOnly") in ("0", "false")

    def points(source: Element) -> list[str]:
        # A pivot table's cells hold totals that its chart leaves out.
        if child(root, "pivotSource") is not None:
            return _copied(source)
        # The copy in the chart is absent or stale where a library wrote it.
        cells = _cells(text_in(next(every(source, "f"), None)), sheets, shows_hidden)
        return _copied(source) if cells is None else cells

    def title(holder: Element) -> str:
        text = child(holder, "title", "tx")
        lines = ["".join(map(text_in, every(line, "t"))) for line in every(text, "p")]
        return " ".join(lines or points(text)).strip()

    def axis_title(group: Element, place: int) -> str:
        ids = _axes(group)[place : place + 1]
        axes = every(area, "catAx", "dateAx", "valAx")
        return next((title(axis) for axis in axes if value(axis, "axId") in ids), "")

    series: list[Series] = []
    for group in groups:
        shape = _SHAPES.get(name_of(group).removesuffix("Chart").removesuffix("3D"))
        if shape is None:
            return None
        for element in every(group, "ser"):
            series.append(_series(element, group, shape, points, len(series) + 1))
            series[-1].is_secondary = _axes(group)[1:2] != _axes(groups[0])[1:2]
            if len(series) > MAX_SERIES or len(series[-1].values) > MAX_POINTS:
                return None
    if not any(number is not None for each in series for number in each.values):
        return None
    return OfficeChart(
        title(child(root, "chart")),
        series,
        is_horizontal=value(groups[0], "barDir") == "bar",
        category_title=axis_title(groups[0], 0),
        value_title=axis_title(groups[0], 1),
        secondary_title=axis_title(groups[-1], 1) if series[-1].is_secondary else "",
    )


def number_in(text: str) -> float | None:
    """The value of a cell, from the text that its reader gives."""
    if not (found := _NUMBER.fullmatch(text.strip())):
        return None
    number = float(found[1] + found[2]) / (100 if found[3] else 1)
    return round(number, 100) if abs(number) < 1e100 else None


def _axes(group: Element) -> list[str]:
    return [attribute(axis, "val") for axis in group.iterchildren("{*}axId")]


def _series(
    element: Element,
    group: Element,
    shape: Shape,
    points: Callable[[Element], list[str]],
    number: int,
) -> Series:
    is_scatter = shape == "scatter"
    texts = points(child(element, "yVal" if is_scatter else "val"))
    name = " ".join(points(child(element, "tx"))) or text_in(child(element, "tx", "v"))
    series = Series(
        name.strip() or f"Series {number}",
        shape,
        [number_in(text) for text in texts],
        points(child(element, "xVal" if is_scatter else "cat")),
        is_percent=any(text.endswith("%") for text in texts),
    )
    if (grouping := value(group, "grouping")) == "stacked":
        series.stacking = "stacked"
    elif grouping == "percentStacked":
        series.stacking = "percentStacked"
    series.is_joined = is_scatter and child(element, "spPr", "ln", "noFill") is None
    return series


def _cells(
    reference: str, sheets: Callable[[], Sequence[Sheet]], shows_hidden: bool
) -> list[str] | None:
    texts: list[str] = []
    if not (ranges := _RANGE.findall(reference)):
        return None
    for name, left, top, right, bottom in ranges:
        name = name[1:-1].replace("''", "'") if name.startswith("'") else name
        sheet = next((each for each in sheets() if each.name.lower() == name.lower()), None)
        if sheet is None or sheet.full_rows:
            return None
        last = min(int(bottom or top), max((row for row, _ in sheet.cells), default=0))
        rows = range(int(top), min(last, int(top) + 50 * MAX_POINTS) + 1)
        columns = range(column_of(left), column_of(right or left) + 1)
        texts += _lines(
            sheet,
            _without(rows, () if shows_hidden else sheet.hidden_rows),
            _without(columns, () if shows_hidden else sheet.hidden_columns),
        )
    return texts


def _without(numbers: range, hidden: Sequence[int]) -> list[int]:
    return sorted({*numbers} - {*hidden})[: MAX_POINTS + 1]


def _lines(sheet: Sheet, rows: list[int], columns: list[int]) -> list[str]:
    """A range of several columns gives labels of several parts."""
    if len(rows) == 1:
        return [sheet.cells.get((rows[0], column), "") for column in columns]
    parts = ([sheet.cells.get((row, column)) for column in columns[:4]] for row in rows)
    return [" ".join(filter(None, each)) for each in parts]


def _copied(source: Element) -> list[str]:
    code = text_in(next(every(source, "formatCode"), None))
    kept: dict[int, str] = {}
    for point in every(source, "pt"):
        at, text = min(int(point.get("idx") or 0), MAX_POINTS), text_in(child(point, "v"))
        if name_of(point.getparent()).startswith("num") and number_in(text) is not None:
            text = number_text(float(text), code)
        kept[at] = f"{text} {kept.get(at, '')}".strip()
    return [kept.get(at, "") for at in range(max(kept, default=-1) + 1)]
