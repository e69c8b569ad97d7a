"""A tool as a command: its arguments on the way out, and its result on the way back."""

import json
import threading
from base64 import b64decode
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from mcp import types
from referencing import Registry

from autoagent.commands.mcp.connection import Connection, LoginNeededError
from autoagent.commands.mcp.names import command_names, group_names
from autoagent.core.call import Call
from autoagent.core.commands import Command, Effect, Output
from autoagent.core.errors import CommandError
from autoagent.core.text import listed, one_line
from autoagent.documents.pictures import picture_output

_SCHEMA_SHOWN = 1_500
_NAMED = 10


class Tools:
    """The commands of a run's servers, which follow the servers' changes."""

    def __init__(
        self,
        connections: Sequence[Connection],
        others: Sequence[Command],
        left_out: Collection[str] = (),
    ) -> None:
        self._taken = {name for other in others for name in (other.name, *other.aliases)}
        groups = group_names([*(each.server.name for each in connections), *left_out], self._taken)
        self.left_out: Collection[str] = [groups[name] for name in left_out]
        self._connections = {groups[each.server.name]: each for each in connections}
        self._made: dict[tuple[str, str], tuple[types.Tool, Command]] = {}
        """By group and tool. None is dropped: `--allow NAME` must not pass to another tool."""
        self._lock = threading.Lock()
        self.commands: Sequence[Command] = []
        self.by_name: Mapping[str, Command] = {}
        self._update()

    @property
    def instructions(self) -> Mapping[str, str]:
        return {group: c.instructions for group, c in self._connections.items() if c.instructions}

    def refresh(self, checkpoint: Callable[[], None]) -> list[str]:
        with self._lock:
            for connection in self._connections.values():
                connection.refresh(checkpoint)
            before = self.commands
            self._update()
            return [text for group in self._connections if (text := self._news(group, before))]

    def _update(self) -> None:
        now = {group: connection.tools for group, connection in self._connections.items()}
        unnamed = {g: [t.name for t in now[g] if (g, t.name) not in self._made] for g in now}
        names = command_names(unnamed, {*self._taken, *self.by_name})
        for group, connection in self._connections.items():
            for tool in now[group]:
                old = self._made.get(key := (group, tool.name))
                if not old or old[0] != tool:
                    name = old[1].name if old else names[key]
                    self._made[key] = tool, _command(connection, tool, name, group)
        self.by_name = {command.name: command for _, command in self._made.values()}
        # In the order first seen, since a server may shuffle its list.
        offered = {(group, tool.name) for group in now for tool in now[group]}
        self.commands = [command for key, (_, command) in self._made.items() if key in offered]

    def _news(self, group: str, before: Sequence[Command]) -> str | None:
        old, new = ({c.name: c for c in cs if c.group == group} for cs in (before, self.commands))
        kinds = {
            "added": [name for name in new if name not in old],
            "removed": [name for name in old if name not in new],
            "changed": [name for name in new if old.get(name, new[name]) is not new[name]],
        }
        said = [f"{kind} {listed(names, _NAMED)}" for kind, names in kinds.items() if names]
        return f'The MCP server "{group}" {"; ".join(said)}.' if said else None


def _command(connection: Connection, tool: types.Tool, name: str, group: str) -> Command:
    schema = _usable(tool.input_schema)

    # The gate passes services by keyword, so this one has a name that no tool's argument has.
    def use(autoagent_call_: Call, **arguments: Any) -> Output:
        call = autoagent_call_
        if call.read_only and not (tool.annotations and tool.annotations.read_only_hint):
            raise CommandError(f"{name} may change things, and you work beside others: read only.")
        _validate(arguments, schema)
        try:
            return _output(connection.call(tool.name, arguments, call.checkpoint), call)
        except LoginNeededError as error:
            call.tell_user(str(error))
            raise CommandError(f"Nothing ran, and only the user can mend that. {error}") from None

    description = (tool.description or tool.title or "").strip() or f"A tool of {group}."
    return Command(
        name,
        description,
        Effect.EXECUTE,
        use,
        needs_allow=True,
        group=group,
        foreign_schema=schema,
    )


