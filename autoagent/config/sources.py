"""Reading the environment and `.env`, and finding the home that they name."""

import os
from collections.abc import Callable
from pathlib import Path

from platformdirs import user_data_path

from autoagent.config.provenance import run_that_wrote
from autoagent.core.decoding import decode
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.home import Home

MAX_SETTINGS_BYTES = 1_000_000
_MOST_WARNINGS = 10


def read_text(path: Path, what: str, warn: Callable[[str], None] = lambda _: None) -> str:
    """A small file of the user's, however it was saved."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        cure = "Check its name." if isinstance(error, FileNotFoundError) else "Mend or move it."
        raise UsageError(f"Cannot read {what} {path}: {error.strerror}. {cure}") from error
    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"Cannot read {what} {path}: it is over {MAX_SETTINGS_BYTES:,} bytes.")
    return text_in(data, f"{what} {path}", warn)


def text_in(data: bytes, source: str, warn: Callable[[str], None]) -> str:
    if (decoded := decode(data)).binary:
        raise UsageError(f"Cannot read {source}: it is not text. Save it as UTF-8.")
    if not decoded.encoding.startswith("utf"):
        warn(f"Read {source} as {decoded.encoding}. If it looks wrong, save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")


def load_environment(warn: Callable[[str], None] = lambda _: None) -> Environment:
    """The process's variables over those of `.env` in the current folder."""
    shell, path = Environment(os.environ), Path(".env").absolute()
    # A folder of that name is someone's virtual environment.
    if not path.exists() or (path / "pyvenv.cfg").exists():
        return shell
    if run := run_that_wrote(path, home_of(shell)):
        warn(f"Ignoring {path}: run {run} wrote it. To use it, read it over and save it again.")
        return shell
    from autoagent.config.dotenv_file import values_in

    values, problems = values_in(read_text(path, "the settings file", warn), os.environ)
    for line, problem in problems[:_MOST_WARNINGS]:
        warn(f"{path}, line {line}: {problem}")
    return Environment(os.environ, values, path)


def home_of(environment: Environment) -> Home:
    named = environment.get("AUTOAGENT_HOME")
    return Home(Path(named).expanduser().resolve() if named else user_data_path("autoagent"))
