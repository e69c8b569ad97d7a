"""Having a script note each exception that it catches and does nothing about."""

import ast
import json
from contextlib import suppress

from autoagent.jobs.shapes import digest_of
from autoagent.jobs.source import Node, called, nodes_in, replaced

_LOGGING = ("print", "warn", "warning", "info", "debug", "error", "exception", "print_exc")
SET_UP = """
import builtins, contextlib, sys
def _noted(error=None, swallowed={}):
    error = error or sys.exc_info()[1]
    if len(swallowed) < 1000:
        swallowed[f"{type(error).__name__}: {error}"[:300]] = None
class _Suppress(contextlib.suppress):
    def __exit__(self, kind, error, trace):
        is_caught = super().__exit__(kind, error, trace)
        if is_caught:
            _noted(error)
        return is_caught
builtins._noted, builtins._Suppress = _noted, _Suppress
"""
REPORT = "__import__('json').dumps(list(_noted.__defaults__[1]))"


def noting(script: str) -> str:
    """The same script, line for line. As a cell, it does not show its last value."""
    edits: list[tuple[Node, str]] = []
    for node in nodes_in(script):
        if isinstance(node, ast.ExceptHandler) and all(map(_is_idle, node.body)):
            edits.append(
                (node.body[0], f"_noted(); {ast.get_source_segment(script, node.body[0])}")
            )
        elif isinstance(node, ast.withitem) and called(call := node.context_expr) == "suppress":
            assert isinstance(call, ast.Call)
            edits.append((call.func, "_Suppress"))
    return f"{replaced(script, edits)}\nNone"


def _is_idle(statement: ast.stmt) -> bool:
    """Unlike a handler that tries another way, or reports the row among its results."""
    match statement:
        case ast.Expr(value=value):
            return called(value) in _LOGGING or isinstance(value, ast.Constant)
        case ast.Assign(value=value) | ast.Return(value=value) | ast.AugAssign(value=value):
            calls = [each for each in ast.walk(value or statement) if isinstance(each, ast.Call)]
            return all(isinstance(arg, ast.Constant) for call in calls for arg in call.args)
    return isinstance(statement, ast.Pass | ast.Continue | ast.Break)


def swallowed_in(report: object) -> dict[str, str]:
    with suppress(ValueError, TypeError):
        return {digest_of(str(text)): str(text) for text in json.loads(str(report))}
    return {}
