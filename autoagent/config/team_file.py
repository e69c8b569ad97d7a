"""Reading a team file. Each problem is reported with its line."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ValidationError

from autoagent.config.sources import read_text
from autoagent.config.team_validation import Place, Problem, first_problem, unknown
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.settings import Settings
from autoagent.core.text import one_line
from autoagent.engine.registry import Registry
from autoagent.engine.teams.team import MAX_NAME_CHARACTERS, Member, Router, State, Team, TeamFile

if TYPE_CHECKING:
    from pydantic_core import ErrorDetails
    from yaml import Node

MAX_CHARACTERS = 100_000
MAX_DEPTH = 10

_SECTIONS: dict[object, type[BaseModel]] = {"members": Member, "router": Router, "states": State}
_NAME_RULE = f"must be up to {MAX_NAME_CHARACTERS} letters, digits, spaces or hyphens"
_PROBLEMS = {
    "string_type": "must be text. If it holds a colon or brackets, put it in quotes",
    "string_too_short": "is empty",
    "string_too_long": _NAME_RULE,
    "string_pattern_mismatch": _NAME_RULE,
    "tuple_type": "must be a list, such as [a, b] or []",
    "dict_type": 'must hold "key: value" pairs',
    "model_type": 'must hold "key: value" pairs',
    "int_parsing": "must be a whole number",
    "int_type": "must be a whole number",
    "greater_than_equal": "must be at least {ge}",
    "less_than_equal": "must be at most {le}",
    "too_long": "may hold at most {max_length}",
    "literal_error": "must be {expected}",
}


def load_team(path: Path) -> dict[str, Any]:
    """The file's validated content, for `Settings.team`."""
    source = _Source(path)
    data = source.read()
    if not isinstance(data, dict):
        raise source.error(1, 'A team file holds "mode" and "members".')
    try:
        team = Team.model_validate(data)
    except ValidationError as error:
        # A misspelt key is also a missing one, and the spelling is what needs mending.
        first = min(error.errors(), key=lambda e: e["type"] != "extra_forbidden")
        problem: Problem | None = _as_problem(first)
    else:
        problem = first_problem(team)
    if problem:
        raise source.error(source.line(problem.place), problem.text)
    places: dict[str, str] = {}
    for index, member in enumerate(team.members):
        for position, name in enumerate(member.commands or ()):
            line = source.line(("members", index, "commands", position))
            places.setdefault(name, source.where(line))
    return TeamFile(team=team, command_places=places).model_dump(mode="json")


def check_commands(settings: Settings, registry: Registry) -> None:
    """Refuse a team that names a command which this run does not have."""
    places = TeamFile.model_validate(settings.team).command_places if settings.team else {}
    for name, place in places.items():
        if registry.find(name) is None:
            hint = did_you_mean(name, (c.name for c in registry))
            raise UsageError(
                f'{place}: There is no command "{one_line(name, 60)}".'
                + (hint or " `autoagent commands` lists them.")
            )


def _as_problem(problem: "ErrorDetails") -> Problem:
    place = tuple(part for part in problem["loc"] if part != "[key]")
    key, kind = place[-1], problem["type"]
    if kind == "extra_forbidden":
        section = _SECTIONS[place[0]] if len(place) > 1 else Team
        # In {role: Finds, cites} the comma ends the role, and what follows reads as a key.
        comma = " Inside { }, put text with a comma in quotes." * (problem["input"] == "")
        return Problem(place, unknown("key", str(key), section.model_fields) + comma)
    if kind == "missing":
        return Problem(place, f'"{key}" is missing.')
    subject = f'Each of "{place[-2]}"' if isinstance(key, int) else f'"{one_line(key, 60)}"'
    wrong = (
        _PROBLEMS[kind].format(**problem.get("ctx", {})) if kind in _PROBLEMS else "is not valid"
    )
    return Problem(place, f"{subject} {wrong}.")


class _Source:
    """YAML as plain data that remembers its lines. Scalars stay text: `yes` is a word here."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._lines: dict[Place, int] = {(): 1}
        self._room = MAX_CHARACTERS

    def read(self) -> object:
        import yaml

        from autoagent.config.yaml_quoting import bad_escape_line

        # Text copied from a web page brings no-break spaces, which look like any other.
        text = read_text(self._path, "the team file").replace("\N{NO-BREAK SPACE}", " ")
        if len(text) > MAX_CHARACTERS:
            raise self.error(1, f"A team file may have at most {MAX_CHARACTERS:,} characters.")
        try:
            node = yaml.compose(text, yaml.SafeLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            began = error.context_mark.line + 1 if error.context_mark else line
            context = f" ({error.context}, from line {began})" if began != line else ""
            raise self.error(line, f"This is not valid YAML: {error.problem}{context}.") from None
        except yaml.reader.ReaderError as error:
            line = text.count("\n", 0, error.position) + 1
            raise self.error(line, "YAML does not allow a control character.") from None
        except (ValueError, OverflowError):
            raise self.error(bad_escape_line(text), "This \\U escape is no character.") from None
        except RecursionError:
            raise self._too_deep(1) from None
        return node and self._plain(node, ())

    def _plain(self, node: "Node", place: Place) -> object:
        line = self._lines.setdefault(place, node.start_mark.line + 1)
        if len(place) > MAX_DEPTH:
            raise self._too_deep(line)
        self._room -= len(node.value) or 1
        if self._room < 0:
            raise self.error(line, f"Its aliases expand to over {MAX_CHARACTERS:,} characters.")
        if isinstance(node.value, str):
            return node.value.strip()
        if node.tag.endswith(":seq") or not all(isinstance(item, tuple) for item in node.value):
            return [self._plain(item, (*place, index)) for index, item in enumerate(node.value)]
        data: dict[str, Any] = {}
        for key_node, value in node.value:
            line = key_node.start_mark.line + 1
            if not isinstance(key_node.value, str):
                raise self.error(line, "A key must be text.")
            if (key := key_node.value.strip()) in data:
                raise self.error(line, f'"{one_line(key, 60)}" is given twice. Keep one.')
            self._lines[(*place, key)] = line
            data[key] = self._plain(value, (*place, key))
        merged = data.pop("<<") if isinstance(data.get("<<"), dict) else {}
        return {**merged, **data}

    def line(self, place: Place) -> int:
        """Of the value, or of the nearest one that holds it."""
        return self._lines.get(place) or self.line(place[:-1])

    def where(self, line: int) -> str:
        return f"{self._path}, line {line}"

    def error(self, line: int, text: str) -> UsageError:
        return UsageError(f"{self.where(line)}: {text}")

    def _too_deep(self, line: int) -> UsageError:
        return self.error(line, f"A team file may be nested at most {MAX_DEPTH} deep.")