def _validator(schema: Mapping[str, Any]) -> Any:
    return validator_for(schema, default=Draft202012Validator)


def _usable(schema: dict[str, Any]) -> dict[str, Any]:
    """The schema; or, if it is not valid, only its arguments' names and descriptions."""
    properties = schema.get("properties")
    properties = properties if isinstance(properties, dict) else {}
    try:
        _validator(schema).check_schema(schema, format_checker=None)
    except Exception:  # A `$schema` of the wrong type fails in other ways than `SchemaError`.
        notes = {
            n: a.get("description") if isinstance(a, dict) else None for n, a in properties.items()
        }
        loose = {n: {"description": str(note)} if note else {} for n, note in notes.items()}
        return {"properties": loose, "additionalProperties": True}
    described = {n: about if isinstance(about, dict) else {} for n, about in properties.items()}
    # Arguments that are named only elsewhere in the schema need the reply's free form.
    elsewhere = schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}
    is_open = {"additionalProperties": True} if elsewhere and not described else {}
    return {**is_open, **schema, "properties": described}


def _validate(arguments: Mapping[str, Any], schema: Mapping[str, Any]) -> None:
    try:
        # With its own registry, jsonschema would fetch whatever address a `$ref` names.
        error = best_match(_validator(schema)(schema, registry=Registry()).iter_errors(arguments))
    except Exception:
        return  # Such as a pattern that only JavaScript reads. The server checks for itself.
    if error:
        path = ".".join(map(str, error.absolute_path))
        shown = one_line(json.dumps(schema, ensure_ascii=False), _SCHEMA_SHOWN)
        subject = f'Argument "{path}"' if path else "The arguments"
        raise CommandError(f"{subject}: {one_line(error.message, 300)}. The schema is {shown}")


def _output(result: types.CallToolResult, call: Call) -> Output:
    parts, image = [], None
    for block in result.content:
        if isinstance(block, types.ImageContent):
            picture = _picture(block, show=call.sees_images and image is None)
            parts.append(picture.text)
            image = image or picture.image
        else:
            parts.append(_text(block))
    data = result.structured_content
    # How servers wrap a plain value where MCP wants an object.
    value = data["result"] if isinstance(data, dict) and data.keys() == {"result"} else data
    if data is not None and not any(_says(parts, same) for same in (data, value)):
        parts.append(json.dumps(data, ensure_ascii=False))
    text = "\n".join(parts)
    if result.is_error:
        raise CommandError(text or "The tool failed, and gave no reason.")
    value = text if data is None else value
    return Output(text or "The tool returned nothing.", value=value, image=image)


def _says(parts: Sequence[str], data: object) -> bool:
    """Whether the text holds the data already, whole or as one part for each item."""

    def same(part: str, item: object) -> bool:
        with suppress(ValueError, RecursionError):
            return part == item or bool(json.loads(part) == item)
        return False

    is_itemised = (
        isinstance(data, list) and 0 < len(data) == len(parts) and all(map(same, parts, data))
    )
    return is_itemised or any(same(part, data) for part in parts)


def _picture(block: types.ImageContent, *, show: bool) -> Output:
    try:
        if show:
            return picture_output(b64decode(block.data), "result", show=True)
    except (CommandError, ValueError):
        pass  # The call has acted, so a picture that cannot be read does not fail it.
    return Output(f"[A picture ({block.mime_type}), not shown.]")


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent(text=text):
            return text
        case types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.EmbeddedResource(resource=resource):
            return f"[The binary resource {resource.uri}, not shown.]"
        case types.ResourceLink():
            return f"[A link to {block.name}: {block.uri}]"
    return f"[Content of type {block.mime_type}, not shown.]"
