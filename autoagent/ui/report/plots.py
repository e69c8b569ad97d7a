"""An Office chart as shapes, placed in percent of the plot so that they fit any width."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import NamedTuple

from autoagent.documents.charts import OfficeChart, Series, number_in

COLOURS = 8
_MOST_LABELS = 12
_MOST_DOTS = 40
_MOST_ROWS = 60
_ROW_PIXELS = 26
_PIXELS = 240

Point = tuple[float, float]


class Mark(NamedTuple):
    shape: str
    """rect, line, circle, area, or slice: an arc from one share of the circle to another."""
    colour: int
    points: Sequence[Point]
    hint: str = ""


@dataclass
class Plot:
    chart: OfficeChart
    categories: list[str]
    marks: list[Mark] = field(default_factory=list)
    legend: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    right: list[str] = field(default_factory=list)
    below: list[str] = field(default_factory=list)
    """The labels of each axis, from the top or the left."""
    banded: str = "below"
    """The axis whose labels name bands, where the others' name lines."""
    grid: list[float] = field(default_factory=list)
    pixels: int = _PIXELS

    @property
    def rows(self) -> Iterator[list[str]]:
        """Its values, if they are few enough to list."""
        is_listed = len(self.categories) <= _MOST_ROWS and self.chart.series[0].shape != "scatter"
        for at, name in enumerate(self.categories if is_listed else ()):
            yield [name, *(_value_text(each, at) for each in self.chart.series)]


class _Scale:
    """Round numbers that take in the values."""

    def __init__(self, values: Sequence[float], *, is_percent: bool, steps: int = 0) -> None:
        low, high = min(values, default=0), max(values, default=0)
        high = high if high - low > abs(high) * 1e-9 else low + (abs(low) or 1)
        power = 10.0 ** math.floor(math.log10((high - low) / (steps or 5)))
        for step in (power * factor for factor in (1, 2, 2.5, 5, 10, 20, 25, 50, 100)):
            first, last = math.floor(low / step + 1e-9), math.ceil(high / step - 1e-9)
            if last - first <= (steps or 6):
                break
        self.ticks = [n * step for n in range(first, max(last, first + (steps or 1)) + 1)]
        self.labels = [_tick_text(tick, self.ticks, is_percent) for tick in self.ticks]

    def at(self, value: float) -> float:
        return 100 * (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])


def plot_of(chart: OfficeChart) -> Plot:
    series = chart.series
    labels, count = max((each.labels for each in series), key=len), _count(series)
    plot = Plot(chart, [labels[at] if at < len(labels) else str(at + 1) for at in range(count)])
    if series[0].shape == "pie":
        _add_slices(plot, series[0])
        return plot
    plot.legend = [each.name for each in series] if len(series) > 1 or not chart.title else []
    across = _Across(plot)
    scales: list[_Scale] = []
    for is_secondary in sorted({each.is_secondary for each in series}):
        own = {n: each for n, each in enumerate(series) if each.is_secondary == is_secondary}
        heights = _heights(own)
        ends = [end for spans in heights.values() for span in spans if span for end in span]
        if all(each.shape in ("line", "scatter") for each in own.values()):
            tops = [span[1] for spans in heights.values() for span in spans if span]
            # Lines that stay far from zero would look flat.
            ends = tops if tops and min(tops) > max(tops) / 2 else ends
        is_percent = all(e.is_percent or e.stacking == "percentStacked" for e in own.values())
        steps = len(scales[0].ticks) - 1 if scales else 0
        scales.append(_Scale(ends, is_percent=is_percent, steps=steps))
        for number, spans in heights.items():
            plot.marks += _marks(plot, number, spans, across, scales[-1])
    plot.marks.sort(key=lambda mark: mark.shape not in ("rect", "area"))
    plot.grid = [scales[0].at(tick) for tick in scales[0].ticks]
    if chart.is_horizontal and count <= _MOST_ROWS and len(scales) == 1:
        plot.left, plot.below, plot.banded = plot.categories, scales[0].labels, "left"
        plot.pixels = count * max(_ROW_PIXELS, 14 * across.lanes)
        turned = [m._replace(points=[(y, x) for x, y in m.points]) for m in plot.marks]
    else:
        plot.left, plot.below, plot.banded = scales[0].labels[::-1], across.labels, across.banded
        plot.right = scales[1].labels[::-1] if len(scales) > 1 else []
        turned = [m._replace(points=[(x, 100 - y) for x, y in m.points]) for m in plot.marks]
    plot.marks = turned
    return plot


