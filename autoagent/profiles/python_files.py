"""A small model's Python, set against the file that it is a new version of."""

import ast
from collections.abc import Container, Sequence
from copy import copy
from itertools import takewhile

from autoagent.documents.syntax import statements

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_Import = ast.Import | ast.ImportFrom


def only_defines(code: str) -> bool:
    """Run as a script, it would do nothing."""
    body = statements(code)
    return bool(_definitions(body)) and all(
        _name(node) or isinstance(node, _Import) or _is_text(node) for node in body
    )


def is_program(code: str) -> bool:
    """It is no mere look at the workspace, which takes an import or an `open`."""
    body = statements(code)
    looks = "open(" in code or any(isinstance(node, _Import) for node in body)
    return bool(_definitions(body) or (body and not looks) or needs_a_user(code))


def needs_a_user(code: str) -> bool:
    """It reads a command line or a keyboard, and a script is given neither."""
    for node in (each for statement in statements(code) for each in ast.walk(statement)):
        match node:
            case ast.Attribute(attr="argv" | "parse_args") | ast.Call(func=ast.Name(id="input")):
                return True
    return False


def is_new_version(code: str, saved: str) -> bool:
    """It redefines a function, or has half of the file's lines but not all."""
    new, old = statements(code), statements(saved)
    if _redefined(new, old):
        return True
    # Any two scripts may share their imports.
    ours, theirs = (
        {line for node in body if not isinstance(node, _Import) for line in _lines(node)}
        for body in (new, old)
    )
    return bool(theirs - ours and ours - theirs) and len(ours & theirs) >= len(theirs) / 2


def shares_a_definition(code: str, saved: str) -> bool:
    return bool(_definitions(statements(code)).keys() & _definitions(statements(saved)).keys())


def only_leaves_out(code: str, saved: str) -> bool:
    """It changes no definition and adds none, so a removal may be its purpose."""
    return _only_leaves_out(statements(code), statements(saved))


def _only_leaves_out(new: Sequence[ast.stmt], old: Sequence[ast.stmt]) -> bool:
    return not (_redefined(new, old) or _definitions(new).keys() - _definitions(old).keys())


def can_stand_for(code: str, saved: str) -> bool:
    """It would lose no function or method, and turn no module into a program."""
    new, old = (
        sum(isinstance(each, _Definition) for node in statements(text) for each in ast.walk(node))
        for text in (completed(code, saved), saved)
    )
    return new >= old and (only_defines(code) or not only_defines(saved))


def completed(code: str, saved: str) -> str:
    """`code` with what it left out of the file: docstrings, methods, and the other statements."""
    code = _with_methods(_with_docstrings(code, saved), saved)
    whole = _spliced(code, saved) if only_defines(code) else code
    return whole if statements(whole) else code


def _with_docstrings(code: str, saved: str) -> str:
    lines, old = code.split("\n"), _definitions(statements(saved))
    for node in reversed(_definitions(statements(code)).values()):
        before, first = old.get(node.name), node.body[0]
        if not before or not _loses_docstring(node, before):
            continue
        start = stop = _span(first).start
        if (indent := lines[start][: first.col_offset]).isspace():
            while lines[start - 1].lstrip().startswith("#"):
                start = stop = start - 1
            place = _span(first) if _is_text(first) else slice(start, stop)
            lines[place] = [f"{indent}{ast.get_source_segment(saved, before.body[0])}"]
    return "\n".join(lines)


def _with_methods(code: str, saved: str) -> str:
    lines, source, old = code.split("\n"), saved.split("\n"), _definitions(statements(saved))
    for node in reversed(_definitions(statements(code)).values()):
        before = old.get(node.name)
        if not (isinstance(node, ast.ClassDef) and isinstance(before, ast.ClassDef)):
            continue
        if _only_leaves_out(node.body, before.body):
            continue
        given = [_counterpart(each, node.body, before.body) for each in node.body]
        names, end = set(map(_name, node.body)), _span(node).stop
        indent = lines[node.body[0].lineno - 1][: node.body[0].col_offset]
        for method in reversed(before.body):
            if isinstance(method, _Definition) and method not in given and method.name not in names:
                text = source[_span(method)]
                was = text[0][: method.col_offset]
                moved = (indent + x.removeprefix(was) if x.startswith(was) else x for x in text)
                lines[end:end] = ["", *moved]
    whole = "\n".join(lines)
    return whole if statements(whole) else code


