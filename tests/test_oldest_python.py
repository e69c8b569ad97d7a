"""What the tests' own Python accepts, and the oldest that we claim gets wrong."""

import ast
import re
from pathlib import Path

POSSESSIVE_GROUP = re.compile(r"(?<![\\(])\)(?:[*+?]|\{[\d,]+\})\+")


def test_no_pattern_repeats_a_group_possessively():
    """Before 3.11.5, `(?:...)*+` can end at the wrong place. `(?>(?:...)*)` means the same."""
    sources = {p: p.read_text("utf-8") for p in Path(__file__).parents[1].glob("autoagent/**/*.py")}
    found = [
        f"{path}:{node.lineno}"
        for path, source in sources.items()
        if re.search(r"[*+?}]\+", source)
        for node in ast.walk(ast.parse(source))
        if isinstance(node, ast.Constant) and POSSESSIVE_GROUP.search(str(node.value))
    ]
    assert found == []
