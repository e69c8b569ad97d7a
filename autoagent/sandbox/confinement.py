"""Chooses a method of confinement by trying it, and starts programs under it."""

import os
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.home import Home
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.text import one_line
from autoagent.sandbox import bubblewrap, fonts, interpreter, landlock, seatbelt
from autoagent.sandbox.launch import CannotConfineError, Job, Launch
from autoagent.sandbox.process import Checkpoint, Process, Result, Timer
from autoagent.sandbox.view import Access, View, system_paths
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

_METHODS: dict[str, Callable[[Job], Launch]] = (
    {"sandbox-exec": seatbelt.launch}
    if sys.platform == "darwin"
    else {"bubblewrap": bubblewrap.launch, "landlock": landlock.launch}
)
_PROBE = 'if true 2>/dev/null <"$0"; then echo it hides nothing; exit 1; fi; true >"$TMPDIR/probe"'
_PROBE_SECONDS = 20
_FIXED_VARIABLES = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "GIT_CONFIG_NOSYSTEM": "1",
    "MPLBACKEND": "Agg",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    # One thread a core, each with its buffers, would use up the memory limit on a large machine.
    "OPENBLAS_NUM_THREADS": str(min(os.cpu_count() or 1, 8)),
}
_GIT_SETTINGS = "[user]\nname = autoagent\nemail = autoagent@localhost\n[safe]\ndirectory = *\n"
_PASSED_VARIABLES = ("TZ", "JAVA_HOME", "GOROOT", "LD_LIBRARY_PATH")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy")


