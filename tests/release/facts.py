"""What programs can count on, as a set of one-line facts that a later release must still have."""

import dataclasses
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

import autoagent
from autoagent.cli.main import _program
from tests.scripted import Raw, call, done

TEAM = "mode: pipeline\nmembers:\n  - {name: solo, role: Works}\n"


def public_api():
    for name in autoagent.__all__:
        thing = getattr(autoagent, name)
        yield name
        if inspect.isclass(thing) and issubclass(thing, BaseException):
            yield from (f"{name} is a {base.__name__}" for base in thing.__mro__[1:])
        elif name == "Effect":
            yield from (f"Effect.{effect.name} is {effect.value}" for effect in thing)
        elif name == "Event":
            yield from (f"Event.{field}" for field in thing.model_fields)
        else:
            yield from _parameters(name, thing)
        if dataclasses.is_dataclass(thing):
            yield from (f"{name}.{field.name}" for field in dataclasses.fields(thing))
    for method in ("run", "resume", "tell", "stop"):
        yield from _parameters(f"Agent.{method}", getattr(autoagent.Agent, method))


def _parameters(name, function):
    parameters = inspect.signature(function).parameters.values()
    yield f"{name} needs {[p.name for p in parameters if p.default is p.empty]}"
    for index, p in enumerate(parameters):
        place = index if p.kind is p.POSITIONAL_OR_KEYWORD else p.kind.description
        yield f"{name}({p.name}) at {place}" + f" = {p.default!r}" * (p.default is not p.empty)


def flags(command=None, path="autoagent"):
    command = command or _program("")
    yield f"{path} needs {[p.name for p in command.params if p.required]}"
    for p in command.params:
        kind = p.type_descriptor.annotation
        takes = get_args(kind) if get_origin(kind) is Literal else [getattr(kind, "__name__", "")]
        takes = [kind] if get_origin(kind) is list else takes
        for spelling in (*p.opts, *p.secondary_opts):
            yield from (f"{path} {spelling} takes {each}" for each in takes)
    for name, inner in getattr(command, "commands", {}).items():
        yield from flags(inner, f"{path} {name}")


def documented_variables():
    text = (Path(autoagent.__file__).parents[1] / ".env.example").read_text()
    return set(re.findall(r"\b[A-Z]+(?:_[A-Z]+)+\b", text))


def json_fields(cli, server, workspace):
    """From a tour that makes each subcommand print each type of line."""
    here, model = ["-w", workspace], ["--base-url", server.url, "--model", "gpt-6.1-terra"]
    (workspace / "long.txt").write_text("The lamp is lit at dusk.\n" * 400)
    Path("team.yaml").write_text(TEAM)
    Path("goals.txt").write_text("Say hello.\n")
    first = [
        Raw(400, {"error": {"message": "Unsupported parameter: 'temperature'"}}),
        Raw(503),
        "This is no command.",
        call("remember", text="Ida keeps the lamp."),
        *(call("read_file", file="long.txt", start_line=line) for line in range(1, 9)),
        call("append_to_file", file="long.txt", text="More."),
        *(call("start_agent", name="aide", task="Help", prompt="Hello."), done()),
        call("delete_agent", key="aide"),
        *(call("evaluate_code", code="1"), "Fine.", done()),
    ]
    small = ["--temperature", "0", "--context-tokens", "8000", "--no-handover"]
    write = call("write_to_file", file="new.txt", text="New.")
    tour = [
        (["run", "-c", "--goal", "Work.", *small, *model, *here], first),
        (["resume", "-m", "More.", "--deny", "web", *here], [done()]),
        (["memories", "list", *here], []),
        (["memories", "search", "Ida", *here], []),
        (["memories", "delete", "--all", *here], []),
        (["undo", *here], []),
        (["show", *here], []),
        (["run", "-c", "--goal", "Work.", "--team", "team.yaml", *model, *here], [done()]),
        (["run", "-c", "--goal", "Work.", "--hold", *model, *here], [write, done()]),
        (["apply", *here], []),
        (["save", "work", *here], []),
        (["jobs"], []),
        (["trust"], []),
        (["runs"], []),
        (["commands", *here], []),
        (["doctor", *model, *here], ["Hi."]),
        (["batch", "goals.txt", "--out", "out", *model], [done()]),
    ]
    for args, replies in tour:
        server.script(*replies)
        name = " ".join(args[: 1 + (args[0] == "memories")])
        for line in cli(*args, "--json").lines:
            yield from _fields(f"{name} --json: {line['type']}", line)


def _fields(path, value):
    yield path
    if value is not None:
        yield f"{path} is {'number' if type(value) in (int, float) else type(value).__name__}"
    # These hold a command's own arguments, their schema, and a team file.
    if isinstance(value, dict) and not path.endswith((".args", ".parameters", ".team")):
        for key, inner in value.items():
            yield from _fields(f"{path}.{key}", inner)
    elif isinstance(value, list):
        for inner in value:
            yield from _fields(f"{path}[]", inner)
