"""A job's folder: finding it, and reading its `job.toml`."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from autoagent.config.acceptance import JOB_FILE, JOBS
from autoagent.config.sources import read_bytes
from autoagent.config.toml_file import TomlFile
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.text import listed
from autoagent.jobs.parameters import NAME, TYPES, Parameter, as_text, values_of

FORMAT = 1
_NAME = re.compile(r"\w[\w.-]{0,63}")
_PYTHON_TYPES = {"str": "text", "int": "integer", "float": "number", "bool": "boolean"}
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
    return folder.parents[2]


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
    return load_job(locate_job(name, project))


def locate_job(name: str | os.PathLike[str], project: Path | None = None) -> Path:
    name = os.fspath(name)
    folder = (
        Path(os.path.abspath(os.path.expanduser(name)))
        if os.sep in name
        else folder_for(name, project)
    )
    if folder.parent.parts[-2:] != JOBS.parts:
        raise UsageError(f"{folder} is no job's folder. Those lie in {JOBS}.")
    if not os.path.lexists(folder / JOB_FILE):
        names = [each.name for each in job_folders(project)]
        known = f" There is {listed(names, 10)}." if names else " `autoagent save NAME` makes one."
        hint = did_you_mean(folder.name, names) or known
        raise UsageError(f'There is no job "{folder.name}" in {folder.parent}.{hint}')
    return folder


def load_job(folder: Path, data: bytes | None = None) -> Job:
    """`data` is the content of its `job.toml`, if that has been read."""
    path = folder / JOB_FILE
    file = TomlFile(path, read_bytes(path, "the job") if data is None else data)
    if (version := file.values.get("format", FORMAT)) != FORMAT:
        raise file.error(("format",), f"this autoagent reads format {FORMAT}, not {version}.")
    _refuse_unknown(file, (), file.values, _KEYS)
    if not (goals := _texts(file, "goals")):
        raise file.error(("goals",), 'there is no goal. Write: goals = ["Sum the sales"]')
    entries = _table(file, "parameters").items()
    parameters = {name: _parameter(file, name, entry) for name, entry in entries}
    return Job(folder, goals, _table(file, "settings"), parameters, _texts(file, "outputs"))


def _refuse_unknown(
    file: TomlFile, place: tuple[str, ...], table: Mapping[str, Any], keys: Sequence[str]
) -> None:
    for key in (key for key in table if key not in keys):
        hint = did_you_mean(key, keys) or f" There is {listed(keys, 10)}."
        raise file.error((*place, key), f'there is no key "{key}" here.{hint}')


def _texts(file: TomlFile, key: str) -> tuple[str, ...]:
    value = file.values.get(key, [])
    texts = [value] if isinstance(value, str) else value
    if not (isinstance(texts, list) and all(isinstance(text, str) for text in texts)):
        raise file.error((key,), f"{key} must be a list of texts.")
    return tuple(text.strip() for text in texts if text.strip())


def _table(file: TomlFile, key: str) -> dict[str, Any]:
    if not isinstance(table := file.values.get(key, {}), dict):
        raise file.error((key,), f"{key} must be a table, under the line [{key}].")
    return table


def _parameter(file: TomlFile, name: str, entry: object) -> Parameter:
    place = ("parameters", name)
    if not NAME.fullmatch(name):
        raise file.error(place, 'a parameter needs a name of letters, digits and "_".')
    table = entry if isinstance(entry, dict) else {"default": entry}
    _refuse_unknown(file, place, table, ("type", "default"))
    default = table.get("default")
    kind = str(table.get("type", "text" if default is None else type(default).__name__))
    if (kind := _PYTHON_TYPES.get(kind, kind)) not in TYPES:
        raise file.error(place, f'{name} cannot be of type "{kind}". Use {listed([*TYPES], 10)}.')
    if default is None:
        return Parameter(kind)
    if isinstance(default, list | dict) or Parameter(kind).read(as_text(default)) is None:
        raise file.error(place, f"the default of {name} must be {TYPES[kind]}.")
    return Parameter(kind, as_text(default))
