"""Flags: the ones that subcommands share, and one for each field of `Settings`."""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path, PosixPath
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

import typer

from autoagent.core.settings import SETTINGS, Settings

F = TypeVar("F", bound=Callable[..., None])
DEFAULT_WORKSPACE = Path(Settings.workspace)


class _Unnamed(PosixPath):
    """The workspace that a settings file gives, where there is no -w."""


def flag(usage: str, help: str, **more: Any) -> Any:
    """`usage` has the flag's spellings, then any name for its value: "-o --output FILE"."""
    words = usage.split()
    metavar = None if words[-1].startswith("-") else words.pop()
    return typer.Option(*words, help=help, metavar=metavar, show_default=False, **more)


def named(workspace: Path) -> Path | None:
    """The value of -w, unless it is the default."""
    return None if workspace == DEFAULT_WORKSPACE or type(workspace) is _Unnamed else workspace


def _flag_of(name: str, **more: Any) -> Any:
    usage = SETTINGS[name].usage
    if getattr(Settings, name) is False and "/" not in usage and name != "no_settings":
        # So that a flag can turn off what a file has turned on.
        word = usage.rpartition("--")[2]
        usage += f"/--{word[3:]}" if word.startswith("no-") else f"/--no-{word}"
    return flag(usage, SETTINGS[name].help, **more)


def _or_from_files(context: typer.Context, value: Path) -> Path:
    source, given = context.get_parameter_source("workspace"), context.params
    if context.resilient_parsing or (source and source.name != "DEFAULT"):
        return value
    from autoagent.config.sources import has_settings_files, load_environment

    if given.get("run") or given.get("runs") or given.get("no_settings"):
        return value
    if not has_settings_files():
        return value
    from autoagent.cli.trust_prompt import asking_for_trust
    from autoagent.config.settings_files import workspace_in_files

    found = workspace_in_files(load_environment(), asking_for_trust())
    return _Unnamed(found) if found else value


Run = Annotated[
    str | None,
    typer.Argument(
        metavar="[RUN]", help="A run's id. Default: the workspace's newest.", show_default=False
    ),
]
Workspace = Annotated[Path, _flag_of("workspace", callback=_or_from_files)]
Memory = Annotated[str | None, _flag_of("memory")]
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
        default=None,
        annotation=Annotated[kind | None, _flag_of(name)],
    )
