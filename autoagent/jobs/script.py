"""Making one plain Python script of a run's steps, without those that only looked around."""

import ast
import builtins
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from autoagent.jobs.source import (
    Node,
    called,
    nodes_in,
    parents_in,
    parsed,
    quoted,
    replaced,
    text_of,
)
from autoagent.jobs.steps import EXECUTING, PYTHON, Step

_WRITES = re.compile(
    r"write\w*|save\w*|dump|to_(?:csv|excel|json|parquet|sql)|append_to_file|edit_\w+|set_cells"
    r"|delete_file|download_file|execute_\w+|remove|unlink|rename|move|copy(?:file|2|tree)|"
    r"mkdir|makedirs|chdir|system|run|check_call"
)
_SHELL_WRITES = re.compile(
    r"(?<![0-9&=<-])>>?\s*(?!/dev/|&|=|\d)[\w\"'./$]|\b(?:mv|cp|rm|tee|mkdir|make)\s|\bsed -i"
    r"|\.(?:py|sh)\b"
)
_SHELL_LOOKS = re.compile(r"\s*(?:cat|head|tail|ls|wc|grep|sed -n|file)\b[^>;&]*")
_ONLY_LOOK = ("read_file", "search_files", "google", "browse_website")
_WORD = re.compile(r"\d[\d,]*(?:\.\d+)?|[^\W\d]\w{2,}")
_FAILED_LINE = re.compile(r'File "<cell>", line (\d+)')
_REWRITTEN = 0.6


@dataclass(frozen=True)
class Draft:
    code: str
    looks: Sequence[str]
    """The code of the steps that were left out, by which the model saw files."""
    pages: Sequence[str]
    """Those that the script fetches only to tell whether they have changed."""


def words_in(text: str) -> set[str]:
    """With each number in one spelling, so that 1,200.50 is 1200.5."""
    found = (word.replace(",", "") for word in _WORD.findall(text.casefold()))
    return {word.rstrip("0").rstrip(".") if "." in word else word for word in found}


def drafts(steps: Sequence[Step], answer: str, goals: str, *, says: bool) -> Iterator[Draft]:
    """The shortest first. With `says`, it prints the model's own answer and nothing else."""
    codes = [_code_of(step) for step in steps]
    usable = [n for n, code in enumerate(codes) if code and steps[n].name not in _ONLY_LOOK]
    acting = [n for n in usable if _acts(steps[n], codes[n])]
    final = [n for n in acting if not any(_redoes(steps[m], steps[n]) for m in acting if m > n)]
    speaking = _speaking(steps, usable, final, words_in(answer) - words_in(goals))
    speaking, given = set() if says else speaking, set()
    for needed in (final, acting, usable):
        kept = _with_definitions(steps, codes, {*needed, *speaking})
        fetched = {str(c.args.get("url")) for n in kept for c in steps[n].inner}
        pages = [str(s.args["url"]) for s in steps if s.name == "browse_website" and s.is_ok]
        pages = [url for url in dict.fromkeys(pages) if url not in fetched]
        parts = ["\n".join(f"browse_website({url!r})  # Is it as it was?" for url in pages)]
        parts += [_part(steps[n], codes[n], speaks=n in speaking) for n in sorted(kept)]
        parts += [f"print({quoted(answer)})"] if says else []
        code = "\n\n".join(filter(None, (part.strip("\n") for part in parts))) + "\n"
        if "unlink(missing_ok" in code and not code.startswith("from pathlib import Path\n"):
            code = f"from pathlib import Path\n\n{code}"
        if code not in given:
            given.add(code)
            looks = [codes[n] for n in usable if n not in kept and steps[n].name in EXECUTING]
            yield Draft(code, looks, pages)


