"""The texts and numbers that a script spells out, each with the part that it plays there."""

import ast
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from autoagent.core.text import suffix_of
from autoagent.jobs.lifting import SHELL_CALLS, SQL_CALLS
from autoagent.jobs.source import argument, called, first_argument, parents_in, parsed, text_of

NUMBER = re.compile(r"(?<![\w.])\d+(?:,\d{3})*(?:\.\d+)?(?![^\W_])")
SLOT = "\0"
"""Where a template has a computed value."""
_TESTING = {"isin", "get", "startswith", "endswith", "replace", "contains", "match", "search"}
_TESTING |= {"sub", "findall", "split", "count", "index", "map", "eq", "ne", "fillna", "glob"}
_SIZING = {"head", "tail", "nlargest", "nsmallest", "most_common", "round", "range", "islice"}
_SHOWING = {"print", "write", "write_text", "append", "writerow", "writerows", "cell", "str"}
_SHOWING |= {"write_to_file", "append_to_file", "set_cells", "add_paragraph", "format", "dump"}
_TYPING = {"write_to_file": (1, "text"), "append_to_file": (1, "text"), "edit_file": (2, "new")}
_TYPING |= {"set_cells": (1, "cells")}
_ROW_ARGUMENTS = ("nrows", "max_row", "row", "end_row", "skipfooter")
_STRONGEST_FIRST = ("row", "divisor", "count", "limit", "test", "value")
_CONTAINERS = (ast.List, ast.Tuple, ast.Set, ast.Dict, ast.UnaryOp)
_INLINE_PYTHON = re.compile(r"python3? (?:- )?<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n(.*?)\n\1\b", re.S)


class Literal(NamedTuple):
    text: str
    role: str
    """`test` picks data out, `limit` bounds it, `count` may be a number of rows, `row` names one,
    `divisor` may count anything, `pick` is one value that is both looked up and shown,
    `value` goes into the result, `typed` is written to a file as it is, `list` is several numbers
    together, and `other` is anything else."""
    is_number: bool = False
    is_conditional: bool = False
    """The data decides whether it is used."""


def literals_in(path: str, code: str) -> Iterator[Literal]:
    if suffix_of(path) == ".sql":
        return _in_sql(code)
    tree = parsed(code) if suffix_of(path) == ".py" else None
    return _Python(tree).literals() if tree else _in_shell(code)


