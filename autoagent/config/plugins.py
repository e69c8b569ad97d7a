"""The user's own commands: from the calling program, `--plugin` files and installed packages."""

import hashlib
import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout, suppress
from importlib.metadata import EntryPoint, PathDistribution
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType

from autoagent.commands.catalog import commands_in
from autoagent.config.plugin_validation import place, validated
from autoagent.config.provenance import refuse_if_run_made
from autoagent.config.sources import read_text
from autoagent.core.commands import Command, Effect
from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.core.text import one_line

GROUP = "autoagent.commands"
_FORM = f'Write @command(effect="read") above a function; the effects are {", ".join(Effect)}.'


def own_commands(
    settings: Settings,
    given: Iterable[Command],
    built_in: Sequence[Command],
    home: Home,
    warn: Callable[[str], None],
) -> list[Command]:
    sources = [("The program", list(given))]
    sources += [_from_file(Path(file), home) for file in dict.fromkeys(settings.plugins)]
    sources += _installed(Path(settings.workspace), home, warn)
    owners = {command.name: "a built-in command" for command in built_in}
    seen, own = set(built_in), []
    for origin, commands in sources:
        for command in commands:
            if command in seen:  # One plugin imported it from another, or from us.
                continue
            if owner := owners.get(command.name):
                raise UsageError(f"{place(command, origin)}: that is already {owner}. Rename it.")
            seen.add(command)
            owners[command.name] = f"a command of t{origin[1:]}"
            own.append(validated(command, origin))
    return own


def _from_file(path: Path, home: Home) -> tuple[str, list[Command]]:
    refuse_if_run_made(path, "the plugin", home)
    source, origin = read_text(path, "the plugin"), f"The plugin {path}"
    module = ModuleType(f"autoagent_plugin_{hashlib.sha256(os.fsencode(path)).hexdigest()[:8]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # Dataclasses and pydantic look their module up.
    with _loading(origin, str(path)):
        # Not imported, since an import would trust a cached .pyc that a run could have written.
        exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return origin, _commands_of(module, origin)


def _installed(
    workspace: Path, home: Home, warn: Callable[[str], None]
) -> Iterator[tuple[str, list[Command]]]:
    writable = {os.path.realpath(folder) for folder in (os.curdir, workspace)}
    for listing, entry in _entry_points(writable):
        origin = f'The plugin "{entry.name}" ({entry.value}, installed as {listing.parent.name})'
        top = entry.value.partition(":")[0].partition(".")[0].strip()
        with _loading(origin, top):
            spec = find_spec(top)  # Of a top-level name, this runs nothing.
        places = (spec.submodule_search_locations or [spec.origin or ""]) if spec else []
        if any(os.path.realpath(os.path.dirname(p)) in writable for p in places if p):
            warn(f"{origin} is skipped: it lies in the current folder or workspace. Use --plugin.")
            continue
        for file in (listing, *(file for p in places for file in _code_in(Path(p)))):
            refuse_if_run_made(file, "the plugin", home)
        with _loading(origin, places[0] if places else top):
            loaded = entry.load()
        yield origin, _commands_of(loaded, origin)


def _code_in(path: Path) -> list[Path]:
    """Of files written in the same second, as by an installer, the last stands for all."""
    files = [file for file in (path, *path.rglob("*.py")) if file.is_file()]
    by_time = sorted((file.stat().st_ctime, file) for file in files)
    return list({int(changed): file for changed, file in by_time}.values())


def _entry_points(skipped: set[str]) -> Iterator[tuple[Path, EntryPoint]]:
    """`importlib.metadata.entry_points` would parse every package's metadata, at each start."""
    seen = set()
    for folder in dict.fromkeys(map(os.path.realpath, sys.path)):
        if folder in skipped or not os.access(folder, os.R_OK) or not os.path.isdir(folder):
            continue
        for name in sorted(
            n for n in os.listdir(folder) if n.endswith((".dist-info", ".egg-info"))
        ):
            listing = os.path.join(folder, name, "entry_points.txt")
            with suppress(OSError), open(listing, "rb") as file:
                if GROUP.encode() not in file.read():
                    continue
                for entry in PathDistribution(Path(folder, name)).entry_points.select(group=GROUP):
                    if entry.value not in seen:
                        seen.add(entry.value)
                        yield Path(listing), entry


def _commands_of(loaded: object, origin: str) -> list[Command]:
    """An entry point may name a module, one command, or a list of them."""
    if isinstance(loaded, ModuleType):
        loaded = list(vars(loaded).values())
    if commands := commands_in(loaded if isinstance(loaded, list | tuple) else [loaded]):
        return commands
    raise UsageError(f"{origin} has no commands. {_FORM}")


@contextmanager
def _loading(origin: str, own_path: str) -> Iterator[None]:
    """Whatever goes wrong becomes one message, with the last line of the plugin's own code."""
    try:
        with redirect_stdout(sys.stderr):  # Standard output may be carrying JSON lines.
            yield
    except (Exception, SystemExit) as error:
        stack = traceback.extract_tb(error.__traceback__)
        lines = [(frame.filename, frame.lineno) for frame in stack]
        cause = f"{type(error).__name__}: {one_line(str(error), 300)}"
        if isinstance(error, SyntaxError):
            lines.append((error.filename or "", error.lineno))
            cause = f"{type(error).__name__}: {error.msg}"
        elif isinstance(error, SystemExit):
            cause = f"it called sys.exit({error.code!r})"
        where = ""
        for file, line in lines:
            if file.startswith(own_path):
                where = f", line {line}" if file == own_path else f", {file}, line {line}"
        form = f" {_FORM}" * ("command() " in cause or "valid Effect" in cause)
        raise UsageError(f"{origin}{where}, failed to load: {cause.rstrip('.')}.{form}") from error
