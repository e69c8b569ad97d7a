"""Bringing the values that a workbook stores for its formulas up to date.

Beyond plain arithmetic, only what a change reaches is computed: Excel's values are better. One
that is out of date and cannot be computed is taken out, and Excel is asked to compute it. That
includes each formula for which the calculator does not get Excel's value from before the change.
Such a formula is marked, since the next change has no value left to judge by.
"""

import math
from collections.abc import Callable, Collection, Iterator, Mapping
from typing import NamedTuple

from autoagent.documents import formulas as calculator
from autoagent.documents import limits
from autoagent.documents.editing.cells import store
from autoagent.documents.editing.pivots import pivot_caches, refresh_on_opening
from autoagent.documents.markup import ON, Element, attribute, child, name_of
from autoagent.documents.ooxml.book import Book, Cell, CellFormula, Error, Stored, place_of
from autoagent.documents.ooxml.dependencies import Dependencies
from autoagent.documents.ooxml.draft import make
from autoagent.documents.ooxml.references import copied
from autoagent.documents.sheets import address

_ABOUT_NOW = {"NOW", "TODAY"}
_UNSTEADY = {*_ABOUT_NOW, "RAND", "RANDBETWEEN"}
_ARITHMETIC = {"SUM", "AVERAGE", "MIN", "MAX", "COUNT", "ROUND", "ABS", "IF"}
_SKIP_HIDDEN = {"SUBTOTAL", "AGGREGATE", "_XLFN.AGGREGATE"}
_ABOUT_PLACES = {"ROW", "ROWS", "CELL", "FORMULATEXT"}
_EXCELS_ERRORS = {"#DIV/0!", "#N/A", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!"}
_BEFORE_CALCULATION = ("sheets", "functionGroups", "externalReferences", "definedNames")

_ROUNDING = 1e-6
_MOST_AUDITED = 5_000

Formulas = Mapping[Cell, CellFormula]
Misread = Callable[[Formulas], set[Cell]]
"""Says which of these formulas the calculator is known to get wrong."""


class Recalculated(NamedTuple):
    computed: list[Cell]
    """The cells that have a new value."""
    unknown: list[str]
    """The formulas that are left without one."""


def recalculate(book: Book, changed: Collection[Cell], misread: Misread) -> Recalculated:
    """After these cells have been changed. Formulas that had no value get theirs too."""
    formulas = _formulas_of(book)
    graph = Dependencies(book, formulas)
    if pivot_caches(book):
        refresh_on_opening(book, {*changed, *graph.reached(changed)})
    return _recalculate(book, formulas, graph, misread, changed)


def misread_in(data: bytes) -> Misread:
    """For a change that moves no cell of this workbook."""

    def among(asked: Formulas) -> set[Cell]:
        old = _formulas_of(book := Book(data))
        same = {
            cell: old[cell] for cell in asked if cell in old and old[cell].text == asked[cell].text
        }
        return _misread(book, old, same)

    return among


def misread_now(book: Book) -> Misread:
    """For a change that is about to move cells."""
    formulas = _formulas_of(book)
    elements = {formulas[cell].element for cell in _misread(book, formulas, formulas)}

    def among(asked: Formulas) -> set[Cell]:
        """A new row's formula is misread like the one that it is copied from."""
        now = _formulas_of(book) if elements else {}
        shapes = {_shape(cell, f) for cell, f in now.items() if f.element in elements}
        return {cell for cell, f in asked.items() if shapes and _shape(cell, f) in shapes}

    return among


def _shape(cell: Cell, formula: CellFormula) -> str:
    return copied(formula.text, 1 - cell[1], 1 - cell[2])


def _misread(book: Book, formulas: Formulas, asked: Formulas) -> set[Cell]:
    marked = {cell for cell, formula in asked.items() if formula.is_left_to_excel}
    if _is_manual(book) or all(_value(book, formula) is None for formula in formulas.values()):
        return marked  # Its values prove nothing.
    graph = Dependencies(book, formulas)
    unsteady = graph.reached(cell for cell, words in graph.words.items() if words & _UNSTEADY)
    stored = {c: book.stored(f.element.getparent()) for c, f in asked.items() if c not in unsteady}
    known = {cell: asked[cell] for cell, value in stored.items() if value is not None}
    values, _ = _computed(book, known, graph) if known else ({}, ())
    return marked | {
        cell
        for cell in known
        if not _is_same(old := stored[cell], new := values.get(cell), _ROUNDING)
        if old != 0 or type(new) is not float  # Some programs store 0 for want of a value.
    }


def forget_values(book: Book, changed: Collection[Cell]) -> None:
    """Before rows move: take out the values that depend on these cells, or on where cells are."""
    formulas = _formulas_of(book)
    graph = Dependencies(book, formulas)
    placed = [cell for cell, words in graph.words.items() if words & _ABOUT_PLACES]
    reached = graph.reached([*changed, *placed])
    refresh_on_opening(book, {*changed, *reached})
    for cell in reached:
        for _, element in _results(book, cell, formulas[cell]):
            store(element, None, is_result=True)


def with_values(data: bytes, earlier: bytes | None) -> tuple[bytes, Recalculated]:
    """For a workbook that another program has written, perhaps starting from `earlier`.

    Such a program drops the values, or keeps the old ones whatever it has changed.
    """
    book = Book(data)
    if not ((formulas := _formulas_of(book)) or pivot_caches(book)):
        return data, Recalculated([], [])
    graph = Dependencies(book, formulas)
    old = _readable(earlier)
    if earlier is None or old is None or old.sheets.keys().isdisjoint(book.sheets):
        doubted = formulas if _asks_for_calculation(book) else ()
        result = _recalculate(book, formulas, graph, lambda asked: set(), (), doubted)
        return book.draft.saved(), result
    old_formulas = _formulas_of(old)
    renamed = graph.definitions() ^ Dependencies(old, {}).definitions()
    unsettled = _ABOUT_NOW | {definition[0] for definition in renamed}
    was, now = _contents(old, old_formulas), _contents(book, formulas)
    changed = {cell for cell in was.keys() | now.keys() if was.get(cell) != now.get(cell)}
    changed |= {cell for cell, words in graph.words.items() if words & unsettled}
    if old.sheets.keys() - book.sheets.keys():  # A reference to a missing sheet reaches nothing.
        changed |= Dependencies(old, old_formulas).reached(changed)
    # The calculator cannot tell a row that a filter hides from one that was hidden by hand.
    filtered = {cell for cell, words in graph.words.items() if words & _SKIP_HIDDEN}
    filtered = filtered if filtered and _hidden_rows(old) != _hidden_rows(book) else set()
    misread, reached = misread_in(earlier), graph.reached(changed | filtered)
    refresh_on_opening(book, {*changed, *reached})
    outdated, restored = set(), set()
    for cell, formula in formulas.items():
        if cell not in old_formulas:
            continue
        value, old_value = _value(book, formula), _value(old, old_formulas[cell])
        if cell in reached:
            outdated |= {cell} if value == old_value else set()
        elif value is None and old_value is not None:
            restored.add(cell)
            for (sheet, *place), element in _results(book, cell, formula):
                kept = old.stored(old.sheets[sheet].find((place[0], place[1])))
                store(element, kept, is_result=True)
    result = _recalculate(
        book, formulas, graph, lambda asked: misread(asked) | filtered, outdated, reached, restored
    )
    return book.draft.saved(), result


def _hidden_rows(book: Book) -> set[tuple[str, int]]:
    rows = ((name, *row) for name, sheet in book.sheets.items() for row in sheet.rows.items())
    return {(name, number) for name, number, row in rows if row.get("hidden") in ON}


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


def _is_manual(book: Book) -> bool:
    return attribute(child(book.part.root, "calcPr"), "calcMode") == "manual"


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
    misread: Misread,
    changed: Collection[Cell],
    doubted: Collection[Cell] = (),
    restored: Collection[Cell] = (),
) -> Recalculated:
    """A `doubted` value stays if it cannot be computed. A `restored` one is real, even if 0."""
    lacking = [cell for cell in formulas.keys() - restored if _value(book, formulas[cell]) is None]
    outdated = graph.reached(changed) | set(lacking)
    if _is_manual(book):
        doubted = formulas
    asked = graph.reached([*outdated, *doubted])
    # If plain arithmetic disagrees with a stored value, it is that value that is wrong.
    plain = {cell for cell in formulas if graph.functions[cell] <= _ARITHMETIC}
    rounds = attribute(child(book.part.root, "calcPr"), "fullPrecision") in ("0", "false")
    audited = plain - asked if len(plain) <= _MOST_AUDITED and not rounds else set()
    if not (wanted := {cell: formulas[cell] for cell in asked | audited}):
        return Recalculated([], [])
    values, beyond = _computed(book, wanted, graph)
    if stale := [
        cell
        for cell in audited - beyond
        if type(old := _value(book, formulas[cell])) is float and type(values[cell]) is float
        if not _is_same(old, values[cell], _ROUNDING)
    ]:
        return _recalculate(book, formulas, graph, misread, [*changed, *stale], doubted, restored)
    intricate = {
        cell: formulas[cell]
        for cell in asked - beyond
        if cell not in plain or type(values[cell]) is not float
    }
    wrong = misread(intricate) if intricate else set()
    wrong |= {cell for cell in asked if formulas[cell].is_left_to_excel}
    beyond |= graph.reached(wrong) if wrong else set()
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
            if cell in wrong:
                formulas[cell].leave_to_excel()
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


def _is_same(old: Stored, new: Stored, tolerance: float = 1e-14) -> bool:
    if type(old) is float and type(new) is float:
        return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance**1.5)
    return type(old) is type(new) and old == new


def _name(cell: Cell) -> str:
    return f"{cell[0]}!{address(cell[1:])}"


def _ask_for_calculation(book: Book) -> None:
    if (settings := child(root := book.part.root, "calcPr")) is None:
        settings = make(root, "calcPr")
        [each for each in root if name_of(each) in _BEFORE_CALCULATION][-1].addnext(settings)
    if not _asks_for_calculation(book):
        settings.set("fullCalcOnLoad", "1")