class Sandbox(Service):
    def __init__(
        self, settings: Settings, environment: Environment, home: Home, workspace: Workspace
    ) -> None:
        self._settings, self._environment, self._home = settings, environment, home
        self._workspace = workspace
        self.root = workspace.root.resolve()
        self.user_home = Path(environment.shell.get("HOME") or os.path.expanduser("~"))
        self._allowed = [Path(os.path.abspath(os.path.expanduser(p))) for p in settings.allow_read]
        self._lock = threading.Lock()
        self._choice: tuple[str | None, str | None] | None = None

    @property
    def method(self) -> str | None:
        """The method in use: bubblewrap, landlock or sandbox-exec. `None` is unconfined."""
        return self._chosen()[0]

    @property
    def why_unconfined(self) -> str | None:
        """The cause and the cure, when `method` is `None`."""
        return self._chosen()[1]

    @cached_property
    def python(self) -> Path:
        folder = self._home.of_workspace(self.root, "python")
        return interpreter.environment_in(folder) / "bin" / "python"

    def can_read(self, path: Path) -> bool:
        return self.method is None or self._view.can_read(path)

    def shell(self, command_line: str) -> list[str]:
        return [shutil.which("bash", path=os.defpath) or "/bin/sh", "-c", command_line]

    def run(
        self,
        argv: Sequence[str],
        seconds: float,
        checkpoint: Checkpoint,
        *,
        read_only: bool = False,
        also_writes: Sequence[Path] = (),
    ) -> Result:
        """Run a program in the workspace, to its end or its limits."""
        process = self._start(self.method, argv, read_only, also_writes)
        return process.finish(Timer(seconds, checkpoint))

    def start(self, argv: Sequence[str], channel: socket.socket, *, read_only: bool) -> Process:
        """Start a program whose standard input is `channel`. The caller closes the process."""
        return self._start(self.method, argv, read_only, channel=channel)

    def _chosen(self) -> tuple[str | None, str | None]:
        with self._lock:
            self._choice = self._choice or self._choose()
            return self._choice

    def _choose(self) -> tuple[str | None, str | None]:
        if self._settings.no_sandbox:
            return None, "--no-sandbox was given. Leave it out to confine code."
        forced = self._environment.get("AUTOAGENT_SANDBOX")
        if forced and forced not in _METHODS:
            raise UsageError(
                f'AUTOAGENT_SANDBOX is "{forced}". Set it to {" or ".join(_METHODS)}, or unset it.'
            )
        causes = []
        for method in [forced] if forced else _METHODS:
            if not (cause := self._probe(method)):
                return method, None
            causes.append(f"{method} does not work here: {cause.rstrip('.')}.")
        if forced:
            causes.append("Unset AUTOAGENT_SANDBOX to try every method.")
        elif sys.platform == "linux":
            causes.append("Install the bubblewrap package, and let it make user namespaces.")
        return None, " ".join(causes)

    def _probe(self, method: str) -> str | None:
        """Why the method fails to run a program and hide a file from it, if it does."""
        try:
            with tempfile.NamedTemporaryFile(dir=self._home.folder()) as canary:
                process = self._start(method, ["/bin/sh", "-c", _PROBE, canary.name], False)
                result = process.finish(Timer(_PROBE_SECONDS, lambda: None))
        except (CommandError, OSError) as error:
            return str(error.__cause__ or error)
        return result.failure and (one_line(result.output, 200) or f"a trial {result.failure}")

    @cached_property
    def _view(self) -> View:
        """Fixed at the start, before code could turn any of these paths into a link."""
        view = View()
        view.set(Access.NONE, [self.user_home] if self.user_home != Path("/") else [])
        view.set(Access.READ, [*system_paths(), *interpreter.installation()])
        view.set(Access.READ, [p for p in self._allowed if not p.is_relative_to(self.root)])
        view.set(Access.READ, [self.python.parents[1]])
        view.set(Access.WRITE, [self.root])
        git = [self.root / ".git" / name for name in ("hooks", "config")]
        view.set(Access.READ, [path for path in git if path.resolve() == path])
        secrets = [p for top in self._allowed for p in top.glob(".env*") if is_secret_name(p.name)]
        secrets += filter(None, [self._environment.dotenv_path, *self._workspace.secret_files()])
        view.set(Access.NONE, [self._home.folder(), *filter(os.path.isfile, secrets)])
        return view

    def _start(
        self,
        method: str | None,
        argv: Sequence[str],
        read_only: bool,
        also_writes: Sequence[Path] = (),
        channel: socket.socket | None = None,
    ) -> Process:
        view = self._view.copy()
        view.rules = {path: access for path, access in view.rules.items() if os.path.exists(path)}
        if read_only:
            view.set(Access.READ, [self.root])
        store = self._home.of_workspace(self.root, "fonts")
        temporary = None
        try:
            temporary = Path(tempfile.mkdtemp(prefix="autoagent-")).resolve()
            self._prepare_temporary(temporary)
            fonts.lend(store, charts := temporary / "matplotlib")
            view.set(Access.WRITE, [temporary, *also_writes])
            job = Job(list(argv), self.root, temporary, view, self._settings.allow_network)
            variables = self._variables(temporary, confined=method is not None)
            launch = _METHODS[method](job) if method else Launch(job.argv)
            return Process(job, launch, variables, channel, lambda: fonts.keep(store, charts))
        except (CannotConfineError, OSError) as error:
            if temporary:
                shutil.rmtree(temporary, ignore_errors=True)
            raise CommandError(f"The sandbox could not start: {error}") from error

    def _prepare_temporary(self, temporary: Path) -> None:
        for name in ("tmp", "home", "shm"):
            (temporary / name).mkdir()
        # Toolchains look for themselves under ~, so what the user allowed there appears there.
        for path in self._allowed:
            if self.user_home in path.parents and not set(path.parents) & set(self._allowed):
                link = temporary / "home" / path.relative_to(self.user_home)
                if not link.is_symlink():
                    link.parent.mkdir(parents=True, exist_ok=True)
                    link.symlink_to(path)
        if not (git := temporary / "home" / ".gitconfig").is_symlink():
            git.write_text(_GIT_SETTINGS)

    def search_path(self, *, confined: bool) -> str:
        folders = [str(self.python.parent), os.path.dirname(sys.executable)]
        own = self._environment.shell.get("PATH", "")
        folders += f"{own}:/usr/local/bin:{os.defpath}".split(":")
        usable = [f for f in dict.fromkeys(folders) if os.path.isabs(f)]
        return ":".join(f for f in usable if not confined or self._view.can_read(Path(f)))

    def _variables(self, temporary: Path, *, confined: bool) -> dict[str, str]:
        names = list(_PASSED_VARIABLES)
        if self._settings.allow_network:
            names += [*_PROXY_VARIABLES, *map(str.upper, _PROXY_VARIABLES)]
        shell = self._environment.shell
        return {
            # A value with "@" is a proxy's address with a password in it.
            **{name: shell[name] for name in names if "@" not in shell.get(name, "@")},
            **_FIXED_VARIABLES,
            "PATH": self.search_path(confined=confined),
            "HOME": str(temporary / "home"),
            "TMPDIR": str(temporary / "tmp"),
            "MPLCONFIGDIR": str(temporary / "matplotlib"),
        }
