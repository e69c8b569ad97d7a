"""Whether a file is of the kind that its name says."""

import ast
import json
import re
import tomllib
import warnings
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from autoagent.documents.problems import problems_in

# Comments are allowed in these, though their names end in .json.
_LOOSE_JSON = re.compile(
    r"(?:^|/)(?:[tj]sconfig[^/]*|\.?(?:vscode|devcontainer)/.*|\.[^/]+)\.json$"
)


def problem_with(path: str, data: bytes) -> str | None:
    parse = _PARSERS.get(PurePosixPath(path).suffix.lower())
    if parse is None or _LOOSE_JSON.search(path):
        return " ".join(problems_in(data, path)) or None
    with suppress(RecursionError, MemoryError), warnings.catch_warnings(action="ignore"):
        try:
            parse(data)
        except (ValueError, SyntaxError, LookupError) as error:
            return str(error)
    return None


def statements(code: str) -> list[ast.stmt]:
    """Of Python code, or none if it does not parse."""
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(code).body
    except (SyntaxError, ValueError, RecursionError, MemoryError):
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
