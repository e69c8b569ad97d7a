"""Python code without what two right programs may differ in."""

import ast
import warnings


def essence_of(code: bytes) -> str:
    with warnings.catch_warnings(action="ignore"):
        return ast.dump(_Unnamed().visit(ast.parse(code)))


class _Unnamed(ast.NodeTransformer):
    """Drops docstrings, and numbers the variables in the order in which they are set."""

    def __init__(self) -> None:
        self._numbers: dict[str, str] = {}

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if isinstance(node.value, ast.Constant) else self.generic_visit(node)

    def visit_Module(self, node: ast.Module) -> ast.AST:
        for each in ast.walk(node):
            if isinstance(each, ast.arg):
                self._numbers.setdefault(each.arg, str(len(self._numbers)))
            # A constant keeps its name, as others may import it.
            elif isinstance(each, ast.Name) and type(each.ctx) is ast.Store and each.id.islower():
                self._numbers.setdefault(each.id, str(len(self._numbers)))
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(self._numbers[node.arg])

    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Name(self._numbers.get(node.id, node.id), node.ctx)
