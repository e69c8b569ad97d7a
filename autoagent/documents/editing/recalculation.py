"""Bringing the values that a workbook stores for its formulas up to date.

Only what a change reaches is computed, since Excel's own values are better than ours. A value
that is out of date and cannot be computed is taken out, and Excel is asked to compute it.
"""

import math
from collections.abc import Collection, Iterator, Mapping
from typing import NamedTuple

from autoagent.documents import formulas as calculator
from autoagent.documents import limits
from autoagent.documents.editing.cells import store
from autoagent.documents.editing.dependencies import Dependencies
from autoagent.documents.markup import Element, attribute, child, name_of
from autoagent.documents.ooxml.book import ON, Book, Cell, CellFormula, Error, Stored, place_of
from autoagent.documents.ooxml.draft import make
from autoagent.documents.sheets import address

_ABOUT_NOW = {"NOW", "TODAY"}
_ABOUT_PLACES = {"ROW", "ROWS", "CELL", "FORMULATEXT"}
_EXCELS_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")

Formulas = Mapping[Cell, CellFormula]


class Recalculated(NamedTuple):
    computed: list[Cell]
    """The cells that have a new value."""
    unknown: list[str]
    """The formulas that are left without one."""


def recalculate(book: Book, changed: Collection[Cell]) -> Recalculated:
    """After these cells have been changed. Formulas that had no value get theirs too."""
    formulas = _formulas_of(book)
    return _recalculate(book, formulas, Dependencies(book, formulas), changed)


def forget_values(book: Book, changed: Collection[Cell]) -> None:
    """Before rows move: take out the values that depend on these cells, or on where cells are."""
    formulas = _formulas_of(book)
    graph = Dependencies(book, formulas)
    placed = [cell for cell, words in graph.words.items() if words & _ABOUT_PLACES]
    for cell in graph.reached([*changed, *placed]):
        for _, element in _results(book, cell, formulas[cell]):
            store(element, None, is_result=True)


def with_values(data: bytes, earlier: bytes | None) -> tuple[bytes, Recalculated]:
    """For a workbook that another program has written, perhaps starting from `earlier`.

    Such a program drops the values, or keeps the old ones whatever it has changed.
    """
    book = Book(data)
    if not (formulas := _formulas_of(book)):
        return data, Recalculated([], [])
    graph = Dependencies(book, formulas)
    old = _readable(earlier)
    if old is None or old.sheets.keys().isdisjoint(book.sheets):
        doubted = formulas if _asks_for_calculation(book) else ()
        result = _recalculate(book, formulas, graph, (), doubted)
        return book.draft.saved(), result
    old_formulas = _formulas_of(old)
    renamed = graph.definitions() ^ Dependencies(old, {}).definitions()
    unsettled = _ABOUT_NOW | {definition[0] for definition in renamed}
    was, now = _contents(old, old_formulas), _contents(book, formulas)
    changed = {cell for cell in was.keys() | now.keys() if was.get(cell) != now.get(cell)}
    changed |= {cell for cell, words in graph.words.items() if words & unsettled}
    reached = graph.reached(changed)
    outdated = set()
    for cell, formula in formulas.items():
        if cell not in old_formulas:
            continue
        value, old_value = _value(book, formula), _value(old, old_formulas[cell])
        if cell in reached:
            outdated |= {cell} if value == old_value else set()
        elif value is None and old_value is not None:
            for (sheet, *place), element in _results(book, cell, formula):
                kept = old.stored(old.sheets[sheet].find((place[0], place[1])))
                store(element, kept, is_result=True)
    result = _recalculate(book, formulas, graph, outdated, reached)
    return book.draft.saved(), result


def _readable(data: bytes | None) -> Book | None:
    try:
        return Book(data) if data else None
    except Exception:  # On a damaged file, the parsers raise errors of every kind.
        return None


def _formulas_of(book: Book) -> dict[Cell, CellFormula]:
    formulas = book.formulas()
    if sum(formula.area.size for formula in formulas.values()) > limits.MAX_CELLS:
        raise limits.past_limit(limits.MAX_CELLS, "formulas")
    return formulas


