"""A job's folder: finding it, and reading its `job.toml`."""

import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoagent.config.sources import read_text
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.text import listed
from autoagent.jobs.parameters import NAME, TYPES, Parameter, as_text, values_of

FORMAT = 1
JOBS = Path(".autoagent", "jobs")
JOB_FILE, SCRIPT_FILE = "job.toml", "script.py"
_NAME = re.compile(r"\w[\w.-]{0,63}")
_KEYS = ("format", "goals", "outputs", "settings", "parameters")


@dataclass(frozen=True)
class Job:
    folder: Path
    goals: tuple[str, ...]
    """With {name} where a parameter's value goes."""
    settings: Mapping[str, Any]
    """Options by their names in the library, as the file has them."""
    parameters: Mapping[str, Parameter]
    outputs: tuple[str, ...] = ()
    """The files that each replay must write."""

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def project(self) -> Path:
        """The folder that it was saved in, from which its paths start."""
        return project_of(self.folder)

    def values(self, given: Mapping[str, object] | Iterable[str] = ()) -> dict[str, str]:
        """Each parameter's value, given those of `--set`. Raises `UsageError` if they are unfit."""
        return values_of(self.parameters, given)


def project_of(folder: Path) -> Path:
    return folder.parents[2] if folder.parent.parts[-2:] == JOBS.parts else folder


def folder_for(name: str, project: Path | None = None) -> Path:
    """Where the job of that name is, or would be saved."""
    if not _NAME.fullmatch(name):
        raise UsageError(
            f'A job cannot be called "{name}". Use up to 64 letters, digits, "-", "_" and ".".'
        )
    return (project or Path()).resolve() / JOBS / name


def job_folders(project: Path | None = None) -> list[Path]:
    """Of the current folder's jobs, by name. `load_job` may yet refuse one."""
    return sorted(file.parent for file in ((project or Path()).resolve() / JOBS).glob("*/job.toml"))


def find_job(name: str | os.PathLike[str], project: Path | None = None) -> Job:
    """By its name, or by the path of its folder."""
    name = os.fspath(name)
    folder = Path(name).expanduser().resolve() if os.sep in name else folder_for(name, project)
    if not os.path.lexists(folder / JOB_FILE):
        names = [each.name for each in job_folders(project)]
        known = f" There is {listed(names, 10)}." if names else " `autoagent save NAME` makes one."
        hint = did_you_mean(folder.name, names) or known
        raise UsageError(f'There is no job "{folder.name}" in {folder.parent}.{hint}')
    return load_job(folder)


def load_job(folder: Path) -> Job:
    file = folder / JOB_FILE
    try:
        data = tomllib.loads(read_text(file, "the job"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise UsageError(f"{file} is not valid TOML: {error}.") from None
    if data.get("format", FORMAT) != FORMAT:
        raise UsageError(f"{file} has format {data['format']}, not {FORMAT}. Upgrade autoagent.")
    _refuse_unknown(data, _KEYS, f"{file}")
    if not (goals := _texts(data, "goals", file)):
        raise UsageError(f'{file} has no goals. Add a line such as: goals = ["Sum the sales"]')
    parameters = {
        name: _parameter(name, entry, file)
        for name, entry in _table(data, "parameters", file).items()
    }
    settings = _table(data, "settings", file)
    return Job(folder, goals, settings, parameters, _texts(data, "outputs", file))


def _refuse_unknown(table: Mapping[str, Any], keys: Iterable[str], where: str) -> None:
    for key in table.keys() - set(keys):
        hint = did_you_mean(key, keys) or f" It takes {listed(list(keys), 10)}."
        raise UsageError(f'{where} cannot have "{key}".{hint}')


def _texts(data: Mapping[str, Any], key: str, file: Path) -> tuple[str, ...]:
    value = data.get(key, [])
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise UsageError(f'{file}: "{key}" must be a list of texts.')
    return tuple(text for text in texts if text.strip())


def _table(data: Mapping[str, Any], key: str, file: Path) -> dict[str, Any]:
    if not isinstance(table := data.get(key, {}), dict):
        raise UsageError(f'{file}: "{key}" must be a table, under a line [{key}].')
    return table


def _parameter(name: str, entry: object, file: Path) -> Parameter:
    where = f'{file}: the parameter "{name}"'
    if not NAME.fullmatch(name):
        raise UsageError(f'{where} needs a name of letters, digits and "_".')
    table = entry if isinstance(entry, dict) else {"default": entry}
    _refuse_unknown(table, ("type", "default"), where)
    default = table.get("default")
    implied = {"int": "integer", "float": "number", "bool": "boolean", "date": "date"}
    kind = str(table.get("type", implied.get(type(default).__name__, "text")))
    kind = (implied | {"str": "text", "string": "text"}).get(kind, kind)
    if kind not in TYPES:
        raise UsageError(f'{where} cannot be of type "{kind}". Use {listed(list(TYPES), 10)}.')
    if default is None:
        return Parameter(kind)
    if isinstance(default, list | dict) or Parameter(kind).read(as_text(default)) is None:
        raise UsageError(f"{where} needs a default that is {TYPES[kind]}.")
    return Parameter(kind, as_text(default))