class _Python:
    def __init__(self, tree: ast.Module) -> None:
        self._tree, self._parents = tree, parents_in(tree)
        self._uses: dict[str, list[ast.AST]] = defaultdict(list)
        for node in self._parents:
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load):
                self._uses[node.id].append(node)

    def literals(self) -> Iterator[Literal]:
        skipped: set[ast.AST] = set()
        for node in ast.walk(self._tree):
            if node in skipped:
                continue
            if isinstance(node, ast.Call):
                yield from self._of_call(node, skipped)
            elif isinstance(node, ast.Assign):
                yield from _set_by_address(getattr(node.targets[0], "slice", None), node.value)
            elif isinstance(node, ast.Expr | ast.Assert | ast.Raise):  # No result holds these.
                quiet = getattr(node, "msg", None) or getattr(node, "exc", None)
                skipped.update(ast.walk(quiet) if quiet else ())
                skipped.update([node.value] if text_of(getattr(node, "value", None)) else ())  # type: ignore[union-attr]
            elif isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.BinOp):
                yield from self._of_numbers(node)
            elif isinstance(node, ast.JoinedStr):
                for part in node.values:
                    spec = getattr(part, "format_spec", None)
                    skipped.update(ast.walk(spec) if spec else [part] if text_of(part) else ())
                yield Literal(_template(node), self._role(node), False, self._is_conditional(node))
            elif isinstance(node, ast.Constant) and type(node.value) in (str, int, float):
                text = re.sub(r"\{[^{}]*\}|%[-\d.]*[sdf]", SLOT, str(node.value))
                is_number = not isinstance(node.value, str)
                yield Literal(text, self._role(node), is_number, self._is_conditional(node))

    def _of_call(self, call: ast.Call, skipped: set[ast.AST]) -> Iterator[Literal]:
        name = called(call)
        first = first_argument(call)
        if name in (*SHELL_CALLS, *SQL_CALLS) and first:
            text = _template(first)
            skipped.update(each for each in ast.walk(first) if text_of(each) is not None)
            skipped.add(first)
            yield from _in_sql(text) if name in SQL_CALLS else _in_shell(text)
        elif name in _TYPING and (content := argument(call, *_TYPING[name])):
            file = text_of(argument(call, 0, "file")) or ""
            if suffix_of(file) in (".py", ".sh", ".sql"):  # Read as a program, once it is whole.
                skipped.update(ast.walk(call))
            elif not self._is_conditional(call):
                cells = (
                    zip(content.keys, content.values, strict=True)
                    if isinstance(content, ast.Dict)
                    else ()
                )
                yield from (each for key, value in cells for each in _set_by_address(key, value))
                values = content.values if isinstance(content, ast.Dict) else [content]
                typed = (each.value for each in values if isinstance(each, ast.Constant))
                yield from (Literal(str(text), "typed") for text in typed if text is not None)
        elif name in ("date", "datetime", "Timestamp") and len(call.args) >= 3:
            parts = [getattr(each, "value", None) for each in call.args[:3]]
            if all(type(part) is int for part in parts):
                skipped.update(call.args)
                yield Literal("-".join(str(part).zfill(2) for part in parts), "limit")

    def _of_numbers(self, node: ast.AST) -> Iterator[Literal]:
        inner = [each for each in ast.walk(node) if isinstance(each, ast.expr)]
        if all(isinstance(each, (*_CONTAINERS, ast.BinOp, ast.Constant)) for each in inner):
            values = (getattr(each, "value", None) for each in inner)
            numbers = [str(value) for value in values if type(value) in (int, float)]
            if len(numbers) > 1 and not isinstance(self._parents[node], ast.keyword):
                yield Literal(" ".join(numbers), "list")

    def _role(self, node: ast.AST, depth: int = 0) -> str:
        parent = self._parents[node]
        match parent:
            case ast.Dict() if node in parent.keys:
                return "test"
            case ast.Compare() if isinstance(parent.ops[0], ast.Lt | ast.LtE | ast.Gt | ast.GtE):
                return "limit"
            case ast.Compare():
                is_place = re.search(r"^(?:i|n|idx|index|\w*row_?n\w*)\b", ast.unparse(parent))
                return "row" if is_place and type(getattr(node, "value", 0)) is int else "test"
            case ast.Subscript() if node is parent.slice:
                owner = getattr(parent.value, "attr", "")
                is_row = owner in ("loc", "iloc", "at", "iat") or isinstance(parent.ctx, ast.Del)
                is_row |= getattr(parent.value, "id", "") in ("rows", "lines", "records")
                return "row" if is_row and type(getattr(node, "value", 0)) is int else "test"
            case ast.Tuple() if isinstance(self._parents[parent], ast.Subscript):
                return self._role(parent, depth) if node is parent.elts[0] else "test"
            case ast.Slice() if isinstance(
                self._parents[self._parents[parent]], ast.BinOp
            ) and _cuts_out(self._parents[self._parents[parent]]):
                return "row"
            case ast.Slice() if isinstance(node, ast.UnaryOp):
                return "other"
            case ast.Slice():
                is_columns = isinstance(self._parents[parent], ast.Tuple)
                return "count" if node is parent.upper and not is_columns else "other"
            case ast.BinOp(op=ast.Div() | ast.FloorDiv()) if node is parent.right:
                return "divisor"
            case ast.For() | ast.comprehension() if node is parent.iter:
                return "test"
            case ast.Subscript() | ast.Attribute():  # It is looked up in, as a mapping is.
                return "value" if getattr(parent, "attr", "") == "format" else "test"
            case ast.keyword(arg=name):
                is_value = name in ("value", "text", "data")
                return "count" if name in _ROW_ARGUMENTS else "value" if is_value else "other"
            case ast.Call():
                return self._in_call(node, parent)
            case ast.Assign(targets=[ast.Name(id=name)]) if depth < 3:
                roles = {self._role(use, depth + 1) for use in self._uses[name]}
                if text_of(node) and {"test", "value"} <= roles:
                    return "pick"
                return next((role for role in _STRONGEST_FIRST if role in roles), "other")
            case ast.Assign(targets=[target]):
                is_cell = (
                    isinstance(target, ast.Subscript) or getattr(target, "attr", "") == "value"
                )
                return "value" if is_cell else "other"
            case ast.BinOp(op=ast.Mult() | ast.Pow() | ast.Div()):
                return "other"
            case ast.BinOp() if type(getattr(node, "value", "")) in (int, float):
                return "other"
            case ast.expr() if not isinstance(parent, ast.FormattedValue):
                return self._role(parent, depth)
        return (
            "value"
            if isinstance(parent, ast.FormattedValue | ast.Return | ast.AugAssign)
            else "other"
        )

    def _in_call(self, node: ast.AST, call: ast.Call) -> str:
        name, is_int = called(call), type(getattr(node, "value", 0)) is int
        if name in ("drop", "pop", "delete_rows"):
            return "row" if is_int else "test"
        if name in _SIZING or (name == "cell" and node in call.args[:2]):
            is_count = name in ("range", "head", "islice") or node is call.args[0]
            return "count" if is_count and name in ("range", "head", "islice", "cell") else "limit"
        return (
            "test"
            if name in _TESTING
            else "value"
            if name in _SHOWING or name == "join"
            else "other"
        )

    def _is_conditional(self, node: ast.AST) -> bool:
        while parent := self._parents.get(node):
            is_main = isinstance(parent, ast.If) and "__name__" in ast.unparse(parent.test)
            if (
                isinstance(parent, ast.If | ast.IfExp | ast.BoolOp | ast.ExceptHandler)
                and not is_main
            ):
                return True
            node = parent
        return False