def _code_of(step: Step) -> str:
    """Of a cell that failed, the statements before the failure, whose variables lasted."""
    if step.name != PYTHON:
        args = ", ".join(f"{name}={quoted(value)}" for name, value in step.args.items())
        return f"{step.name}({args})" if step.is_ok else ""
    code = re.sub(r"(?s)\A\s*```\w*\n(.*)\n```\s*\Z", r"\1", str(step.args.get("code", "")))
    if (tree := parsed(code)) is None or step.is_ok:
        return code if tree else ""
    line = int(found[1]) if (found := _FAILED_LINE.search(step.output)) else 0
    done = [end for each in tree.body if (end := each.end_lineno or 0) < line]
    return "\n".join(code.split("\n")[: max(done, default=0)])


def _acts(step: Step, code: str) -> bool:
    """Also if it found nothing to change this time, or only made sure of something."""
    if step.changes or not step.is_ok:
        return bool(step.changes)
    if step.name == "execute_shell":
        line = str(step.args.get("command_line"))
        return bool(_SHELL_WRITES.search(line)) and not _SHELL_LOOKS.fullmatch(line)
    if step.name != PYTHON:
        return step.name != "query_table" or bool(step.args.get("into"))
    return any(_writes(node) or isinstance(node, ast.Assert) for node in nodes_in(code))


def _writes(node: ast.AST) -> bool:
    if not isinstance(node, ast.Call):
        return False
    has_target = len(node.args) > 1 or any(each.arg == "into" for each in node.keywords)
    if called(node) == "print":
        return any(each.arg == "file" for each in node.keywords)
    return bool(_WRITES.fullmatch(called(node))) or (called(node) == "query_table" and has_target)


def _redoes(later: Step, step: Step) -> bool:
    """A step that was written again, with a mistake mended."""
    if later.name != step.name or later.args.get("file") != step.args.get("file"):
        return False
    own, theirs = ({change.path for change in each.changes} for each in (step, later))
    old, new = (" ".join(map(str, each.args.values())).split() for each in (step, later))
    is_whole = step.name in (*EXECUTING, "write_to_file", "query_table")
    is_covered = own <= theirs if own else later.args == step.args
    return is_whole and is_covered and SequenceMatcher(None, old, new).ratio() > _REWRITTEN


def _speaking(
    steps: Sequence[Step], usable: Sequence[int], acting: Sequence[int], facts: set[str]
) -> set[int]:
    """The steps whose output becomes the answer: those that the model's own answer drew on."""
    telling = (*EXECUTING, "query_table")
    loud = [n for n in usable if steps[n].is_ok and steps[n].output and steps[n].name in telling]
    last = [n for n in loud if n in acting and steps[n].name != "query_table"][-1:]
    chosen = set(last or ([] if acting else loud[-1:]))
    facts = facts.difference(*(words_in(steps[n].output) for n in chosen))
    for n in reversed(loud):
        # Before the last step that wrote, output is mostly a look at the raw data.
        is_late = not acting or n > acting[-1] or n in acting
        found = facts & words_in(steps[n].output)
        if found and (is_late or (not last and any(word[0].isdigit() for word in found))):
            chosen.add(n)
            facts -= found
    return chosen


def _with_definitions(steps: Sequence[Step], codes: Sequence[str], kept: set[int]) -> set[int]:
    """With the cells that set or changed a variable which these use."""
    trees = {n: parsed(code) for n, code in enumerate(codes) if steps[n].name == PYTHON}
    names = {n: _names_in(tree) for n, tree in trees.items() if tree}
    variables = {name for _, bound, _ in names.values() for name in bound}
    wanted: set[str] = set()
    for n, (used, bound, changed) in reversed(names.items()):
        if n in kept or wanted & (bound | changed):
            kept.add(n)
            wanted = (wanted - bound) | (used & variables)
    return kept


