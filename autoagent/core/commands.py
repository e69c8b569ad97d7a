"""A command is a typed function: one source for its prompt line, schema and validation."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import cached_property
from typing import Any, get_type_hints

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model

from autoagent.core.errors import CommandError, Finding, did_you_mean
from autoagent.core.schemas import admits_null, field_notes, fields_text, inlined
from autoagent.core.services import is_service


class Effect(StrEnum):
    """What a command does to the world. The policy allows or denies by it."""

    READ = "read"
    WRITE = "write"
    EXECUTE = "execute"
    WEB = "web"
    PUBLISH = "publish"


@dataclass(frozen=True)
class Image:
    media_type: str
    data: bytes


@dataclass(frozen=True)
class Output:
    """A result with more to it than one text. Most commands return a plain value instead."""

    text: str
    """What the model reads. The gate shortens it to fit."""
    whole: str | None = None
    """What `read_result` pages through, when `text` is only a selection."""
    value: object = None
    """What code receives, as JSON. Defaults to `whole`, else `text`."""
    image: Image | None = None
    """Shown too, if the model can see."""
    sources: tuple[str, ...] = ()
    """The addresses that were really read. The last is where the page was found."""
    title: str = ""
    date: str = ""
    """Of that page, as YYYY-MM-DD."""
    silent: bool = False
    """Code ran and printed nothing, which is all that `text` says."""
    given: tuple[str, ...] = ()
    """The keys of the addresses that the page or the search results hold."""
    fetched: tuple[str, ...] = ()
    """The digests of the files that it saved from the web."""
    recalled: tuple[str, ...] = ()
    """The runs whose memories it shows."""
    finding: Finding = ""
    cure: str = ""
    """The statement that would correct a total which this one left stale."""
    warnings: tuple[str, ...] = ()
    """Those in `text` that the model must also read if it was its code that called."""


@dataclass(frozen=True)
class Outbound:
    """What a call would send to a site: a request for `address`, or text for the page there."""

    address: str
    typed: str | None = None


# Spellings that models bring from later AutoGPT versions.
_ARGUMENT_ALIASES = {
    "filename": ("file",),
    "file_path": ("file",),
    "path": ("file", "directory"),
    "folder": ("directory",),
    "content": ("text",),
    "contents": ("text",),
    "query": ("input",),
    "url": ("repository_url",),
}


@dataclass(frozen=True, eq=False)
class Command:
    name: str
    description: str
    effect: Effect
    function: Callable[..., Any]
    aliases: tuple[str, ...] = ()
    writes: bool = False
    """It saves files, though its main effect is another."""
    writes_with: str | None = None
    """An argument that makes a reading command one that writes."""
    confined: bool = False
    """It runs code, and counts on the sandbox to hold it."""
    needs_allow: bool = False
    """`-c` alone does not allow it."""
    group: str | None = None
    """A further name for `--allow` and `--deny`, such as its MCP server's."""
    essential: bool = False
    """Every frame has it, and denying its effect does not remove it."""
    finishes: bool = False
    """It claims that the work is done, so it cannot be denied, and waits out a failed call."""
    is_question: bool = False
    """It asks the user, so it needs no approval."""
    echoes: bool = False
    """Its result repeats memories, and so is not archived among them."""
    stores_note: bool = False
    """Its text goes into long-term memory, and so outlives the run."""
    rare: bool = False
    """The prompt only names it, and `search_functions` describes it."""
    for_files: tuple[str, ...] = ()
    """Suffixes, such as ".csv". A rare command that has them is described where the workspace
    holds such a file, and is not even named elsewhere."""
    reentrant: bool = False
    """After a crash it may be entered again: it has no effect, or goes on from the journal."""
    masked: tuple[str, ...] = ()
    """Arguments that may hold a secret's placeholder: it only passes them on, or deals with it."""
    unavailable: Callable[..., str | None] | None = None
    """Takes services; says why the command cannot work here, if it cannot."""
    hint: Callable[..., str] | None = None
    """Takes services; adds a fact about this machine to the prompt line."""
    preview: Callable[..., str] | None = None
    """Takes what the function takes; returns the diff shown before approval."""
    sends: Callable[..., Outbound | None] | None = None
    """Takes services and the `arguments`; says what of the model's choosing would reach a site."""
    foreign_schema: Mapping[str, Any] | None = field(default=None, repr=False)
    """For a `**arguments` function whose JSON schema comes from elsewhere."""

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.function(*args, **kwargs)

    def called_with(self, args: Mapping[str, Any]) -> "Command":
        """The command with the effect that it has in this call."""
        if self.writes_with and args.get(self.writes_with):
            return replace(self, effect=Effect.WRITE, reentrant=False)
        return self

    @property
    def effects(self) -> frozenset[Effect]:
        return frozenset({self.effect, Effect.WRITE} if self.writes else {self.effect})

    @property
    def changes_files(self) -> bool:
        return bool(self.effects & {Effect.WRITE, Effect.EXECUTE})

    @property
    def is_lasting(self) -> bool:
        """It acts where undo cannot reach, so it runs unasked only with `--allow`."""
        return self.effect is Effect.PUBLISH or self.needs_allow

    @cached_property
    def is_built_in(self) -> bool:
        module = getattr(self.function, "__module__", None) or ""
        return self.foreign_schema is None and module.startswith("autoagent.commands.")

    @cached_property
    def _arguments(self) -> dict[str, tuple[Any, Any]]:
        """The type and default of each that is no service."""
        hints = get_type_hints(self.function, include_extras=True)
        return {
            name: (hints.get(name, Any), ... if each.default is each.empty else each.default)
            for name, each in inspect.signature(self.function).parameters.items()
            if not is_service(hints.get(name))
        }

    @cached_property
    def _model(self) -> type[BaseModel]:
        # Aliased, so that an argument may be called `json` or `schema`.
        fields: dict[str, Any] = {
            f"arg_{name}": (hint, Field(default, alias=name))
            for name, (hint, default) in self._arguments.items()
        }
        config = ConfigDict(coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def schema(self) -> Mapping[str, Any]:
        """The JSON schema of the arguments."""
        if self.foreign_schema is not None:
            return inlined(self.foreign_schema)
        return inlined(self._model.model_json_schema())

    @property
    def parameters(self) -> Mapping[str, Any]:
        properties: Mapping[str, Any] = self.schema.get("properties") or {}
        return properties

    @property
    def argument_names(self) -> list[str]:
        """A schema is slow to build, and the prompt lists a built-in command without one."""
        return list(self._arguments if self.is_built_in else self.parameters)

    @property
    def required(self) -> list[str]:
        if self.is_built_in:
            return [name for name, (_, default) in self._arguments.items() if default is ...]
        return list(self.schema.get("required") or ())

    @property
    def summary(self) -> str:
        """The description's first paragraph, on one line."""
        return " ".join(self.description.split("\n\n")[0].split())

    @cached_property
    def manual(self) -> str:
        """The whole description, then what the schema says of each argument."""
        return "\n".join([self.description, *field_notes(self.schema)])

    @cached_property
    def signature(self) -> str:
        """Such as `read_file(file, start_line?: integer)`; an unmarked argument is text."""
        return f"{self.name}({fields_text(self.schema)})"

    def spell(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """The arguments under their own names, without the nulls that stand for "not given"."""
        spelled = {}
        for name, value in args.items():
            if name == "" and len(only := self.required or list(self.parameters)[:1]) == 1:
                name = only[0]  # A ReAct input in plain text.
            elif name not in self.parameters and self.foreign_schema is None:
                meant = (n for n in _ARGUMENT_ALIASES.get(name, ()) if n in self.parameters)
                name = next((n for n in meant if n not in args and n not in spelled), name)
            if value is not None or name in self.required or self.heeds_null(name):
                spelled[name] = value
        return spelled

    def heeds_null(self, name: str) -> bool:
        """To another program's tool, null may mean "clear it", and so is passed on."""
        return self.foreign_schema is not None and admits_null(self.parameters.get(name, {}))

    def bind(self, args: Mapping[str, Any]) -> dict[str, Any]:
        """Validate what a model or code passed. Raises `CommandError`, naming the right form."""
        args = self.spell(args)
        is_open = self.foreign_schema is not None and self.schema.get("additionalProperties", True)
        problems = [
            f'There is no argument "{name}".{did_you_mean(name, self.parameters, 0.4)}'
            if name
            else "Give the arguments as a JSON object."
            for name in args
            if name not in self.parameters and not is_open
        ]
        problems += [f'The argument "{n}" is missing.' for n in self.required if n not in args]
        if not problems:
            if self.foreign_schema is not None:
                return args
            try:
                valid = self._model.model_validate(args)
                return {name: getattr(valid, f"arg_{name}") for name in self.parameters}
            except ValidationError as error:
                problems = [f'Argument "{e["loc"][0]}": {e["msg"]}.' for e in error.errors()[:3]]
        raise CommandError(f"{' '.join(problems)} Use {self.signature}.")


def command(
    *, effect: Effect | str, name: str | None = None, **options: Any
) -> Callable[[Callable[..., Any]], Command]:
    """Turn a typed function into a command. Its docstring tells the model what it does.

    `options` are the further fields of `Command`, and are private.
    """

    def decorate(function: Callable[..., Any]) -> Command:
        description = inspect.getdoc(function) or ""
        return Command(name or function.__name__, description, Effect(effect), function, **options)

    return decorate
