"""Tests by name: those that a change adds, and those that a runner's output says have failed."""

import ast
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

_NAME = re.compile(
    r"""\b(?:it|test)(?:\s*\(\s*|\s+)(?P<quote>["'`])(?P<text>[^\n]{1,300}?)(?P=quote)"""
    r"|(?:\bfunc (?=Test)|\b(?:function|def) (?=test)"
    r"|(?:#\[(?:\w+::)?test\b|@Test\b|\[(?:Fact|Test)\])[^{]{0,200}?\b(?:fn|void|fun|Task) )"
    r"(?P<word>\w+)"
)
# The line that pytest, unittest, Go, Cargo, Gradle, Jest, Vitest, Node or a traceback gives a test.
_FAILED = re.compile(
    r"^\s*(?:(?:SUB)?(?:FAILED|ERROR)\S* \S+::|(?:FAIL|ERROR): test|--- FAIL: |not ok \d|[✕✖×] "
    r"|● (?!Test suite)|FAIL .* > |rspec \S+ # )|^test \S+ \.\.\. FAILED"
    r"| > .* FAILED$|\", line \d+, in test"
)
_PASSED = re.compile(r"^\s*(?:PASSED \S+::|--- PASS: |ok \d|[✓✔√] )| \.\.\. ok$")
_NOT_LOADED = re.compile(
    r"^ERROR \S+\.py(?: - |$)|_FailedTest|^_* ?ERROR collecting|, in <module>$"
)
_CANNOT_IMPORT = re.compile(r"\b(?:Import|ModuleNotFound|Attribute)Error\b")
_CANNOT_PARSE = re.compile(r"\b(?:Syntax|Indentation)Error\b")
_LACKING = re.compile(r"(?:cannot import name|No module named|has no attribute) '(?:\w+\.)*(\w+)'")
_FILLED_IN = re.compile(r"\$\{[^}]*\}|#\{[^}]*\}")


class NewTest(NamedTuple):
    path: str
    name: str
    """Its file's, for a script of bare assertions."""
    code: str = ""
    """In Python, its syntax tree and those of the tables that it names."""


def added_tests(files: Mapping[str, tuple[str, str]]) -> list[NewTest]:
    """From each file's text before and after. A test that has only moved is not new.

    In Python a test that has changed counts too, as a fix often adds a case to one.
    """
    old = Counter(test for path, (text, _) in files.items() for test in _tests_in(path, text))
    added = []
    for path, (_, text) in files.items():
        for test in _tests_in(path, text):
            old[test] -= 1
            added += [NewTest(path, *test)] if old[test] < 0 else []
    return added


def _tests_in(path: str, text: str) -> Iterator[tuple[str, str]]:
    """Each one's name, and in Python its code."""
    from autoagent.documents.syntax import statements

    if not path.endswith(".py"):
        yield from ((found["text"] or found["word"], "") for found in _NAME.finditer(text))
        return
    body = statements(text)
    members = [node for each in body if isinstance(each, ast.ClassDef) for node in each.body]
    tables = [
        (f"'{target.id}'", ast.dump(node))
        for node in (*body, *members)
        if isinstance(node, ast.Assign | ast.AnnAssign)
        for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
        if isinstance(target, ast.Name)
    ]
    for node in (*body, *members):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith(
            "test"
        ):
            code = ast.dump(node)
            yield node.name, code + "".join(table for name, table in tables if name in code)
    if asserts := [ast.dump(node) for node in body if isinstance(node, ast.Assert)]:
        yield PurePosixPath(path).name, "".join(asserts)


def failures_among(tests: Sequence[NewTest], output: str) -> int | None:
    """How many of them a failed run blames. `None` if none, unless it shows them all to pass."""
    lines = [line[:1_000] for line in output.splitlines()]
    failed = "\n".join(filter(_FAILED.search, lines))
    # A traceback through a file's top level is also how a script's one failing test ends.
    unloaded = "\n".join(filter(_NOT_LOADED.search, lines))
    lacking = set(_LACKING.findall(output))

    def has_failed(test: NewTest) -> bool:
        path = PurePosixPath(test.path)
        if _names(failed, test.name):
            return True
        if not _names(unloaded, path.stem):
            return False
        # An import that fails says nothing of a test that makes no use of it.
        if _CANNOT_IMPORT.search(output):
            return any(f"'{name}'" in test.code for name in lacking)
        return test.name == path.name or bool(_CANNOT_PARSE.search(output) and not failed)

    # Namesakes in other classes or files count only as often as the output tells them apart.
    blamed = Counter(test.name for test in tests if has_failed(test))
    count = sum(min(n, _times(failed, name) or n) for name, n in blamed.items())
    passed = "\n".join(filter(_PASSED.search, lines))
    return count if count or all(_names(passed, test.name) for test in tests) else None


def could_not_load(output: str) -> bool:
    lines = (line[:1_000] for line in output.splitlines())
    return bool(_CANNOT_IMPORT.search(output)) and any(map(_NOT_LOADED.search, lines))


def _names(text: str, name: str) -> bool:
    """A name such as `adds ${x}` is filled in when the test runs. Its longest part tells it."""
    name = max(_FILLED_IN.split(name), key=len).strip()
    return bool(name and re.search(rf"(?<!\w){re.escape(name)}(?!\w)", text))


def _times(failed: str, name: str) -> int:
    lines = {line.partition("[")[0] for line in failed.splitlines() if _names(line, name)}
    return len([line for line in lines if ", in test" not in line])
