"""Flags: the ones that subcommands share, and one for each field of `Settings`."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import typer

from autoagent.core.settings import SETTINGS, Settings

F = TypeVar("F", bound=Callable[..., None])
DEFAULT_WORKSPACE = Path(Settings.workspace)


def flag(usage: str, help: str) -> Any:
    """`usage` has the flag's spellings, then any name for its value: "-o --output FILE"."""
    words = usage.split()
    metavar = None if words[-1].startswith("-") else words.pop()
    return typer.Option(*words, help=help, metavar=metavar, show_default=False)


def named(workspace: Path) -> Path | None:
    """The value of -w, unless it is the default."""
    return None if workspace == DEFAULT_WORKSPACE else workspace


def _flag_of(name: str) -> Any:
    return flag(SETTINGS[name].usage, SETTINGS[name].help)


Run = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]", help="A run's id. Default: the workspace's newest.", show_default=False
    ),
]
Workspace = Annotated[Path, _flag_of("workspace")]
Json = Annotated[bool, flag("--json", "Print JSON Lines, and nothing else.")]


def with_settings(names: Iterable[str], **after: str) -> Callable[[F], F]:
    """Give a subcommand's `**options` a flag for each of these settings. Unset ones are `None`.

    They come just before `--json`. `after` moves a parameter of its own behind a setting.
    """

    def decorate(subcommand: F) -> F:
        *own, json, _ = inspect.signature(subcommand).parameters.values()
        ordered = [parameter for parameter in own if parameter.name not in after]
        for name in names:
            ordered += [_parameter(name), *(p for p in own if after.get(p.name) == name)]
        subcommand.__signature__ = inspect.Signature([*ordered, json])  # type: ignore[attr-defined]
        return subcommand

    return decorate


def _parameter(name: str) -> inspect.Parameter:
    kind: Any = Settings.__annotations__[name]
    while get_origin(kind) in (Union, UnionType, Annotated):
        kind = get_args(kind)[0]
    is_list, item = get_origin(kind) is tuple, Path if SETTINGS[name].is_path else None
    kind = list[item or str] if is_list else item or kind  # type: ignore[misc]
    return inspect.Parameter(
        name,
        inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=DEFAULT_WORKSPACE if name == "workspace" else None,
        annotation=Annotated[kind | None, _flag_of(name)],
    )
