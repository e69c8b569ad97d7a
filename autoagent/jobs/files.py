"""A job's files: reading them once they are trusted, and writing them."""

import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from autoagent.config.acceptance import JOB_FILE, JOB_SCRIPT, job_files
from autoagent.config.option_tables import options_in, with_lower
from autoagent.config.settings_files import file_options
from autoagent.config.sources import text_in
from autoagent.config.toml_file import TomlFile
from autoagent.config.trust import FileSet, accept, require_trust
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.relocation import mention_of
from autoagent.core.secrets import ANY_PLACEHOLDER
from autoagent.core.settings import SETTINGS, Settings
from autoagent.engine.teams.team import TeamFile
from autoagent.jobs.baseline import Baseline
from autoagent.jobs.job import FORMAT, Job, load_job, project_of
from autoagent.jobs.shapes import digest_of
from autoagent.workspace.disk import replacing

BASELINE_FILE = "baseline.json"
# The script is trusted, and so by this line is its baseline.
_HEADER = re.compile(r"^# Proven with baseline\.json (\w+)\b.*\n*", re.M)
OF_ONE_RUN = ("goals", "job", "set", "save", "no_replay")
_NOT_KEPT = (*OF_ONE_RUN, "continuous", "notify", "branch", "overnight")
_AS_FILES = {"team": "team.yaml", "output_schema": "schema.json"}


@dataclass(frozen=True)
class Trusted:
    job: Job
    files: FileSet
    options: dict[str, Any]
    script: str | None
    baseline: Baseline | None
    """A script that the user wrote has none."""
    proven_with: str
    """The digest of the baseline that the script names, if it does."""


def read_trusted(folder: Path, environment: Environment) -> Trusted:
    files = job_files(folder, environment)
    data = files.files[folder / JOB_FILE]
    job, toml = load_job(folder, data), TomlFile(folder / JOB_FILE, data)
    options = options_in(toml, environment, ("settings",), base=job.project)
    for name in (name for name in OF_ONE_RUN if name in options):
        raise toml.error(("settings", name), f"{name} cannot be among a job's settings.")
    require_trust(files)
    if (code := files.files.get(folder / JOB_SCRIPT)) is None:
        return Trusted(job, files, options, None, None, "")
    script = text_in(code, str(folder / JOB_SCRIPT), lambda _: None)
    named, baseline = found[1] if (found := _HEADER.search(script)) else "", None
    with suppress(OSError, ValidationError):
        stored = (folder / BASELINE_FILE).read_bytes().replace(b"\r\n", b"\n")
        baseline = Baseline.model_validate_json(stored) if digest_of(stored) == named else None
    return Trusted(job, files, options, _HEADER.sub("", script), baseline, named)


def script_digest(script: str) -> str:
    """Its comments and empty lines aside."""
    lines = (line.rstrip() for line in script.splitlines())
    return digest_of("\n".join(line for line in lines if line and line.lstrip()[0] != "#"))


def goals_digest(goals: Sequence[str], settings: Settings) -> str:
    return digest_of(ascii([*goals, *settings.constraints, *settings.resources]))


def write_script(folder: Path, script: str, baseline: Baseline) -> str:
    """Returns the baseline's digest."""
    stored = baseline.model_dump_json().encode() + b"\n"
    header = f"# Proven with {BASELINE_FILE} {digest_of(stored)}. Keep this line if you edit.\n"
    write(folder / BASELINE_FILE, stored)
    write(folder / JOB_SCRIPT, f"{header}\n{script}".encode())
    return digest_of(stored)


def write(path: Path, data: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path.parent, path, None) as file:
            file.write(data)
    except OSError as error:
        raise UsageError(f"Cannot write {path}: {error.strerror}.") from error


def trust_as_written(folder: Path, environment: Environment) -> None:
    accept(job_files(folder, environment))


def kept_options(
    settings: Settings, folder: Path, environment: Environment
) -> tuple[dict[str, Any], list[str]]:
    """A run's settings as a job has them, and the names of those that held a secret."""
    project, kept, secret = project_of(folder), {}, []
    # What the settings files give stays theirs, but a flag that overrode them must go on doing so.
    usual: dict[str, Any] = {}
    with suppress(UsageError):
        usual = with_lower({}, file_options({"no_settings": settings.no_settings}, environment))
    usual.pop("workspace", None)
    for name in (each.name for each in fields(Settings) if each.name not in _NOT_KEPT):
        if (value := getattr(settings, name)) in (None, usual.get(name, getattr(Settings, name))):
            continue
        if name in _AS_FILES:
            write(folder / _AS_FILES[name], _as_file(name, value, environment))
            value = str(folder / _AS_FILES[name])
        values = list(value) if isinstance(value, tuple) else [value]
        if name == "env":
            values = [each for each in values if not each.startswith("PARAM_")]
            values = [v if _is_fit(name, v, environment) else v.partition("=")[0] for v in values]
        if name in ("check", "protect", "allow_loss"):  # These start from the workspace.
            values = [re.sub(mention_of(settings.workspace), ".", each) for each in values]
        if SETTINGS[name].is_path or str(value).endswith(".gguf"):
            values = [_portable(Path(each), project) for each in values]
        if not all(_is_fit(name, each, environment) for each in values):
            secret.append(name)
        elif values:
            kept[name] = values if isinstance(value, tuple) else values[0]
    return kept, secret


def _as_file(name: str, value: dict[str, Any], environment: Environment) -> bytes:
    if name == "team":  # JSON is YAML too.
        value = TeamFile.model_validate(value).team.model_dump(mode="json", exclude_defaults=True)
    return environment.redact(json.dumps(value, indent=2, ensure_ascii=False)).encode()


def _is_fit(name: str, value: object, environment: Environment) -> bool:
    with suppress(UsageError):
        options_in(TomlFile(Path(JOB_FILE), f"{name} = {_toml(value)}".encode()), environment)
        return not ANY_PLACEHOLDER.search(str(value))
    return False


def _portable(path: Path, project: Path) -> str:
    """From the job's project, unless it has nothing to do with that."""
    if not path.is_absolute():
        return str(path)
    real = path.parent.resolve() / path.name
    if real.is_relative_to(project.parent if project.parent.name else project):
        return os.path.relpath(real, project)
    return f"~/{real.relative_to(Path.home())}" if real.is_relative_to(Path.home()) else str(path)


def job_text(job: Job) -> bytes:
    lines = [f"format = {FORMAT}", f"goals = {_toml(job.goals)}"]
    lines += [f"outputs = {_toml(job.outputs)}"] if job.outputs else []
    lines += ["", "[settings]", *_pairs(job.settings), "", "[parameters]"]
    for name, each in job.parameters.items():
        default = _toml(each.default) if each.type == "text" else each.default
        rest = "" if each.default is None else f", default = {default}"
        lines.append(f'{name} = {{ type = "{each.type}"{rest} }}')
    return "\n".join([*lines, ""]).encode(errors="replace")


def _pairs(table: Mapping[str, Any]) -> Iterator[str]:
    return (f"{name} = {_toml(value)}" for name, value in table.items())


def _toml(value: object) -> str:
    """JSON's texts, numbers and truth values are TOML's too."""
    if isinstance(value, Sequence) and not isinstance(value, str):
        items = list(map(_toml, value))
        is_short = sum(map(len, items)) < 80
        return (
            f"[{', '.join(items)}]"
            if is_short
            else "[\n" + "".join(f"  {i},\n" for i in items) + "]"
        )
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
