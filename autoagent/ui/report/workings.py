"""How a step computed a figure: only the code that led to it, without comments or data."""

import ast
import copy
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import lru_cache

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.records import FileChange, ToolCall

_MAX_CODE_CHARACTERS = 100_000
_EARLIER_CELLS = 20
_LONGEST_COMMAND = 300
_LONGEST_STRING = 80
_MOST_CONSTANTS = 3
_INLINE_PYTHON = re.compile(
    r"""python[\d.]* (?:-c (["'])(.*)\1\s*$|-? ?<<-? ?["']?(\w+)["']?\n(.*)\n\3\s*$)""", re.S
)
_ONLY_READS = re.compile(r"to_|save|plot|show|head|tail|info|describe|close")
_SCRIPT = re.compile(r"python[\d.]* (?:\./)?(\S+\.py)\b")


class Workings:
    """A fold, which keeps the code of each step."""

    def __init__(self, read: Callable[[str], bytes | None]) -> None:
        self._read = read
        self._asked: dict[int, Sequence[ToolCall]] = {}
        self._files: dict[str, FileChange] = {}
        self._cells: dict[int, list[str]] = {}
        self._ran: dict[int, list[tuple[ToolCall, Sequence[str], FileChange | None]]] = {}
        """By step: each call, with the cells that it followed, and the script that it named."""

    def apply(self, event: ev.Event, stands: bool) -> None:
        if isinstance(event, ev.Replied):
            self._asked[event.step] = event.calls
        elif isinstance(event, ev.CallFinished) and stands:
            calls = () if event.from_code else self._asked.get(event.step, ())
            for call in calls[event.index : event.index + 1]:
                call = call.model_copy(update={"name": event.name})
                cells = self._cells.setdefault(event.frame, [])
                script = self._files.get(_script_of(call))
                self._ran.setdefault(event.step, []).append((call, cells[-_EARLIER_CELLS:], script))
                if event.name == "execute_python_code" and event.status == "ok":
                    cells.append(str(call.args.get("code", "")))
            self._files |= {change.path: change for change in event.changes}

    def of(self, step: int, printed: str, file: str | None = None) -> str:
        """The code behind a printed line, or behind a file. Empty if it is not known."""
        found = (self._code(*each, printed, file) for each in self._ran.get(step, ()))
        return "\n\n".join(filter(None, found))

    def _code(
        self,
        call: ToolCall,
        earlier: Sequence[str],
        script: FileChange | None,
        printed: str,
        file: str | None,
    ) -> str:
        if call.name == "execute_python_code":
            return sliced(str(call.args.get("code", "")), printed, file, tuple(earlier))
        if script and script.after and script.after.size <= _MAX_CODE_CHARACTERS:
            return sliced(decode(self._read(script.after.digest) or b"").text, printed, file)
        if call.name == "execute_python_file":
            return f"python {_script_of(call)}"
        command = str(call.args.get("command_line") or "").strip()
        if inline := _INLINE_PYTHON.search(command):
            return sliced(inline[2] or inline[4], printed, file)
        if len(command) > _LONGEST_COMMAND or "\n" in command:
            return ""
        return re.sub(r"""\s#[^'"]*$""", "", command) or str(call.args.get("sql") or "")


def _script_of(call: ToolCall) -> str:
    if call.name == "execute_python_file":
        return str(call.args.get("file", "")).removeprefix("./")
    found = _SCRIPT.search(str(call.args.get("command_line") or ""))
    return found[1] if found else ""


def sliced(code: str, printed: str, file: str | None = None, earlier: Sequence[str] = ()) -> str:
    """The statements that print that line, or name that file, and those that they depend on."""
    own, shown = _statements(code), list[ast.AST]()
    needed: set[str] = set()
    if file:
        wanted = [each for each in own if any(file.endswith(text) for text in _words(each))]
    else:
        prints = [node for each in own for node in _prints(each, each is own[-1])]
        labelled = [node for node in prints if any(word in printed for word in _labels(node))]
        shown = labelled or [node for node in prints if not _labels(node)]
        wanted = [each for each in own if any(node in shown for node in ast.walk(each))]
    kept: list[str] = []
    for statement in reversed([*(s for cell in earlier for s in _statements(cell)), *own]):
        if statement in wanted or needed & _changed(statement):
            short = _shortened(statement, shown)
            if isinstance(statement, ast.Assign):
                needed -= {each.id for each in statement.targets if isinstance(each, ast.Name)}
            needed |= _used(short)
            if file and not kept:
                needed |= _parts_of(needed, own)
            kept.append(ast.unparse(short))
    return "\n".join(reversed(kept))


