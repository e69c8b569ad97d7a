"""AutoGPT's `ai_settings.yaml`, as AutoGPT saved it and as people then edited it."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import yaml

from autoagent.config.sources import read_text
from autoagent.config.yaml_quoting import LineError, bad_escape_line, quote_prose
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.text import one_line

_OPTIONS = {"ai_name": "name", "ai_role": "role", "ai_goals": "goals", "api_budget": "max_cost"}
_DOLLARS = re.compile(r"(?:US)?\$?\s*\+?(\d+\.?\d*(?:e[+-]?\d\d?)?|\.\d+)\s*(?:\$|USD)?", re.I)


def load(path: Path, warn: Callable[[str], None]) -> dict[str, Any]:
    """The options that the file sets."""

    def warn_at(line: int, text: str) -> None:
        warn(f"{path}, line {line}: {text}")

    try:
        return _options(quote_prose(read_text(path, "the settings file", warn), warn_at), warn_at)
    except LineError as error:
        raise UsageError(f"{path}, line {error.line}: {error}") from None


def save(path: Path, options: Mapping[str, Any]) -> None:
    data = {
        "ai_name": options["name"] or "",
        "ai_role": options["role"] or "",
        "ai_goals": options["goals"],
        "api_budget": options["max_cost"] or 0.0,
    }
    path.write_text(yaml.safe_dump(data, allow_unicode=True, sort_keys=False), encoding="utf-8")


def _options(text: str, warn: Callable[[int, str], None]) -> dict[str, Any]:
    options: dict[str, Any] = {}
    for key, value in _mapping(text).value:
        word, line = _text(key, text).lower(), key.start_mark.line + 1
        if (option := _OPTIONS.get(word)) is None:
            # A misspelt budget must not become no limit.
            if hint := did_you_mean(word, _OPTIONS, 0.7):
                raise LineError(line, f'there is no setting "{word}".{hint}')
            warn(line, f'"{one_line(word, 40)}" is not used.')
        elif option in options:
            raise LineError(line, f"{word} is set twice. Keep one.")
        elif option == "goals":
            items = value.value if isinstance(value, yaml.SequenceNode) else [value]
            options[option] = [goal for item in items if (goal := _text(item, text))]
        elif option == "max_cost":
            options[option] = _budget(_text(value, text), line)
        else:
            options[option] = _text(value, text) or None
    return options


def _mapping(text: str) -> yaml.MappingNode:
    """Nodes, not values: `no` and `1.10` must stay as they were written."""
    try:
        root = yaml.compose(text, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark if "scan" in (error.context or "") else error.problem_mark
        cure = "Line up the goals, each after a dash, and close any quote."
        line = mark.line + 1 if mark else 1
        raise LineError(line, f"this is not YAML ({error.problem}). {cure}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, "it holds a control character. Delete that.") from None
    except (ValueError, OverflowError):
        raise LineError(
            bad_escape_line(text), "it holds a \\U escape that is no character."
        ) from None
    except RecursionError:
        root = None
    if not isinstance(root, yaml.MappingNode):
        raise LineError(1, f"expected lines that start with {', '.join(_OPTIONS)} and a colon.")
    return root


def _text(node: yaml.Node, source: str) -> str:
    if not isinstance(node, yaml.ScalarNode):  # Such as a goal with a colon, inside [brackets].
        return source[node.start_mark.index : node.end_mark.index].strip()
    return "" if node.tag.endswith(":null") else str(node.value).strip()


def _budget(text: str, line: int) -> float | None:
    """AutoGPT writes 0.0 for no limit."""
    if amount := _DOLLARS.fullmatch(text or "0"):
        return float(amount[1]) or None
    raise LineError(
        line,
        f'api_budget is "{one_line(text, 40)}". Give US dollars, as in 2.50, or 0 for no limit.',
    )
