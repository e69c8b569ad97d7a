"""Shapes, pictures, charts and diagrams, which Word, Excel and PowerPoint store alike."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from autoagent.core.text import listed
from autoagent.documents.equations import office_math
from autoagent.documents.marks import LOWERED, PLAIN, RAISED, Run, Style, aside, marked
from autoagent.documents.markup import (
    ON,
    Element,
    attribute,
    child,
    every,
    name_of,
    nearest,
    text_in,
    value,
)
from autoagent.documents.number_formats import number_text
from autoagent.documents.numbering import numeral
from autoagent.documents.package import Part
from autoagent.documents.symbols import in_font, is_private
from autoagent.documents.tables import MERGED_LEFT, MERGED_UP, covered, document_table

_MAX_POINTS = 50
SHAPES = ("sp", "pic", "graphicFrame")
_NUMERALS = {"alphaLc": "a", "alphaUc": "A", "romanLc": "i", "romanUc": "I"}


def shape_lines(holder: Element, part: Part) -> Iterator[str]:
    """All that is drawn on a sheet, from the top, each thing followed by a blank line."""

    def corner(shape: Element) -> list[int]:
        anchor = next(shape.iterancestors("{*}twoCellAnchor", "{*}oneCellAnchor"), None)
        return [int(text_in(child(anchor, "from", name)) or 0) for name in ("row", "col")]

    for shape in sorted(nearest(holder, *SHAPES, skip=("Fallback",)), key=corner):
        if text := shape_text(shape, part):
            yield f"{text}\n"


def shape_text(shape: Element, part: Part) -> str:
    about = next(every(shape, "cNvPr"), None)
    holders = [shape, *shape.iterancestors("{*}grpSp")]
    is_hidden = any(attribute(next(every(h, "cNvPr"), None), "hidden") in ON for h in holders)
    if name_of(shape) == "sp":
        text = body_text(child(shape, "txBody"), part)
    elif (table := next(every(shape, "tbl"), None)) is not None:
        rows = [[_cell_text(c, part) for c in every(row, "tc")] for row in every(table, "tr")]
        return "[A hidden table:]\n\n" * is_hidden + "\n".join(document_table(rows))
    else:
        text = graphic_text(shape, part, attribute(about, "descr"))
    link = part.address(child(about, "hlinkClick"))
    return marked([(text, Style(hidden=is_hidden, link=link))])


def _cell_text(cell: Element, part: Part) -> str:
    text = body_text(cell, part)
    if cell.get("hMerge") in ON:
        return covered(MERGED_LEFT, text)
    return covered(MERGED_UP, text) if cell.get("vMerge") in ON else text


def graphic_text(graphic: Element, part: Part, description: str) -> str:
    for link in every(graphic, "chart"):
        if chart := part.follow(attribute(link, "id")):
            return _chart_text(chart)
    for link in every(graphic, "relIds"):
        if diagram := part.follow(attribute(link, "dm")):
            return aside("Diagram", _diagram_text(diagram))
    for embedded in every(graphic, "oleObj", "OLEObject"):
        program = attribute(embedded, "progId") or attribute(embedded, "ProgID")
        return aside("Embedded object, not read", program)
    is_media = next(every(graphic, "videoFile", "audioFile"), None) is not None
    return aside("Video or sound" if is_media else "Picture", description)


def _diagram_text(diagram: Part) -> str:
    """Its points are stored as they were made. Links give their order, and who is under whom."""
    points = {point.get("modelId"): point for point in every(diagram.root, "pt")}
    under: dict[str, list[str]] = defaultdict(list)
    for link in sorted(every(diagram.root, "cxn"), key=lambda link: int(link.get("srcOrd") or 0)):
        if link.get("type", "parOf") == "parOf":
            under[link.get("srcId")] += [
                link.get(k) for k in ("parTransId", "destId", "sibTransId")
            ]

    def branch(name: str) -> str:
        if (point := points.pop(name, None)) is None:
            return ""
        own = "; ".join(body_text(point, diagram).splitlines())
        below = "; ".join(filter(None, map(branch, under[name])))
        return f"{own} ({below})" if own and below else own or below

    tops = sorted(points, key=lambda name: points[name].get("type") != "doc")
    return "; ".join(filter(None, map(branch, tops)))


def body_text(body: Element, part: Part) -> str:
    lines = []
    counts: Counter[int] = Counter()
    for paragraph in every(body, "p"):
        if not (text := marked(_runs(paragraph, part)).strip()):
            continue
        settings = child(paragraph, "pPr")
        depth = min(int(attribute(settings, "lvl") or 0), 8)
        counts = Counter({at: count for at, count in counts.items() if at <= depth})
        label = "- " if child(settings, "buChar") is not None else ""
        if (numbered := child(settings, "buAutoNum")) is not None:
            number = int(numbered.get("startAt", 1)) + counts[depth]
            label = numeral(number, _NUMERALS.get(numbered.get("type", "")[:7], "1")) + ". "
        counts[depth] = counts[depth] + 1 if numbered is not None else 0
        lines.append("  " * depth + label + text)
    return "\n".join(lines)


def _runs(paragraph: Element, part: Part) -> Iterator[Run]:
    for run in nearest(paragraph, "r", "fld", "br", "oMath", skip=("Fallback",)):
        if (name := name_of(run)) in ("br", "oMath"):
            yield "\n" if name == "br" else office_math(run), PLAIN
            continue
        if run.get("type") == "slidenum" and not text_in(child(run, "t")).isdigit():
            continue  # On a layout, this is a sign that stands for each slide's number.
        look = child(run, "rPr")
        height = float(attribute(look, "baseline").rstrip("%") or 0)
        text = in_font(text_in(child(run, "t")), attribute(child(look, "latin"), "typeface"))
        symbols = attribute(child(look, "sym"), "typeface")
        yield (
            "".join(in_font(c, symbols) if is_private(c) else c for c in text),
            Style(
                script=RAISED if height > 0 else LOWERED if height < 0 else "",
                struck=attribute(look, "strike", "noStrike") != "noStrike",
                link=part.address(child(look, "hlinkClick")),
            ),
        )


def _chart_text(chart: Part) -> str:
    def title_of(holder: Element) -> str:
        title = child(holder, "title")
        return body_text(child(title, "tx"), chart) or "".join(map(text_in, every(title, "v")))

    plot = child(chart.root, "chart", "plotArea")
    names = [name_of(inner) for inner in (() if plot is None else plot)]
    kinds = [name.removesuffix("Chart") for name in names if name.endswith("Chart")]
    title = title_of(child(chart.root, "chart"))
    facts = [f'"{title}"' if title else "untitled"]
    for axis in every(plot, "catAx", "dateAx", "valAx"):
        if label := title_of(axis):
            facts.append(f'axis "{label}"')
    # A series that was filtered out of the chart is kept among its extensions.
    facts += map(_series_text, nearest(plot, "ser", skip=("extLst",)))
    if child(chart.root, "chartData") is not None:
        facts.append("its data is not read")
    return aside(f"Chart ({', '.join(kinds)})" if kinds else "Chart", "; ".join(facts))


def _series_text(series: Element) -> str:
    def points(*names: str) -> tuple[dict[str, str], str]:
        """The values that the chart keeps a copy of, and the cells that they come from."""
        source = next(nearest(series, *names, skip=("dLbls", "errBars", "trendline")), None)
        code = text_in(next(every(source, "formatCode"), None))
        kept: dict[str, str] = {}
        for point in every(source, "pt"):
            text = text_in(child(point, "v"))
            is_number = name_of(point.getparent()).startswith("num")
            if is_number and text.lstrip("-")[:1].isdigit():
                text = number_text(float(text), code)
            kept[point.get("idx")] = f"{kept.get(point.get('idx'), '')} {text}".strip()
        return kept, text_in(next(every(source, "f"), None))

    (names, name_cell), (labels, label_cells) = points("tx"), points("cat", "xVal")
    values, cells = points("val", "yVal")
    name = " ".join(names.values()) or text_in(child(series, "tx", "v")) or name_cell
    pairs = [f"{labels[at]} = {v}" if at in labels else v for at, v in values.items()]
    data = listed(pairs, _MAX_POINTS) or cells + f" by {label_cells}" * bool(label_cells)
    return f"series {name or value(series, 'idx')}: {data or 'no data'}"
