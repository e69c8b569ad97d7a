"""Putting a parameter where the model typed its value, so that any value stays text."""

import ast
import re
from collections.abc import Iterator, Mapping

from autoagent.jobs.observation import is_program
from autoagent.jobs.parameters import Parameter, variable_of
from autoagent.jobs.source import (
    Node,
    argument,
    called,
    first_argument,
    nodes_in,
    parents_in,
    parsed,
    replaced,
    text_of,
)

SHELL_CALLS = ("execute_shell", "system", "popen", "getoutput")
SQL_CALLS = ("query_table", "edit_table", "execute", "sql", "read_sql", "read_sql_query")
_CODE_CALLS = ("eval", "exec", "query")
# These would take the value for a part of their own program.
_INTERPRETS = re.compile(r"\b(?:g?awk|sed|python3?|perl|ruby|node|sqlite3|jq|eval|(?:ba)?sh)\b|<<")
_QUOTED = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*")""")
_CONVERSIONS = {"integer": "int", "number": "float"}


def occurrences(value: str, flags: int = 0) -> re.Pattern[str]:
    """As a word or a number of its own."""
    return re.compile(rf"(?<![^\W_])(?<!\d[.,]){re.escape(value)}(?![^\W_])(?![.,]\d)", flags)


def lifted(code: str, parameters: Mapping[str, Parameter], values: Mapping[str, str]) -> str:
    """What cannot be done safely is left, and then another value wakes the model."""
    original = code
    for name, value in sorted(values.items(), key=lambda pair: -len(pair[1])):
        is_shared = list(values.values()).count(value) > 1
        if (tree := parsed(code)) and value.strip() and not is_shared:
            code = replaced(code, _edits(tree, code, name, value, parameters[name].type))
    needs_import = "os.environ" in code and not re.match(r"import os\n", code)
    return f"import os\n{code}" if needs_import and code != original else code


def _edits(
    tree: ast.Module, code: str, name: str, value: str, kind: str
) -> Iterator[tuple[Node, str]]:
    variable, parents = variable_of(name), parents_in(tree)
    read = f'os.environ["{variable}"]'
    if kind in _CONVERSIONS:
        same = [
            node
            for node in parents
            if isinstance(node, ast.Constant)
            and type(node.value) in (int, float)
            and node.value == float(value)
        ]
        # A second 2 may be the digits to round to.
        if variable in code or len(same) > 1 or float(value) in (0, 1):
            return
        if same and any(isinstance(each, ast.JoinedStr) for each in _around(same[0], parents)):
            return
        yield from ((node, f"{_CONVERSIONS[kind]}({read})") for node in same)
    elif kind == "boolean" or len(value) < 2:
        return
    found = occurrences(value)
    for node, parent in parents.items():
        is_inner = any(isinstance(each, ast.JoinedStr) for each in _around(node, parents))
        if is_inner or not isinstance(node, ast.Constant | ast.JoinedStr):
            continue
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        if not any(found.search(text_of(part) or "") for part in parts):
            continue
        call = parents[parent] if isinstance(parent, ast.keyword) else parent
        text = text_of(node)
        if (
            called(call) in SQL_CALLS
            and isinstance(call, ast.Call)
            and node is argument(call, 1, "into")
        ):
            call = node
        if called(call) in SHELL_CALLS:
            new = text and repr(_in_shell(text, value, variable))
        elif called(call) in SQL_CALLS:
            new = text and _in_sql(text, found, read, _CONVERSIONS.get(kind))
        elif (isinstance(call, ast.Call) and _takes_code(call)) or text == variable:
            new = None
        else:
            new = _joined([piece for part in parts for piece in _pieces(part, found, read)])
        if new:
            yield node, new


def _around(node: ast.AST, parents: Mapping[ast.AST, ast.AST]) -> Iterator[ast.AST]:
    while node in parents:
        yield (node := parents[node])


