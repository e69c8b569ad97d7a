"""What the current folder's `.env` and jobs would allow, for the user to accept."""

import json
import os
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from autoagent.config.sources import read_bytes, text_in
from autoagent.config.toml_file import TomlFile
from autoagent.config.trust import AskTrust, FileSet, Grant, require_trust
from autoagent.core.environment import Environment, names_servers
from autoagent.core.secrets import REDACTED, SECRET_NAME
from autoagent.core.text import count_of

JOBS = Path(".autoagent", "jobs")
JOB_FILE, JOB_SCRIPT = "job.toml", "script.py"
# Options that name files which say what to run or what passes, and so are trusted with
# the file that names them.
_PROGRAMS = ("plugins", "mcp", "team", "output_schema")
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]+(?=@)|(?<=\?)\S+")
# Many of Apprise's addresses have a token where the host would be.
_NOTIFY = re.compile(r"([\w+]+://)(?:\S*@)?((?:[\w-]+\.[\w.-]+|localhost)(?::\d+)?(?=/|$))?")


def dotenv_files(path: Path, shell: Environment, warn: Callable[[str], None]) -> FileSet:
    data = read_bytes(path, "the settings file")
    text = text_in(data, f"the settings file {path}", warn)
    return FileSet(path, {path: data}, tuple(_dotenv_grants(text, shell)))


def require_known_servers(
    environment: Environment, given: Mapping[str, Any], ask: AskTrust | None
) -> None:
    """As `Environment.refuse_unknown_servers`, but the user may accept the file."""
    if (names := environment.unconfirmed_servers(given)) and (path := environment.dotenv_path):
        files = dotenv_files(path, Environment(environment.shell), lambda _: None)
        require_trust(files, ask, names_servers(names))


def job_files(folder: Path, environment: Environment) -> FileSet:
    """The job in FOLDER/.autoagent/jobs/NAME. Paths in its settings start from FOLDER."""
    folder = folder.absolute()
    files = {folder / JOB_FILE: read_bytes(folder / JOB_FILE, "the job")}
    job = TomlFile(folder / JOB_FILE, files[folder / JOB_FILE]).values
    settings = job["settings"] if isinstance(job.get("settings"), dict) else {}
    shown = {name: job[name] for name in ("goals", "parameters") if job.get(name)}
    grants = grants_of(shown | settings, environment)
    if os.path.lexists(script := folder / JOB_SCRIPT):
        files[script] = read_bytes(script, "the job's script")
        lines = count_of(len(files[script].splitlines()), "line")
        grants += (Grant(JOB_SCRIPT, f"{lines} of Python, which run unasked"),)
    return FileSet(folder, programs_in(settings, folder.parents[2]) | files, grants)


def grants_of(options: Mapping[str, Any], environment: Environment) -> tuple[Grant, ...]:
    return tuple(
        Grant(name, environment.redact(json.dumps(value, default=str, ensure_ascii=False)))
        for name, value in options.items()
    )


def programs_in(options: Mapping[str, Any], base: Path) -> dict[Path, bytes]:
    values = (options.get(name, []) for name in _PROGRAMS)
    names = (name for value in values for name in (value if type(value) is list else [value]))
    paths = (base / os.path.expanduser(name) for name in names if isinstance(name, str))
    return {path: read_bytes(path, "the file") for path in paths if os.path.isfile(path)}


def _dotenv_grants(text: str, shell: Environment) -> Iterator[Grant]:
    from autoagent.config.dotenv_file import parse_dotenv
    from autoagent.config.dotenv_rules import is_setting, needs_trust

    file = parse_dotenv(text, shell)
    shell.secrets.learn({n: v for n, v in file.values.items() if n != "AUTOAGENT_NOTIFY"})
    for name, written in file.written.items():
        value, takes = file.values.get(name, written), file.borrowed.get(name, ())
        # A variable that is not set today may be set tomorrow, so show where it would go.
        if takes or needs_trust(name, value) or ("${" in written and is_setting(name)):
            yield Grant(name, shell.redact(_shown(name, written)), takes)


def _shown(name: str, written: str) -> str:
    if name == "AUTOAGENT_NOTIFY":
        found = (_NOTIFY.match(address) for address in written.split())
        shown = " ".join(f"{m[1]}{m[2] or ''}/{REDACTED}" if m else REDACTED for m in found)
    else:
        shown = REDACTED if SECRET_NAME.search(name) else _URL_SECRETS.sub(REDACTED, written)
    hidden = [variable for variable in re.findall(r"\$\{\w+", written) if variable not in shown]
    return shown + "".join(f" with {variable}}}" for variable in hidden)
