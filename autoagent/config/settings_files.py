"""`autoagent.toml` in the current folder, and the user's own: which of their options count."""

import os
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoagent.config.acceptance import grants_of, programs_in
from autoagent.config.option_tables import options_in
from autoagent.config.provenance import run_that_could_write, run_that_removed
from autoagent.config.sources import home_of, read_bytes, settings_paths, trust_store
from autoagent.config.toml_file import TomlFile
from autoagent.config.trust import AskTrust, FileSet, is_trusted, require_trust
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import DEFAULT_STEP_CAP, OVERNIGHT, SETTINGS, Option, Settings
from autoagent.core.text import listed
from autoagent.models.endpoint import is_embedded

VERSION = 1
# A run takes only one of each pair, so choosing one sets aside a file's other.
_RIVALS = {"attempts": "best_of", "best_of": "attempts"}


@dataclass(frozen=True)
class SettingsFile:
    toml: TomlFile
    options: dict[str, Any]
    guarded: tuple[str, ...]
    """The options that count only if the file is trusted."""
    files: FileSet
    writer: str | None
    """The run that may have changed it since it was last used."""


def file_options(
    given: Mapping[str, Any],
    environment: Environment,
    ask: AskTrust | None = None,
    warn: Callable[[str], None] = lambda _: None,
    only: Collection[str] = SETTINGS,
) -> dict[str, Any]:
    """What the files add to the given options and the environment. For `with_lower`."""
    options: dict[str, Any] = {}
    for file, names in counted(given, environment, warn, only):
        require_accepted(file, names, ask)
        for name in names:
            earlier = options.get(name, []) if SETTINGS[name].on_resume == "add" else None
            options[name] = earlier + file.options[name] if earlier else file.options[name]
    return options


def counted(
    given: Mapping[str, Any],
    environment: Environment,
    warn: Callable[[str], None] = lambda _: None,
    only: Collection[str] = SETTINGS,
) -> list[tuple[SettingsFile, list[str]]]:
    """Each file, the user's first, with those of its options that nothing above it replaces."""
    if given.get("no_settings"):
        return []
    for path in settings_paths().values():
        if run := remover_of(path, environment):
            raise UsageError(
                f"Run {run} removed {path}. To bring it back: autoagent undo {run}. "
                "To go on without it: autoagent trust"
            )
    taken = {name for name, value in given.items() if value not in (None, (), [])}
    taken |= OVERNIGHT.keys() if given.get("overnight") else set()
    taken |= {name for name, each in SETTINGS.items() if environment.get(*each.variables)}
    found = []
    for file in reversed(list(read_files(environment, warn))):
        taken |= {rival for name, rival in _RIVALS.items() if name in taken}
        names = [n for n in file.options if n not in taken or SETTINGS[n].on_resume == "add"]
        found.append((file, [name for name in names if name in only]))
        taken.update(names)
    return found[::-1]


def read_files(environment: Environment, warn: Callable[[str], None]) -> Iterator[SettingsFile]:
    """Those that exist, the user's first."""
    users: dict[str, Any] = {}
    for whose, path in settings_paths().items():
        if not os.path.lexists(path):
            continue
        data = _read(path)
        toml = TomlFile(path, data, warn)
        if (version := toml.values.get("version", VERSION)) != VERSION:
            is_newer = isinstance(version, int) and version > VERSION
            problem = "a newer autoagent is needed. Upgrade" if is_newer else "write version = 1"
            raise toml.error(("version",), f"{problem}.")
        options = options_in(toml, environment, skip=("version",))
        if "no_settings" in options:
            raise toml.error(("no_settings",), "no_settings cannot be set in a file. Remove it.")
        if whose == "user":
            users, guarded = (OVERNIGHT if options.get("overnight") else {}) | options, {}
        else:
            guarded = {n: v for n, v in options.items() if _needs_trust(n, v, path.parent, users)}
        files = programs_in(guarded, path.parent) | {path: data}
        # Where there is no right to show, it is the whole file that the user must judge.
        writer = _writer_of(path, data, environment)
        grants = grants_of(options if writer else guarded, environment)
        yield SettingsFile(toml, options, tuple(guarded), FileSet(path, files, grants), writer)


def require_accepted(file: SettingsFile, names: Collection[str], ask: AskTrust | None) -> None:
    path, store = file.toml.path, trust_store()
    if not is_trusted(file.files):
        # What a run takes out, such as a denial or a cap, matters as much as what it puts in.
        if run := file.writer:
            require_trust(file.files, ask, f"changed while run {run} could write it")
        elif guarded := [name for name in names if name in file.guarded]:
            was = store.was_accepted(path)
            state = "or a file that it names has changed" if was else "is not trusted yet"
            require_trust(file.files, ask, f"{state}, and it sets {listed(guarded, 6)}")
        else:
            store.forget(path)  # Or a run could bring back an older, trusted content.
    store.note_used(path, file.files.files[path])


def remover_of(path: Path, environment: Environment) -> str | None:
    """The run that removed the file since it was last used."""
    store = trust_store()
    if os.path.lexists(path) or not (since := store.last_used(path)):
        return None
    if not (run := run_that_removed(path, since, home_of(environment))):
        store.note_gone(path)
    return run


def workspace_in_files(environment: Environment, ask: AskTrust | None = None) -> str | None:
    """Where to look for stored runs. `undo` must work though a run has spoilt another line."""
    for whose, path in reversed(settings_paths().items()):
        try:
            data = _read(path) if os.path.isfile(path) else b""
            if b"workspace" not in data.replace(b"\0", b""):
                continue
            toml = TomlFile(path, data)
            found = options_in(toml, environment, skip=toml.values.keys() - {"workspace"})
            if not found:
                continue
            real = Path(os.path.realpath(found["workspace"]))
            if whose == "folder" and not real.is_relative_to(path.parent.resolve()):
                require_trust([*read_files(environment, lambda _: None)][-1].files, ask)
        except UsageError as error:
            raise UsageError(*error.parts, " Or give ", Option("workspace")) from None
        return str(found["workspace"])
    return None


def _read(path: Path) -> bytes:
    if not os.path.isfile(path):  # A pipe would never end.
        raise UsageError(f"Cannot read the settings in {path}: it is not a file. Mend or move it.")
    return read_bytes(path, "the settings file")


def _writer_of(path: Path, data: bytes, environment: Environment) -> str | None:
    if trust_store().is_used(path, data):
        return None
    return run_that_could_write(path, home_of(environment))


def _needs_trust(name: str, value: Any, folder: Path, users: Mapping[str, Any]) -> bool:
    """Whether a folder's file would widen rights by it, or name a server or a program."""
    setting = SETTINGS[name]
    if not setting.harmless:
        return bool(users.get(name)) if value == [] else value != getattr(Settings, name)
    if setting.harmless == "if_stricter":
        holds = users.get(name, DEFAULT_STEP_CAP if name == "max_steps" else None)
        return bool(holds) and (not value if isinstance(value, bool) else value > holds)
    if setting.is_path:
        paths = value if isinstance(value, list) else [value]
        return not all(_is_beneath(path, folder) for path in paths)
    if name.endswith("model"):
        # Whoever chose the embedded model may mean nothing to leave the machine.
        leaves = is_embedded(users.get("model", "")) and value != users["model"]
        return leaves or str(value).lower().endswith(".gguf")
    return False


def _is_beneath(path: str, folder: Path) -> bool:
    """Neither the folder itself, nor anything outside it or hidden in it, such as .git."""
    parts = os.path.relpath(os.path.realpath(path), folder.resolve()).split(os.sep)
    return not any(part.startswith(".") for part in parts)