def _loses_docstring(node: _Definition, before: _Definition) -> bool:
    """It is cut short, or new code comes without the examples that would test it."""
    has_examples, had_examples = (
        any(x.startswith(">>>") for x in _said(n)) for n in (node, before)
    )
    is_untested = had_examples and not has_examples and _lines(node) != _lines(before)
    return _said(node) < _said(before) or is_untested


def _said(node: _Definition) -> set[str]:
    return {line.strip() for line in (ast.get_docstring(node) or "").splitlines()} - {""}


def _spliced(code: str, saved: str) -> str:
    new, old = statements(code), statements(saved)
    source, lines = code.split("\n"), saved.split("\n")
    places = {node: _counterpart(node, new, old) for node in new}
    if all(node in places.values() or isinstance(node, _Import) for node in old):
        return code
    # Each edit is a range of the file's lines, and what takes its place.
    edits: list[tuple[int, int, list[str]]] = []
    opening = list(takewhile(lambda node: isinstance(node, _Import) or _is_text(node), old))
    top = _span(opening[-1]).stop if opening else _span(old[0]).start
    end = max([top, *(_span(node).stop for node in _definitions(old).values())])
    for node, place in places.items():
        text = source[_span(node)]
        if place:
            if ast.dump(place) != ast.dump(node):
                edits.append((_span(place).start, _span(place).stop, text))
        elif isinstance(node, _Definition):
            edits.append((end, end, ["", "", *text]))
        else:
            at = end if _uses(node, _definitions(old)) else top
            edits.append((at, at, text))
    edits.sort(key=lambda edit: edit[:2])
    for start, stop, text in reversed(edits):
        lines[start:stop] = text
    return "\n".join(lines)


def _counterpart(
    node: ast.stmt, new: Sequence[ast.stmt], old: Sequence[ast.stmt]
) -> ast.stmt | None:
    """The statement that `node` stands for: the same, of the same name, or renamed."""
    name, tree = _name(node), ast.dump(node)
    for other in reversed(old):
        if (name and name == _name(other)) or ast.dump(other) == tree:
            return other
    if _is_text(node):
        return old[0] if _is_text(old[0]) else None
    kept, body = _definitions(new), _lines(node)[1:]
    left_out = (each for each in _definitions(old).values() if each.name not in kept)
    return next((each for each in left_out if body == _lines(each)[1:]), None)


def _uses(node: ast.stmt, names: Container[str]) -> bool:
    return any(isinstance(each, ast.Name) and each.id in names for each in ast.walk(node))


def _redefined(new: Sequence[ast.stmt], old: Sequence[ast.stmt]) -> bool:
    before = _definitions(old)
    return any(
        name in before and _lines(node) != _lines(before[name])
        for name, node in _definitions(new).items()
    )


def _definitions(body: Sequence[ast.stmt]) -> dict[str, _Definition]:
    return {node.name: node for node in body if isinstance(node, _Definition)}


def _name(node: ast.stmt) -> str | None:
    """Of a function, a class, or a constant that takes no call to work out."""
    match node:
        case ast.Assign(targets=[ast.Name(id=name)]) | ast.AnnAssign(target=ast.Name(id=name)):
            return None if any(isinstance(each, ast.Call) for each in ast.walk(node)) else name
    return node.name if isinstance(node, _Definition) else None


def _is_text(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _lines(node: ast.stmt) -> list[str]:
    """Its code in one layout, without a docstring."""
    if isinstance(node, _Definition) and _is_text(node.body[0]):
        node = copy(node)
        node.body = node.body[1:]
    return [line.strip() for line in ast.unparse(node).splitlines()]


def _span(node: ast.stmt) -> slice:
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", ())])
    return slice(first - 1, node.end_lineno)