def _names_in(tree: ast.Module) -> tuple[set[str], set[str], set[str]]:
    """Those that it uses before it binds them, those that it binds, and those it may change."""
    used: set[str] = set()
    bound: set[str] = set()
    changed: set[str] = set()
    for statement in tree.body:
        loads, stores = set(), set()
        for node in ast.walk(statement):
            match node:
                case ast.Name(id=name, ctx=ast.Load()):
                    loads.add(name)
                case ast.Name(id=name) | ast.FunctionDef(name=name) | ast.ClassDef(name=name):
                    stores.add(name)
                case ast.alias():
                    stores.add(node.asname or node.name.partition(".")[0])
                case ast.Subscript(ctx=ast.Store() | ast.Del()) | ast.Attribute(ctx=ast.Store()):
                    changed.update(_roots(node))
                case ast.AugAssign(target=ast.Name(id=name)):
                    loads.add(name)
                case ast.Expr(value=ast.Call() as call) if not _only_shows(node, tree):
                    changed.update(_roots(call))
        # A loop or a comprehension mostly binds its own names first, unlike `x = f(x)`.
        own = {
            name.id
            for node in ast.walk(statement)
            for target in _targets(node, is_nested=node is not statement)
            for name in ast.walk(target)
            if isinstance(name, ast.Name) and isinstance(name.ctx, ast.Store)
        }
        used |= loads - bound - own
        bound |= stores
    return used, bound, changed


def _targets(node: ast.AST, *, is_nested: bool) -> list[ast.expr]:
    if isinstance(node, ast.For | ast.comprehension):
        return [node.target]
    if isinstance(node, ast.withitem) and node.optional_vars:
        return [node.optional_vars]
    if isinstance(node, ast.Assign) and is_nested:
        again = set(_roots(node.value))
        return [target for target in node.targets if again.isdisjoint(_roots(target))]
    return []


def _roots(node: ast.AST) -> Iterator[str]:
    return (each.id for each in ast.walk(node) if isinstance(each, ast.Name))


def _only_shows(statement: ast.Expr, tree: ast.Module) -> bool:
    name = called(statement.value)
    is_shown = statement is tree.body[-1] and name in ("head", "tail", "describe", "sum", "info")
    return is_shown or (name == "print" and not _writes(statement.value))


def _part(step: Step, code: str, *, speaks: bool) -> str:
    # These commands refuse to replace a file, which the last run will have left.
    calls = [(step.name, step.args), *((call.name, call.args) for call in step.inner)]
    saved = [args.get("file" if name == "download_file" else "into") for name, args in calls]
    named = {text_of(node) for node in nodes_in(code)}
    start = "".join(f"Path({n!r}).unlink(missing_ok=True)\n" for n in saved if n and n in named)
    if step.name == "query_table" and speaks and not start:
        return f"for row in {code}:\n    print(', '.join(f'{{k}}: {{v}}' for k, v in row.items()))"
    if step.name != PYTHON:
        return start + (f"print({code}, end='')" if speaks and step.name in EXECUTING else code)
    return start + (_printing(code) if speaks else _silent(code))


def _printing(code: str) -> str:
    """A cell shows its last value, and a script does not."""
    tree = parsed(code)
    if not (tree and tree.body and isinstance(last := tree.body[-1], ast.Expr)):
        return code
    prints = any(called(node) == "print" for node in ast.walk(tree))
    is_command = called(last.value).startswith("execute_")
    if not is_command and (_writes(last.value) or (prints and called(last.value))):
        return code
    return replaced(code, [(last, f"print({ast.get_source_segment(code, last)})")])


def _silent(code: str) -> str:
    if (tree := parsed(code)) is None:
        return code
    parents = parents_in(tree)
    edits: list[tuple[Node, str]] = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(call := node.value, ast.Call):
            names = [getattr(getattr(each, "func", None), "id", "len") for each in ast.walk(call)]
            is_idle = all(hasattr(builtins, name) for name in names)
            if called(call) == "print" and is_idle and not any(map(_writes, ast.walk(call))):
                is_alone = node.col_offset == 0 and parents[node] is tree
                follows = any(s is not node and s.lineno == node.end_lineno for s in tree.body)
                edits.append((node, "" if is_alone and not follows else "pass"))
    return replaced(code, edits)
