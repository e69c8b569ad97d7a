"""Whether a file is of the kind that its name says."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from contextlib import suppress

from autoagent.core.errors import CommandError
from autoagent.core.text import suffix_of
from autoagent.documents.bounds import bounded
from autoagent.documents.problems import problems_in

# Python's parser can take a thousand bytes for a character, so longer code is tried in a worker.
_SHORT_CODE = 50_000
# Comments are allowed in these, though their names end in .json.
_LOOSE_JSON = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.?(?:vscode|devcontainer)/.*|\.[^/]+)\.json$"
)


def problem_with(path: str, data: bytes) -> str | None:
    """A file that is past a limit is not judged."""
    suffix = suffix_of(path)
    if suffix not in _PARSERS or _LOOSE_JSON.search(path):
        return " ".join(problems_in(data, path)) or None
    with suppress(CommandError):
        return bounded(path, _syntax_error, suffix, data)
    return None


def _syntax_error(suffix: str, data: bytes) -> str | None:
    with suppress(RecursionError), warnings.catch_warnings(action="ignore"):
        try:
            _PARSERS[suffix](data)
        except (ValueError, SyntaxError, LookupError) as error:
            return str(error)
    return None


def only_defines(code: str) -> bool:
    """It is Python with a function or a class, and importing it would start nothing."""
    body, definitions = statements(code), ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
    rest = [node for node in body if not isinstance(node, definitions)]
    run = (node for node in rest if not ast.unparse(node).startswith("if __name__ =="))
    calls = any(isinstance(each, ast.Call) for node in run for each in ast.walk(node))
    return len(rest) < len(body) and not calls


def statements(code: str) -> list[ast.stmt]:
    """Of Python code, or none if it does not parse within the limits."""
    try:
        if len(code) > _SHORT_CODE:
            bounded("code", _syntax_error, ".py", code.encode())
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError, CommandError):
        return []


def _yaml(data: bytes) -> None:
    import yaml

    try:
        if b"{{" not in data and b"{%" not in data:  # Else it is a template.
            list(yaml.compose_all(data, yaml.SafeLoader))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def _xml(data: bytes) -> None:
    from xml.etree import ElementTree

    ElementTree.fromstring(data)


_PARSERS: dict[str, Callable[[bytes], object]] = {
    **dict.fromkeys((".json", ".ipynb"), json.loads),
    ".jsonl": lambda data: [json.loads(line) for line in data.splitlines() if line.strip()],
    ".py": ast.parse,
    ".toml": lambda data: tomllib.loads(data.decode("utf-8-sig")),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".xml", ".svg"), _xml),
}
