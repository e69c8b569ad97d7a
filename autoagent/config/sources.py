"""Reading the environment and `.env`, and finding the home and the files that they name."""

import os
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path

from platformdirs import user_config_path, user_data_path

from autoagent.config.provenance import run_that_wrote
from autoagent.config.trust_store import TrustStore
from autoagent.core.decoding import decode
from autoagent.core.environment import TRUST_CURE, Distrust, Environment
from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.core.text import listed

MAX_SETTINGS_BYTES = 1_000_000
SETTINGS_FILE = "autoagent.toml"
_MOST_WARNINGS = 10


def read_text(path: Path, what: str, warn: Callable[[str], None] = lambda _: None) -> str:
    """A small file of the user's, however it was saved."""
    return text_in(read_bytes(path, what), f"{what} {path}", warn)


def read_bytes(path: Path, what: str) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_SETTINGS_BYTES + 1)
    except OSError as error:
        cure = "Check its name." if isinstance(error, FileNotFoundError) else "Mend or move it."
        raise UsageError(f"Cannot read {what} {path}: {error.strerror}. {cure}") from error
    if len(data) > MAX_SETTINGS_BYTES:
        raise UsageError(f"Cannot read {what} {path}: it is over {MAX_SETTINGS_BYTES:,} bytes.")
    return data


def text_in(data: bytes, source: str, warn: Callable[[str], None]) -> str:
    if (decoded := decode(data)).binary:
        raise UsageError(f"Cannot read {source}: it is not text. Save it as UTF-8.")
    if not decoded.encoding.startswith("utf"):
        warn(f"Read {source} as {decoded.encoding}. If it looks wrong, save it as UTF-8.")
    return decoded.text.replace("\r\n", "\n").replace("\r", "\n")


def dotenv_path() -> Path | None:
    path = Path(".env").absolute()
    # A folder of that name is someone's virtual environment.
    return path if path.exists() and not (path / "pyvenv.cfg").exists() else None


def settings_paths() -> dict[str, Path]:
    """Where the "user"'s file and the "folder"'s would be. Only the shell can move the first."""
    named, folders = os.environ.get("AUTOAGENT_SETTINGS"), Path(SETTINGS_FILE).absolute()
    users = Path(named).expanduser() if named else user_config_path("autoagent") / SETTINGS_FILE
    if named == os.devnull:
        return {"folder": folders}
    if os.path.realpath(users.parent) == str(folders.parent) and users.name == SETTINGS_FILE:
        return {"user": folders}
    return {"user": users.absolute(), "folder": folders}


def has_settings_files() -> bool:
    """Or had, at the last look. Without them, nothing that reads them need be imported."""
    store = trust_store()
    return any(os.path.lexists(path) or store.last_used(path) for path in settings_paths().values())


def load_environment(
    warn: Callable[[str], None] = lambda _: None, variables: Mapping[str, str] | None = None
) -> Environment:
    """The process's variables, or these, over those that `.env` in the current folder may set."""
    shell = Environment(os.environ if variables is None else variables)
    if (path := dotenv_path()) is None:
        return shell
    from autoagent.config.dotenv_file import parse_dotenv
    from autoagent.config.dotenv_rules import NAMES_SERVER, withheld

    store, run = trust_store(), run_that_wrote(path, home_of(shell))
    data = b""
    # Whatever a run left under this name must not stop the next command.
    with suppress(UsageError) if run else nullcontext():
        data = b"" if run and not path.is_file() else read_bytes(path, "the settings file")
    is_accepted = store.is_accepted(path, data)
    if run and not is_accepted:
        warn(f"Ignoring {path}: run {run} wrote it. To use it, read it over and save it again.")
        return shell
    file = parse_dotenv(text_in(data, f"the settings file {path}", warn), shell)
    for line, problem in file.warnings[:_MOST_WARNINGS]:
        warn(f"{path}, line {line}: {problem}")
    if is_accepted:
        return Environment(shell.shell, file.values, path)

    why = store.why_foreign(path, data)
    held = withheld(file, shell.shell, is_foreign=bool(why))
    if named := [f"{n} (it {said})" if said else n for n, said in held.items() if not shell.get(n)]:
        because = f", as {why}" if why else ""
        warn(f"Ignoring {listed(named, _MOST_WARNINGS)} in {path}{because}. {TRUST_CURE}")
    borrowed = frozenset(name for name, taken in file.borrowed.items() if taken)
    servers = tuple(name for name, said in held.items() if said == NAMES_SERVER)
    distrust = Distrust(why, frozenset(held), borrowed, servers)
    return Environment(shell.shell, file.values, path, distrust)


def trust_store() -> TrustStore:
    return TrustStore(home_of(Environment(os.environ)))


def home_of(environment: Environment) -> Home:
    named = environment.get("AUTOAGENT_HOME")
    home = Home(Path(named).expanduser().resolve() if named else user_data_path("autoagent"))
    environment.secrets.keep_in(home.root / "placeholders")
    return home
