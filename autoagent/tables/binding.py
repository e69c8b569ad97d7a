"""Fitting a statement to the tables that it names: their spellings, types and open questions."""

import re
from collections.abc import Callable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from sqlglot import exp
from sqlglot.optimizer.scope import Scope, traverse_scope

from autoagent.core.errors import CommandError
from autoagent.core.text import listed
from autoagent.tables.cells import Reading, plain
from autoagent.tables.columns import AS_WRITTEN, POINTS, READERS, WAYS, Column, short, tidy
from autoagent.tables.dates import Moment, formats_of
from autoagent.tables.dialects import DIALECT, name_of, table_nodes
from autoagent.tables.names import key_of, literal, quoted
from autoagent.tables.numbers import Number, parts_of
from autoagent.tables.table import Table

RAW = "\N{SYMBOL FOR UNIT SEPARATOR}"
"""Starts the name of a table's wider view, and there the name of each cell as it is written."""
NO_UNIT = "none"
_COMPARISONS = (exp.EQ, exp.NEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.NullSafeEQ, exp.NullSafeNEQ)
_ON_TEXT = (exp.Like, exp.ILike, exp.Substring, exp.Left, exp.Right, exp.Length, exp.Trim)
_ON_TEXT += (exp.Lower, exp.Upper, exp.Replace, exp.RegexpLike, exp.RegexpReplace)  # type: ignore[assignment]
_AS_TEXT = (exp.Select, exp.Count, exp.Distinct, exp.Group, exp.Is, exp.Window, exp.StrToTime)
_IN_ORDER = (exp.Ordered, exp.Min, exp.Max, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
_IN_ORDER += (exp.Greatest, exp.Least, exp.Median)  # type: ignore[assignment]
_MOST_DEPTH = 30
_UNORDERED = (
    "{0} is text, in which 9 comes after 10 and Feb before Jan. Convert it, as with TRY_CAST({0} "
    "AS DOUBLE), {0}::INTERVAL or strptime({0}, '%b %Y'), and mind suffixes such as K and months "
    "that are not in English. To sort it as text, write {0}::TEXT."
)


class Origin(NamedTuple):
    """A table's column, at one of the places that name the table."""

    node: exp.Table
    table: Table
    column: Column


Output = tuple[str, list[Origin]]


class Bound:
    """A query with its tables found. It changes the tree that it is given."""

    def __init__(self, query: exp.Query, find: Callable[[str], Table]) -> None:
        self.query, self.tables = query, {}
        self.hints: list[str] = []
        self.chosen: dict[Column, Reading] = {}
        """How it reads the columns that leave a choice."""
        for node in table_nodes(query):
            self.tables[id(node)] = table = find(name_of(node))
            node.set(
                "alias", node.args.get("alias") or exp.TableAlias(this=self._alias(node, table))
            )
            for part, value in (
                ("this", exp.to_identifier(table.name)),
                ("db", None),
                ("catalog", None),
            ):
                node.set(part, value)
        self._label_outputs()
        self._respell()
        self._number_rows()
        self._scopes = {id(scope.expression): scope for scope in traverse_scope(query)}
        self.outputs = self._outputs(self._scopes.get(id(query.unnest())), 0)
        self._uses = [(node, self._origins(node)) for node in query.find_all(exp.Column)]
        self._unfold_numbers()

    def _alias(self, node: exp.Table, table: Table) -> exp.Identifier:
        """Whatever its columns call it."""
        keys = {key_of(name) for name in (node.name, table.name, node.name.rpartition(".")[0])}
        called = (
            c.table for c in self.query.find_all(exp.Column) if c.table and key_of(c.table) in keys
        )
        return exp.to_identifier(next(called, node.name))

    @property
    def used(self) -> list[Origin]:
        return [origin for _, origins in self._uses for origin in origins]

    @property
    def overruled(self) -> list[tuple[Origin, str]]:
        """The typed columns that it asks to have read in another way, each with that way."""
        uses = ((o, _function_around(node)) for node, origins in self._uses for o in origins)
        return [(origin, way) for origin, way in uses if _overrules(way, origin.column)]

    def _label_outputs(self) -> None:
        """A computed column is named as it was written, and not as it is run."""
        for node in list(self.query.selects):
            if not (
                isinstance(node, exp.Alias | exp.Column) or node.is_star or node.find(exp.Columns)
            ):
                own = node.args.pop("alias", None)  # A subquery holds its own.
                name = own.name if own else node.sql(DIALECT).lower()[:60]
                # Not a copy: the tables in it are known by their nodes.
                node.replace(label := exp.Alias(alias=exp.to_identifier(name, quoted=True)))
                label.set("this", node)

    def _respell(self) -> None:
        columns = [column for table in self.tables.values() for column in table.columns]
        aliases = [node.alias for node in self.query.find_all(exp.Alias)]
        aliases += [c.name for node in self.query.find_all(exp.TableAlias) for c in node.columns]
        known = {name.lower() for name in (*aliases, *(column.name for column in columns))}
        names = {key_of(text): c.name for c in reversed(columns) for text in (c.header, c.name)}
        names |= {column.header: column.name for column in reversed(columns)}
        using = [n for join in self.query.find_all(exp.Join) for n in join.args.get("using") or ()]
        for node in [*self.query.find_all(exp.Column), *using]:
            name = node if isinstance(node, exp.Identifier) else node.this
            if not isinstance(name, exp.Identifier):
                continue
            if name.name.lower() in known and not self._is_header(node):
                continue
            if name.quoted and _is_value(node, known):  # As in MySQL and SQLite.
                node.replace(exp.Literal.string(name.name))
            elif meant := names.get(name.name) or names.get(key_of(name.name) or RAW):
                name.set("this", meant)

    def _is_header(self, node: exp.Expr) -> bool:
        """In `sum("Net Pay") AS "Net Pay"`, the first is the table's and not the alias."""
        if not (select := node.parent_select) or isinstance(node.parent, exp.Ordered):
            return False
        places = (t for t in select.find_all(exp.Table) if t.parent_select is select)
        columns = [c for t in places if id(t) in self.tables for c in self.tables[id(t)].columns]
        name = node.name.lower()
        return name not in {c.name for c in columns} and name in {c.header.lower() for c in columns}

    def _number_rows(self) -> None:
        """`rowid` is a row's number in its file, unless a table has such a column."""
        if any(c.name == "rowid" for table in self.tables.values() for c in table.columns):
            return
        for node in [n for n in self.query.find_all(exp.Column) if n.name.lower() == "rowid"]:
            places = (t for t in self.query.find_all(exp.Table) if id(t) in self.tables)
            for place in places:
                is_named = node.table.lower() == place.alias.lower()
                if is_named or (not node.table and place.parent_select is node.parent_select):
                    number = self.widened(place, "")
                    is_output = isinstance(node.parent, exp.Select)
                    node.replace(exp.alias_(number, "rowid") if is_output else number)
                    break

    def _visible(self, scope: Scope, qualifier: str, depth: int) -> Iterator[Output]:
        for alias, (_, source) in scope.selected_sources.items():
            if qualifier.lower() not in ("", alias.lower()):
                continue
            if isinstance(source, Scope):
                yield from self._outputs(source, depth + 1)
            elif isinstance(source, exp.Table) and (table := self.tables.get(id(source))):
                yield from ((c.name, [Origin(source, table, c)]) for c in table.columns)

    def _outputs(self, scope: Scope | None, depth: int) -> list[Output]:
        """A query's columns, each with the tables' columns that it passes on unchanged."""
        if scope is None or depth > _MOST_DEPTH:
            return []
        if isinstance(query := scope.expression, exp.SetOperation):
            left, right = (
                self._outputs(self._scopes.get(id(s.unnest())), depth + 1)
                for s in (query.left, query.right)
            )
            if query.args.get("by_name"):
                right = [(name, dict(right).get(name, [])) for name, _ in left]
            more = [origins for _, origins in right] + [[]] * len(left)
            return [(name, [*own, *other]) for (name, own), other in zip(left, more, strict=False)]
        outputs: list[Output] = []
        for node in query.selects if isinstance(query, exp.Select) else ():
            if node.is_star:
                star = node.find(exp.Star) or node
                other = {e.alias_or_name.lower() for e in star.args.get("replace") or ()}
                visible = self._visible(scope, node.text("table"), depth)
                outputs += [(name, [] if name in other else origins) for name, origins in visible]
            elif isinstance(inner := node.unalias(), exp.Column):
                visible = self._visible(scope, inner.table, depth)
                origins = next((o for name, o in visible if name == inner.name.lower()), [])
                outputs.append((node.alias_or_name.lower(), origins))
            else:
                outputs.append((node.alias_or_name.lower(), []))
        return outputs

    def _origins(self, node: exp.Column) -> list[Origin]:
        query = node.find_ancestor(exp.Select, exp.SetOperation)
        while query:
            if scope := self._scopes.get(id(query)):
                visible = list(self._visible(scope, node.table, 0))
                own = [] if node.table else self._outputs(scope, 0)
                is_sort_key = isinstance(
                    node.parent, exp.Ordered
                ) and node.parent.parent is query.args.get("order")
                for name, origins in own + visible if is_sort_key else visible + own:
                    if name == node.name.lower():
                        return origins
            query = query.find_ancestor(exp.Select, exp.SetOperation)
        return []

    def _unfold_numbers(self) -> None:
        """ORDER BY 2 uses a column too."""
        for scope in self._scopes.values():
            order = scope.expression.args.get("order")
            for key in (node.this for node in order.expressions) if order else ():
                if key.is_int and 0 < (at := int(key.name)) <= len(own := self._outputs(scope, 0)):
                    self._uses.append((key, own[at - 1][1]))

    def fit(self, as_written: Callable[[exp.Expr], bool] = lambda node: False) -> None:
        """Raises `CommandError` if it computes with a column that can be read in several ways."""
        for origin, way in self.overruled:
            raise CommandError(
                f"{way} does not fit all of {origin.column.name}, or the statement reads it in "
                f"two ways. Use it as it is typed, or convert {AS_WRITTEN}({origin.column.name})."
            )
        for scope in self._scopes.values():
            for name, origins in self._outputs(scope, 0):
                if len(units := units_of(origins)) > 1:
                    self.hints.append(f"{name} mixes units: {listed(units, 5)}.")
        exact = [node for node, origins in self._uses if origins and _is_about_spelling(node)]
        for node, origins in self._uses:
            if not origins:
                continue
            for origin in origins:
                if origin.column.choices and not _is_used_as_text(node, origin.column):
                    raise CommandError(origin.column.notes[0])
                if _is_ordered(node) and origin.column.sorts_wrongly:
                    raise CommandError(_UNORDERED.format(origin.column.name))
            column, function = origins[0].column, _function_around(node)
            if function in READERS and node.parent:
                node.parent.replace(_read(node, column, function))
                if function in column.choices:
                    self.chosen[column] = column.choices[function]
            elif any(value.name in column.twins for value in _compared_with(node)) and isinstance(
                node.parent, exp.EQ | exp.NEQ | exp.In
            ):
                node.replace(self.written(origins[0], node))
            elif function == AS_WRITTEN and node.parent:
                node.parent.replace(self.written(origins[0], node))
            elif not column.reading and (any(node is e for e in exact) or as_written(node)):
                node.replace(self.written(origins[0], node))
            else:
                self._fit_values(node, origins[0])
        for like in list(self.query.find_all(exp.Like)):
            if not any(column.name.startswith(RAW) for column in like.find_all(exp.Column)):
                like.replace(exp.ILike(**like.args))

    def written(self, origin: Origin, place: exp.Expr) -> exp.Expr:
        """The cell as it is in the file."""
        if origin.node.parent_select is not place.parent_select:
            if _function_around(place) != AS_WRITTEN:
                return place
            name = origin.column.name
            raise CommandError(
                f"Put {AS_WRITTEN}({name}) in the SELECT that reads the table itself."
            )
        return self.widened(origin.node, origin.column.name)

    def widened(self, node: exp.Table, name: str) -> exp.Column:
        node.set("this", exp.to_identifier(RAW + self.tables[id(node)].name))
        return exp.column(RAW + name, node.alias)

    def _fit_values(self, node: exp.Expr, origin: Origin) -> None:
        column, parent = origin.column, node.parent
        if column.reading and isinstance(parent, _ON_TEXT) and node.arg_key == "this":
            node.replace(exp.cast(node.copy(), "text"))
        for value in _compared_with(node):
            if isinstance(column.reading, Number):
                # The engine would round '2.4' to fit a column of whole numbers.
                if re.fullmatch(r"-?\d+(\.\d+)?", value.name.strip()):
                    value.replace(exp.Literal.number(value.name.strip()))
            elif column.reading:
                continue
            elif not (text := tidy(value.name)) and isinstance(parent, exp.EQ | exp.NEQ):
                node.replace(exp.func("coalesce", node.copy(), exp.Literal.string("")))
            else:
                value.set("this", text)
                if isinstance(parent, exp.EQ | exp.In) and origin.table.is_whole:
                    self._look_for(text, column)
        if column.reading and isinstance(parent, exp.EQ | exp.NEQ):
            is_blank = any(not value.name for value in _compared_with(node))
            if is_blank:
                is_null = exp.Is(this=node.copy(), expression=exp.Null())
                parent.replace(
                    exp.paren(is_null if isinstance(parent, exp.EQ) else exp.not_(is_null))
                )

    def _look_for(self, text: str, column: Column) -> None:
        held = {tidy(cell).lower(): tidy(cell) for cell in column.cells if cell.strip()}
        if held and text.lower() not in held:
            near = [key for key in held if text.lower() in key][:3]
            near = near or get_close_matches(text.lower()[:100], list(held)[:2_000])
            shown = [literal(short(held[key])) for key in near or list(held)[:8]]
            some = ", ".join(shown) + (" and others" if len(held) > len(shown) else "")
            self.hints.append(f"No {column.name} is {literal(short(text))}. It has {some}.")

    def sql(self) -> str:
        return self.query.sql(DIALECT, identify=True, comments=False)


def units_of(origins: list[Origin]) -> list[str]:
    """Those of the columns that a UNION puts below each other."""
    numbers = (o.column.reading for o in origins if isinstance(o.column.reading, Number))
    return list(dict.fromkeys((number.units or [NO_UNIT])[0] for number in numbers))


def _overrules(way: str, column: Column) -> bool:
    match column.reading if way in WAYS else None:
        case None:
            return False
        case Number(point=point):
            return way != POINTS[point]
        case Moment(order=order):
            return way != order
    return True


def _is_ordered(node: exp.Expr) -> bool:
    is_key = isinstance(node.parent, exp.ArgMax | exp.ArgMin) and node.arg_key != "this"
    return is_key or isinstance(node.parent, _IN_ORDER)


def _is_value(node: exp.Expr, known: set[str]) -> bool:
    """A name in double quotes that stands where text would."""
    parent = node.parent
    if not isinstance(node, exp.Column) or node.table or parent is None or node.arg_key == "this":
        return False
    is_test = isinstance(parent, (*_COMPARISONS, exp.In, exp.Between, exp.Like, exp.ILike))
    return is_test and not any(key_of(node.name) == key_of(name) for name in known)


def _function_around(node: exp.Expr) -> str:
    return node.parent.name.lower() if isinstance(node.parent, exp.Anonymous) else ""


def _compared_with(node: exp.Expr) -> list[exp.Expr]:
    if not isinstance(parent := node.parent, (*_COMPARISONS, exp.In, exp.Between)):
        return []
    return [other for other in parent.iter_expressions() if other.is_string]


def _is_about_spelling(node: exp.Expr) -> bool:
    """`name <> trim(name)` looks for the very differences that other comparisons overlook."""
    test = node.find_ancestor(exp.EQ, exp.NEQ, exp.Select)
    if not isinstance(test, exp.EQ | exp.NEQ) or test.find(exp.Select):
        return False
    return all(
        any(c == node for c in side.find_all(exp.Column)) for side in (test.left, test.right)
    )


def _is_used_as_text(node: exp.Expr, column: Column) -> bool:
    """As text, 9 comes after 10, and 01/02/2024 is in no month."""
    parent = node.parent.parent if isinstance(node.parent, exp.Alias) else node.parent
    is_date = any(reading.kind == "date" for reading in column.choices.values())
    if function := _function_around(node):
        return function in (AS_WRITTEN, "try_strptime", *column.choices)
    if isinstance(parent, exp.Cast):
        return parent.to.is_type(*exp.DataType.TEXT_TYPES)
    if isinstance(parent, exp.EQ | exp.NEQ | exp.In):
        values = (other for other in parent.iter_expressions() if not isinstance(other, exp.Column))
        return all(
            isinstance(v, exp.Subquery) or (v.is_string and _is_text_for(v.name, column))
            for v in values
        )
    if isinstance(parent, exp.Distinct):
        return isinstance(parent.parent, exp.Count | exp.Select | exp.GroupConcat)
    return isinstance(parent, _AS_TEXT) or (
        not is_date and isinstance(parent, exp.Like | exp.ILike)
    )


def _is_text_for(text: str, column: Column) -> bool:
    return plain(text) in column.texts or not (parts_of(text) or formats_of(text))


def _read(node: exp.Expr, column: Column, function: str) -> exp.Expr:
    if reading := column.choices.get(function):
        return exp.Var(this=f"({column.read(reading, node.sql(DIALECT, identify=True))})")
    if not column.reading:
        raise CommandError(
            f"{column.name} is text, which {function} cannot read. Use "
            f"TRY_CAST({quoted(column.name)} AS DOUBLE), or strptime with a format."
        )
    return node
