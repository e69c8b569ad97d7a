"""What a scheduled run keeps of the user's shell, and what will be out of its reach."""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from autoagent.config.sources import load_environment
from autoagent.config.variables import NAMES
from autoagent.core.environment import Environment
from autoagent.core.secrets import SECRET_NAME
from autoagent.core.settings import Settings
from autoagent.sandbox.registries import CERTIFICATE_VARIABLES

_PROXIES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_CARRIED = {
    *NAMES,
    *CERTIFICATE_VARIABLES,
    *_PROXIES,
    *map(str.upper, _PROXIES),
    *("PATH", "PYTHONPATH", "LD_LIBRARY_PATH", "LANG", "LC_ALL", "TZ", "HF_HOME"),
    "AUTOAGENT_SETTINGS",
    *("XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"),
}
_ALWAYS_GIVEN = {"HOME", "USER", "LOGNAME", "PWD"}
_FALLBACK_KEY = re.compile(r"\skey=(\w+)")
_IN_MCP_FILE = re.compile(r"\$\{(?:env:)?(\w+)\}")
_REMOVABLE = ("/media", "/run/media", "/run/user", "/Volumes")
_TEMPORARY = ("/tmp", "/private/tmp", "/private/var/folders", "/dev/shm")
_MAC_PRIVATE = (
    "Desktop",
    "Documents",
    "Downloads",
    "Library/Mobile Documents",
    "Library/CloudStorage",
)
_COMES_AND_GOES = re.compile(r"fuse\..*|ecryptfs|nfs4?|cifs|smb3")


def kept_variables(environment: Environment) -> dict[str, str]:
    """A scheduler gives next to none. Secrets are never copied."""
    shell = environment.shell
    names = sorted(n for n in _CARRIED if shell.get(n) and not _is_secret(n, environment))
    kept = {name: shell[name] for name in names}
    # The scheduler starts in another folder.
    for name in kept.keys() & {"AUTOAGENT_HOME", "AUTOAGENT_SETTINGS", "PYTHONPATH"}:
        paths = kept[name].split(os.pathsep) if name == "PYTHONPATH" else [kept[name]]
        kept[name] = os.pathsep.join(os.path.abspath(os.path.expanduser(path)) for path in paths)
    return kept


def when_due(environment: Environment) -> Environment:
    """What a scheduled run in the current folder will have."""
    given = {name: environment.shell[name] for name in _ALWAYS_GIVEN & environment.shell.keys()}
    return load_environment(variables=given | kept_variables(environment))


def lost_variables(here: Environment, there: Environment, settings: Settings) -> list[str]:
    """Those that the job has here, and would lack there. A line of `.env` may use the shell's."""
    wanted = _CARRIED | {entry for entry in settings.env if "=" not in entry}
    wanted |= {name for text in settings.fallback_models for name in _FALLBACK_KEY.findall(text)}
    for file in settings.mcp:
        with suppress(OSError):
            wanted |= set(_IN_MCP_FILE.findall(Path(file).read_text("utf-8", "replace")))
    return sorted(name for name in wanted if here.get(name) and not there.get(name))


def _is_secret(name: str, environment: Environment) -> bool:
    value = environment.shell[name]
    may_hold_login = "://" in value and bool(re.search("[@?]", value))
    is_named = SECRET_NAME.search(name) or name.endswith("HEADERS")
    return bool(is_named) or may_hold_login or environment.redact(value) != value


def folder_warnings(paths: Iterable[Path]) -> Iterator[str]:
    """One for each place that may be gone or closed when the job is due."""
    found: dict[str, Path] = {}
    for path in paths:
        if why := _why_unsure(path.resolve()):
            found.setdefault(why, path)
    return (f"{path} {why}." for why, path in found.items())


def _why_unsure(path: Path) -> str | None:
    if any(map(path.is_relative_to, _TEMPORARY)):
        return "is in a temporary folder, which a restart may empty"
    if sys.platform == "darwin" and any(path.is_relative_to(Path.home() / n) for n in _MAC_PRIVATE):
        return "is closed to background jobs by macOS. Move it, or give /bin/sh Full Disk Access"
    if any(map(path.is_relative_to, _REMOVABLE)) or _COMES_AND_GOES.fullmatch(_disk_kind(path)):
        return "is on a disk that may not be mounted then"
    return None


def _disk_kind(path: Path) -> str:
    kinds = {}
    with suppress(OSError):
        for line in Path("/proc/mounts").read_text("utf-8", "replace").splitlines():
            _, place, kind, *_ = line.split()
            kinds[Path(place.replace(r"\040", " "))] = kind
    return next((kinds[place] for place in (path, *path.parents) if place in kinds), "")