def _contents(book: Book, formulas: Formulas) -> dict[Cell, object]:
    """What was entered in each cell."""
    contents: dict[Cell, object] = {}
    for name, sheet in book.sheets.items():
        for cell in sheet.grid.iterfind("*/{*}c"):
            if len(cell) and (value := book.stored(cell)) is not None:
                contents[name, *place_of(cell)] = (type(value), value)
    for (name, _, _), formula in formulas.items():
        contents |= {(name, *place): formula.text for place in formula.area.places()}
    return contents


def _asks_for_calculation(book: Book) -> bool:
    return attribute(child(book.part.root, "calcPr"), "fullCalcOnLoad") in ON


def _value(book: Book, formula: CellFormula) -> Stored:
    """XlsxWriter, which pandas uses, stores 0 for every formula and asks for a calculation."""
    value = book.stored(formula.element.getparent())
    return None if type(value) is float and not value and _asks_for_calculation(book) else value


def _results(book: Book, cell: Cell, formula: CellFormula) -> Iterator[tuple[Cell, Element]]:
    if formula.area.size == 1:
        yield cell, formula.element.getparent()
    else:
        sheet = book.sheets[cell[0]]
        yield from (((cell[0], *place), sheet.cell(place)) for place in formula.area.places())


def _recalculate(
    book: Book,
    formulas: Formulas,
    graph: Dependencies,
    changed: Collection[Cell],
    doubted: Collection[Cell] = (),
) -> Recalculated:
    """A `doubted` value may be right, so it stays if it cannot be computed."""
    lacking = [cell for cell, formula in formulas.items() if _value(book, formula) is None]
    outdated = graph.reached(changed) | set(lacking)
    if attribute(child(book.part.root, "calcPr"), "calcMode") == "manual":
        doubted = formulas
    if not (asked := graph.reached([*outdated, *doubted])):
        return Recalculated([], [])
    values, beyond = _computed(book, {cell: formulas[cell] for cell in asked}, graph)
    result = Recalculated([], [])
    for cell in (cell for cell in formulas if cell in asked):
        # Excel will show an error for a function that lacks its prefix, so no value may hide that.
        is_known = cell not in beyond and not calculator.lacks_prefix(formulas[cell].text)
        for each, element in _results(book, cell, formulas[cell]):
            old = book.stored(element)
            if is_known and not _is_same(old, values[each]):
                store(element, values[each], is_result=True)
                result.computed.append(each)
            elif not is_known and cell in outdated and old is not None:
                store(element, None, is_result=True)
        if not is_known and cell in outdated:
            result.unknown.append(_name(cell))
    if result.unknown:
        _ask_for_calculation(book)
    return result


def _computed(
    book: Book, formulas: Formulas, graph: Dependencies
) -> tuple[dict[Cell, Stored], set[Cell]]:
    """The values, and the formulas that have none that can be relied on."""
    texts = {
        each: f"={formula.text}"
        for cell, formula in formulas.items()
        for each, _ in _results(book, cell, formula)
    }
    try:
        found = calculator.compute_in(book, texts, {n.get("name", "") for _, n in book.names()})
    except calculator.NotComputedError:
        return {}, set(formulas)
    values: dict[Cell, Stored] = {}
    for cell, value in found.items():
        if value in _EXCELS_ERRORS:
            values[cell] = Error(str(value))
        elif value not in calculator.ERRORS:
            values[cell] = 0.0 if value is None else value
    beyond = [
        cell
        for cell, formula in formulas.items()
        if _may_change_size(formula)
        or any((cell[0], *place) not in values for place in formula.area.places())
    ]
    # IFERROR would turn the calculator's failure into a value that looks right.
    return values, graph.reached(beyond) if beyond else set()


def _may_change_size(formula: CellFormula) -> bool:
    is_dynamic = formula.element.getparent().get("cm")
    return bool(is_dynamic and (formula.area.size > 1 or calculator.spills(formula.text)))


def _is_same(old: Stored, new: Stored) -> bool:
    if type(old) is float and type(new) is float:
        return math.isclose(old, new, rel_tol=1e-14)
    return type(old) is type(new) and old == new


def _name(cell: Cell) -> str:
    return f"{cell[0]}!{address(cell[1:])}"


def _ask_for_calculation(book: Book) -> None:
    if (settings := child(root := book.part.root, "calcPr")) is None:
        settings = make(root, "calcPr")
        [each for each in root if name_of(each) in _BEFORE_CALCULATION][-1].addnext(settings)
    if not _asks_for_calculation(book):
        settings.set("fullCalcOnLoad", "1")