def _takes_code(call: ast.Call) -> bool:
    if called(call) in ("write_to_file", "append_to_file", "edit_file"):
        return is_program(text_of(argument(call, 0, "file")) or "")
    is_regex = isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) == "re"
    return is_regex or called(call) in _CODE_CALLS or _has_shell(call)


def _has_shell(call: ast.Call) -> bool:
    return any(each.arg == "shell" for each in call.keywords)


def _pieces(part: ast.expr, found: re.Pattern[str], read: str) -> Iterator[str]:
    if (text := text_of(part)) is None:
        yield ast.unparse(ast.JoinedStr([part]))
        return
    for place, piece in enumerate(found.split(text)):
        yield from [read] if place else []
        yield from [repr(piece)] if piece else []


def _joined(pieces: list[str]) -> str:
    return pieces[0] if len(pieces) == 1 else f"({' + '.join(pieces)})"


def _in_shell(line: str, value: str, variable: str) -> str:
    found, parts = occurrences(value), _QUOTED.split(line)
    if _INTERPRETS.search(re.sub(r"\bpython3? [\w./-]+\.py\b", "", line)):
        return line
    use = f"${{{variable}}}"
    for place, part in enumerate(parts):
        new = {"'": f"'\"{use}\"'", '"': use}[part[0]] if place % 2 else f'"{use}"'
        parts[place] = new.join(found.split(part))
    return "".join(parts)


def _in_sql(sql: str, found: re.Pattern[str], read: str, conversion: str | None) -> str:
    pieces = []
    for place, part in enumerate(re.split(r"('(?:[^']|'')*')", sql)):
        use = f"""{read}.replace("'", "''")""" if place % 2 else f"str({conversion}({read}))"
        is_safe = place % 2 or (conversion and len(found.findall(sql)) == 1)
        pieces += list(_pieces(ast.Constant(part), found, use)) if is_safe else [repr(part)]
    return _joined([piece for piece in pieces if piece != "''"])


def would_be_code(code: str, value: str) -> bool:
    """Whether the script pastes text into a command or a query, where this value has a meaning."""
    for node in nodes_in(code):
        if not isinstance(node, ast.Call):
            continue
        first = first_argument(node)
        is_shell = called(node) in SHELL_CALLS or _has_shell(node)
        if first and (is_shell or called(node) in (*SQL_CALLS, *_CODE_CALLS)):
            harmless = r"\w[\w.,:@/+-]*" if is_shell else r"[\w.,:@/+-]*|[\w .,-]*"
            if not (_is_escaped(first) or re.fullmatch(harmless, value)):
                return True
    return False


def _is_escaped(node: ast.AST) -> bool:
    match node:
        case ast.BinOp(op=ast.Add()):
            return _is_escaped(node.left) and _is_escaped(node.right)
        case ast.JoinedStr():
            return all(map(_is_escaped, node.values))
        case ast.FormattedValue():
            return _is_escaped(node.value)
        case ast.Call() if called(node) == "str":
            return all(map(_is_escaped, node.args))
        case ast.Call() if called(node) == "replace":
            return list(map(text_of, node.args)) == ["'", "''"]
    return isinstance(node, ast.Constant) or called(node) in ("quote", "int", "float")


def ignored_parameters(
    code: str, values: Mapping[str, str], proven: Mapping[str, str | None]
) -> Iterator[str]:
    """Those with a new value that the script does not read, or whose old one it spells out."""
    bare = re.sub(r"(?m)^\s*#.*|PARAM_\w+['\"], *['\"][^'\"]*", "", code)
    for name, value in values.items():
        old = proven.get(name) or ""
        is_word = len(old) > 1 and not re.fullmatch(r"[\d.-]{,3}|true|false", old)
        in_text = rf"""(?im)['"][^'"\n]*{occurrences(old).pattern}[^'"\n]*['"](?![\w])"""
        if value != old and (
            variable_of(name) not in code or (is_word and re.search(in_text, bare))
        ):
            yield name