class _Across:
    """Where each point stands along the categories, or by its other value."""

    def __init__(self, plot: Plot) -> None:
        self._series, self._count = plot.chart.series, len(plot.categories)
        lanes = [_stack(n, each) for n, each in enumerate(self._series) if each.shape == "bar"]
        self._lanes = list(dict.fromkeys(lanes))
        self.lanes = len(self._lanes)
        texts = [label for each in self._series for label in each.labels if label]
        numbers = [number for number in map(number_in, texts) if number is not None]
        self._scale = None
        if numbers and len(numbers) == len(texts) and self._series[0].shape == "scatter":
            self._scale = _Scale(numbers, is_percent=texts[0].endswith("%"))
            self.labels, self.banded = self._scale.labels, ""
        else:
            stride = 1 if self._count <= _MOST_LABELS else math.ceil(self._count / 4)
            named = enumerate(plot.categories)
            self.labels = [name if at % stride == stride // 2 else "" for at, name in named]
            self.banded = "below"

    def middle(self, number: int, at: int) -> float | None:
        if self._scale is None:
            return 100 * (at + 0.5) / self._count
        other = number_in("".join(self._series[number].labels[at : at + 1]))
        return None if other is None else self._scale.at(other)

    def lane(self, number: int, at: int) -> Point:
        width = 0.72 / self.lanes
        start = at + 0.14 + width * self._lanes.index(_stack(number, self._series[number]))
        return 100 * start / self._count, 100 * (start + width * 0.94) / self._count


def _count(series: Sequence[Series]) -> int:
    return max(len(each.values) for each in series)


def _stack(number: int, series: Series) -> object:
    return (series.shape, series.is_secondary) if series.stacking else number


def _heights(series: dict[int, Series]) -> dict[int, list[Point | None]]:
    """From where to where each value reaches, on top of those that it is stacked on."""
    reached: dict[object, float] = {}
    heights: dict[int, list[Point | None]] = {}
    for number, each in series.items():
        peers = [other for n, other in series.items() if _stack(n, other) == _stack(number, each)]
        spans = heights[number] = []
        for at, value in enumerate(each.values):
            if value is None:
                spans.append(None)
                continue
            if each.stacking == "percentStacked":
                value /= sum(abs(v or 0) for peer in peers for v in peer.values[at : at + 1]) or 1
            base = reached.get(key := (_stack(number, each), at, value < 0), 0)
            reached[key] = base + value
            spans.append((base, base + value))
    return heights


def _marks(
    plot: Plot, number: int, spans: list[Point | None], across: _Across, scale: _Scale
) -> Iterator[Mark]:
    series, colour = plot.chart.series[number], number % COLOURS
    tops: list[Point | None] = []
    bases: list[Point] = []
    for at, span in enumerate(spans):
        if span is None or (x := across.middle(number, at)) is None:
            tops.append(None)
            continue
        base, top = map(scale.at, span)
        label = "".join(series.labels[at : at + 1]) or plot.categories[at]
        hint = f"{series.name}, {label}: {_value_text(series, at)}"
        tops.append((x, top))
        bases.append((x, base))
        if series.shape == "bar":
            start, end = across.lane(number, at)
            yield Mark("rect", colour, [(start, base), (end, top)], hint)
        elif len(spans) <= _MOST_DOTS or (series.shape == "scatter" and not series.is_joined):
            yield Mark("circle", colour, [(x, top)], hint)
    if series.shape == "area":
        yield Mark("area", colour, [*filter(None, tops), *reversed(bases)])
    if series.shape in ("line", "area") or series.is_joined:
        # An empty cell leaves a gap.
        for is_whole, stretch in groupby(tops, bool):
            if is_whole:
                yield Mark("line", colour, list(filter(None, stretch)))


def _add_slices(plot: Plot, series: Series) -> None:
    sizes = [abs(value or 0) for value in series.values]
    shares = [100 * size / (sum(sizes) or 1) for size in sizes]
    for at, (start, end) in enumerate(pairwise(accumulate(shares, initial=0.0))):
        hint = f"{plot.categories[at]}: {_value_text(series, at)}"
        plot.marks.append(Mark("slice", at % COLOURS, [(start, end)], hint))
        plot.legend.append(hint + f" ({end - start:.0f}%)" * (not series.is_percent))


def _value_text(series: Series, at: int) -> str:
    value = series.values[at] if at < len(series.values) else None
    if value is None:
        return ""
    return f"{value * 100:,.6g}%" if series.is_percent else f"{value:,.12g}"


def _tick_text(tick: float, ticks: Sequence[float], is_percent: bool) -> str:
    if is_percent:
        return f"{round(tick * 100, 10) + 0:g}%"
    largest = max(abs(ticks[0]), abs(ticks[-1]))
    for size, letter in ((1e9, "bn"), (1e6, "M"), (1e3, "k")):
        if largest >= max(size, 1e5) and tick:
            return f"{tick / size:,.10g}{letter}"
    # Years have no separator.
    return f"{tick + 0:,.10g}" if largest >= 3_000 else f"{tick + 0:.10g}"
