"""Reading and changing Python source, keeping its comments and layout."""

import ast
import warnings
from collections.abc import Iterable, Iterator

Node = ast.expr | ast.stmt


def parsed(code: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def nodes_in(code: str) -> Iterator[ast.AST]:
    return ast.walk(parsed(code) or ast.Module([], []))


def parents_in(tree: ast.AST) -> dict[ast.AST, ast.AST]:
    return {child: node for node in ast.walk(tree) for child in ast.iter_child_nodes(node)}


def called(node: ast.AST | None) -> str:
    """The last name of the function, if this is a call."""
    if not isinstance(node, ast.Call):
        return ""
    return str(getattr(node.func, "id", None) or getattr(node.func, "attr", ""))


def argument(call: ast.Call, place: int, name: str) -> ast.expr | None:
    named = (keyword.value for keyword in call.keywords if keyword.arg == name)
    return call.args[place] if place < len(call.args) else next(named, None)


def first_argument(call: ast.Call) -> ast.expr | None:
    return next(iter([*call.args, *(each.value for each in call.keywords)]), None)


def text_of(node: ast.AST | None) -> str | None:
    return node.value if isinstance(node, ast.Constant) and isinstance(node.value, str) else None


def replaced(code: str, edits: Iterable[tuple[Node, str]]) -> str:
    """With each node's text replaced. The nodes may not overlap."""
    data, starts = code.encode(), [0]
    for line in data.splitlines(keepends=True):
        starts.append(starts[-1] + len(line))
    for node, text in sorted(edits, key=lambda e: (e[0].lineno, e[0].col_offset), reverse=True):
        start = starts[node.lineno - 1] + node.col_offset
        end = starts[(node.end_lineno or 0) - 1] + (node.end_col_offset or 0)
        data = data[:start] + text.encode() + data[end:]
    return data.decode()


def quoted(value: object) -> str:
    """As Python, with a text of several lines left readable."""
    if isinstance(value, str) and "\n" in value.strip():
        body = value.replace("\\", "\\\\")
        long = f'"""\\\n{body}"""'
        tree = parsed(long)
        if tree and len(tree.body) == 1 and text_of(getattr(tree.body[0], "value", None)) == value:
            return long
    return repr(value)