def _cuts_out(node: ast.AST) -> bool:
    """As `rows[:2] + rows[3:]` does."""
    sides = [getattr(node, side) for side in ("left", "right")]
    slices = [ast.unparse(side.value) for side in sides if isinstance(side, ast.Subscript)]
    return len(slices) == 2 and slices[0] == slices[1]


def _set_by_address(key: ast.AST | None, value: ast.AST) -> Iterator[Literal]:
    """A cell below the header that gets a fixed number, or is emptied."""
    address = re.fullmatch(r"(?:.*!)?([A-Z]{1,2}(?:[2-9]|\d\d+))", text_of(key) or "")
    if address and isinstance(value, ast.Constant) and not isinstance(value.value, str):
        yield Literal(address[1], "row")


def _template(node: ast.AST) -> str:
    if isinstance(node, ast.JoinedStr):
        return "".join(map(_template, node.values))
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        return _template(node.left) + _template(node.right)
    return SLOT if (text := text_of(node)) is None else text


def _in_sql(sql: str) -> Iterator[Literal]:
    for found in re.finditer(rf"'((?:[^']|'')*)'|{NUMBER.pattern.replace(',', '_')}", sql):
        before = sql[: found.start()].lower()
        clause = re.findall(
            r"\b(select|where|having|when|then|else|on|set|values|by|limit)\b", before
        )
        role = "value" if clause[-1:] in (["select"], ["set"], ["values"]) else "test"
        if re.search(r"rowid\s*(?:[=<>]+|in|between)[\s(\d,]*$", before):
            role = "row"
        elif re.search(r"(?:[<>]=?(?<!<>)|between|and|limit)\s*(?:date\s*)?$", before):
            role = "limit"
        elif before.rstrip().endswith("/"):
            role = "divisor"
        elif found[1] is None and re.search(r"[*+-]\s*$|round\(.*,\s*$", before):
            role = "other"
        text = found[0] if found[1] is None else found[1].replace("''", "'")
        yield Literal(text, role, found[1] is None, clause[-1:] in (["then"], ["else"]))


def _in_shell(line: str) -> Iterator[Literal]:
    for found in _INLINE_PYTHON.finditer(line):
        yield from literals_in("inline.py", found[2])
    line = _INLINE_PYTHON.sub("", line)
    for found in re.finditer(r"<<-?\s*['\"]?(\w+)['\"]?[^\n]*\n(.*?)\n\1\b", line, re.S):
        yield Literal(re.sub(r"\$\([^)]*\)|\$\{?\w+\}?", SLOT, found[2]), "value")
    for found in re.finditer(r"\bhead -n? ?(\d+)|NR ?<=? ?(\d+)|\d,(\d+)p", line):
        yield Literal(found[found.lastindex or 0], "count", True)
    for found in re.finditer(r"NR ?[=!]= ?(\d+)|\bsed [^|;]*?\b(?<!,)(\d+)[dps]", line):
        yield Literal(found[found.lastindex or 0], "row", True)
    for found in re.finditer(r"(?<![\w./-])(?:[a-z]{1,8}|\)) ?/ ?(\d+)(?![\w./-])", line):
        yield Literal(found[1], "divisor", True)
    for found in re.finditer(r"\$\(\(([\d\s+*/-]+)\)\)", line):
        yield Literal(" ".join(NUMBER.findall(found[1])), "list")
    try:
        words = list(shlex.shlex(line, posix=True, punctuation_chars=True))
    except ValueError:
        words = line.split()
    says, is_conditional = False, False
    for earlier, word in zip(["", *words], words, strict=False):
        if earlier == "-c" and parsed(word):
            yield from literals_in("inline.py", word)
            continue
        says = earlier in ("echo", "printf") or (says and word[:1] not in ";|&>)")
        is_conditional = word in ("then", "else", "||") or (is_conditional and word != "fi")
        text = re.sub(r"\$\([^)]*\)|\$\{?\w+\}?|%[-\d.]*[sdf]", SLOT, word).replace("\\n", "\n")
        yield Literal(text, "value" if says else "test", False, is_conditional)
        if not says:  # As in a program for awk.
            yield from (Literal(inner, "test") for inner in re.findall(r'"([^"]+)"', word))
