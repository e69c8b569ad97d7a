"""Quoting the prose in a hand-edited `ai_settings.yaml`, before YAML can misread it.

Unquoted, `Compare: A and B` is a mapping, `Rank #1` loses its end, and `@bob` is an error.
"""

import json
import re
import sys
from collections.abc import Callable

import yaml

_ENTRY = re.compile(
    r"(?P<indent> *)(?:(?P<key>ai_name|ai_role|ai_goals|api_budget)\s*[:：]|[-–•](?!-))\s*", re.I
)
_INDENT = re.compile(r"^[^\S\n]+", re.M)
_COMMENT = re.compile(r"(^|\s+)#(\s.*|$)")
# Blocks, anchors, aliases, tags and nulls.
_MEANT_AS_YAML = re.compile(r"[|>][+\-\d]{0,2}\s*(#.*)?|&\w+( .*)?|\*\w+|!!str .*|~|null")


class LineError(Exception):
    def __init__(self, line: int, problem: str) -> None:
        super().__init__(problem)
        self.line = line


def quote_prose(text: str, warn: Callable[[int, str], None]) -> str:
    """The same text on the same lines, with each name, role and goal as a quoted string."""
    # YAML forbids tabs here, and pasting from a web page brings no-break spaces.
    lines = _INDENT.sub(lambda found: " " * len(found[0].expandtabs(2)), text).split("\n")
    start = 0
    while start < len(lines):
        end = start + 1
        if entry := _ENTRY.match(lines[start]):
            key, first = (entry["key"] or "").lower(), lines[start][entry.end() :].rstrip()
            head = entry["indent"] + (f"{key}: " if key else "- ")
            lines[start] = head + first
            if key != "ai_goals" or first[:1] not in ("", "#") or _is_prose_below(lines, start):
                while end < len(lines) and _continues(lines[end], len(entry["indent"])):
                    end += 1
                body = [first, *lines[start + 1 : end]]
                if not _is_yaml(key, body):
                    prose = _prose(
                        body, start + 1, warn if key != "api_budget" else lambda *_: None
                    )
                    lines[start:end] = [head + _quoted(prose), *[""] * (end - start - 1)]
        start = end
    return "\n".join(lines)


def bad_escape_line(text: str) -> int:
    """PyYAML fails without a place on an escape past the last character of Unicode."""
    escapes = re.finditer(r"\\U([0-9a-fA-F]{8})", text)
    start = next((found.start() for found in escapes if int(found[1], 16) > sys.maxunicode), 0)
    return text.count("\n", 0, start) + 1


def _is_prose_below(lines: list[str], start: int) -> bool:
    rest = (lines[number].strip() for number in range(start + 1, len(lines)))
    below = next((line for line in rest if line and not line.startswith("#")), "[")
    return not (below.startswith("[") or _ENTRY.match(below))


def _continues(line: str, indent: int) -> bool:
    return not line.strip() or line.startswith(" " * (indent + 1))


def _is_yaml(key: str, body: list[str]) -> bool:
    if _MEANT_AS_YAML.fullmatch(body[0]) or (key == "ai_goals" and body[0].startswith("[")):
        return True
    text = "\n".join(body).strip()
    try:
        return text[:1] in ("'", '"') and isinstance(yaml.compose(text), yaml.ScalarNode)
    except (yaml.YAMLError, RecursionError, ValueError, OverflowError):
        return False  # It only starts with a quote, as in: "Dune" needs a review.


def _prose(body: list[str], first_line: int, warn: Callable[[int, str], None]) -> str:
    text, gap = "", ""
    for number, line in enumerate(map(str.strip, body), first_line):
        if not line:
            gap = "\n"
        if not line or (line.startswith("#") and (number > first_line or _COMMENT.match(line))):
            continue
        if _COMMENT.search(line):
            warn(number, 'what follows "#" is read as a comment. To keep it, quote the text.')
        if text and (entry := _ENTRY.match(line)) and (entry["key"] or line[1:2] == " "):
            if not re.search(r"[:：]($|\n)", text):
                raise LineError(number, "it is indented further than the line above. Line them up.")
            gap = "\n"  # A list inside a goal is part of that goal.
        text += (gap or " ") + _COMMENT.sub("", line)
        text, gap = text.strip(), ""
    return text


def _quoted(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