@lru_cache(maxsize=64)
def _statements(code: str) -> list[ast.stmt]:
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if len(code) <= _MAX_CODE_CHARACTERS:
            module = ast.parse(code)
            ast.unparse(copy.deepcopy(module))  # These fail on what is too deep to walk.
            is_main = (each for each in module.body if getattr(each, "name", "") == "main")
            if isinstance(main := next(is_main, None), ast.FunctionDef):
                return [*(each for each in module.body if each is not main), *main.body]
            return module.body
    return []


def _is_print(node: ast.AST) -> bool:
    return isinstance(node, ast.Call) and getattr(node.func, "id", "") == "print"


def _prints(statement: ast.stmt, is_last: bool) -> Iterator[ast.AST]:
    """A cell also shows the value of its last expression."""
    found = [node for node in ast.walk(statement) if _is_print(node)]
    yield from found or ([statement] if is_last and isinstance(statement, ast.Expr) else [])


def _words(node: ast.AST) -> list[str]:
    texts = (each.value for each in ast.walk(node) if isinstance(each, ast.Constant))
    return [" ".join(t.split()) for t in texts if isinstance(t, str) and re.search(r"\w\w", t)]


def _labels(node: ast.AST) -> list[str]:
    """The words that a `print` writes whatever its values are."""
    arguments = node.args if isinstance(node, ast.Call) else []
    parts = [p for a in arguments for p in (a.values if isinstance(a, ast.JoinedStr) else [a])]
    return [word for part in parts if isinstance(part, ast.Constant) for word in _words(part)]


def _used(statement: ast.AST) -> set[str]:
    names = [node for node in ast.walk(statement) if isinstance(node, ast.Name)]
    loops = (
        node.target for node in ast.walk(statement) if isinstance(node, ast.comprehension | ast.For)
    )
    own = {node.id for target in loops for node in ast.walk(target) if isinstance(node, ast.Name)}
    is_update = isinstance(statement, ast.AugAssign)
    return {name.id for name in names if is_update or isinstance(name.ctx, ast.Load)} - own


def _changed(statement: ast.stmt) -> set[str]:
    """The names that it binds, and those of the objects that it assigns into or calls on."""
    if isinstance(statement, ast.FunctionDef | ast.ClassDef):
        return {statement.name}
    names = set()
    for node in ast.walk(statement):
        call = node.value if isinstance(node, ast.Expr) else None
        method = getattr(call.func, "attr", "") if isinstance(call, ast.Call) else ""
        is_stored = isinstance(getattr(node, "ctx", None), ast.Store)
        if is_stored or (method and not _ONLY_READS.match(method)):
            names.add(_root(node))
    return names


def _root(node: ast.AST) -> str:
    """`book` for `book.active["A1"]`."""
    while isinstance(node, ast.Expr | ast.Call | ast.Attribute | ast.Subscript):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def _parts_of(names: set[str], statements: Sequence[ast.stmt]) -> set[str]:
    """What is saved may have been filled under another name, as a workbook is through a sheet."""
    assigned = (each for each in statements if isinstance(each, ast.Assign))
    return {_root(each.targets[0]) for each in assigned if _root(each.value) in names} - {""}


def _shortened(statement: ast.stmt, shown: Sequence[ast.AST]) -> ast.AST:
    """A copy without its data, its docstrings and its other prints."""
    dumps = {ast.dump(node) for node in shown}

    class Shortener(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> ast.AST:
            if isinstance(node, ast.Expr):
                is_other = _is_print(node.value) and ast.dump(node.value) not in dumps
                if is_other or isinstance(node.value, ast.Constant):
                    return ast.Expr(ast.Constant(...))
            return ast.Constant(...) if _is_data(node) else self.generic_visit(node)

    return Shortener().visit(copy.deepcopy(statement))


def _is_data(node: ast.AST) -> bool:
    if isinstance(node, ast.Constant):
        return isinstance(node.value, str | bytes) and len(node.value) > _LONGEST_STRING
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        inner = list(ast.walk(node))
        is_literal = not any(isinstance(each, ast.Name) for each in inner)
        return is_literal and sum(isinstance(e, ast.Constant) for e in inner) > _MOST_CONSTANTS
    return False
