"""A run's sandbox: chooses a method of confinement by trying it, and starts programs under it."""

import os
import shutil
import socket
import sys
import tempfile
import threading
import weakref
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from autoagent.core.decoding import to_system
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.home import Home
from autoagent.core.records import FileChange
from autoagent.core.relocation import Relocation
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.text import one_line
from autoagent.sandbox import (
    access,
    bubblewrap,
    interpreter,
    landlock,
    only_reading,
    seatbelt,
    tools,
)
from autoagent.sandbox.git_mirror import GitMirror
from autoagent.sandbox.grants import Grants
from autoagent.sandbox.guard import Guard
from autoagent.sandbox.launch import CannotConfineError, Launch, Plan
from autoagent.sandbox.layout import Layout, Throwaway
from autoagent.sandbox.network import Network
from autoagent.sandbox.process import Checkpoint, Process, Program, Result, Timer
from autoagent.sandbox.server import Server
from autoagent.sandbox.space import Space, open_space, view_for
from autoagent.sandbox.view import Access
from autoagent.web.addresses import AddressRule
from autoagent.workspace.git_files import is_vetted
from autoagent.workspace.paths import Workspace

_METHODS: dict[str, Callable[[Plan], Launch]] = (
    {"sandbox-exec": seatbelt.launch}
    if sys.platform == "darwin"
    else {"bubblewrap": bubblewrap.launch, "landlock": landlock.launch}
)
# Each with whether it has the guard, which needs Linux 5.19 and a kernel that lets us supervise.
_ORDER = (("bubblewrap", True), ("landlock", True), ("bubblewrap", False), ("sandbox-exec", False))
_MOST_REFUSALS = 3
# It runs before any approval, so it starts nothing that the workspace or code could supply.
_PROBE = """
if true 2>/dev/null <"$0"; then echo it hides nothing; exit 1; fi
"$1" -I -B -c 'import os, sys; open(sys.argv[1], "w"); os.remove(sys.argv[1])' "$TMPDIR/probe" ||
    exit
[ -z "$2" ] || said=$(cd / && "$2" --version 2>&1) || echo "git fails: $said"
"""
_PROBE_SECONDS = 20
_GIT_SECONDS = 120


class Sandbox(Service):
    def __init__(
        self, settings: Settings, environment: Environment, home: Home, workspace: Workspace
    ) -> None:
        self._settings, self._environment, self._home = settings, environment, home
        self._workspace = workspace
        self.root = workspace.root.resolve()
        self.grants = Grants(settings, environment)
        self.user_home = self.grants.user_home
        self.network = Network(
            self.grants.domains, AddressRule(replace(settings, allow_hosts=()), environment)
        )
        self._throwaway: Throwaway | None = None
        self._lock = threading.RLock()
        self._choice: tuple[str | None, str | None] | None = None
        self._spaces: dict[bool, Space] = {}
        """By whether the workspace is read-only in it."""
        self._processes: weakref.WeakSet[Process] = weakref.WeakSet()
        self._had_background = False
        self._notes: list[str] = []
        self._refusals: dict[str, None] = {}
        self._has_guard = False
        self.git_problem: str | None = None
        """What the user's git said, if it failed in the sandbox's trial."""
        self.large_files: list[Path] = []
        """The user's files that the snapshots do not hold."""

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
        """The Python that cells run on, and that `install_package` adds to."""
        folder = self._home.of_workspace(self._workspace.root, "python")
        return interpreter.environment_in(folder) / "bin" / "python"

    def can_read(self, path: Path) -> bool:
        if self.relocation and self.relocation.at_own_path:
            path = self.relocation.inside(path)
        return self.method is None or self._layout.view.can_read(path)

    @property
    def has_guard(self) -> bool:
        """Whether code's calls on files are decided one by one, and not only by fixed rules."""
        return bool(self.method and self._has_guard)

    @property
    def has_proven_guard(self) -> bool:
        """Unlike `has_guard`, this tries no sandbox that the run has not needed."""
        return bool(self._choice) and self.has_guard

    @property
    def sees_all_code(self) -> bool:
        """None has run, or it ran under the guard."""
        return not self._choice or self.has_guard

    @property
    def space(self) -> Space | None:
        """The one in which the agent's own programs run, once one has."""
        return self._spaces.get(False)

    def is_read_only(self, path: Path) -> bool:
        return self.has_run_code and self._layout.view.access(path) is Access.READ

    def keeps_from_code(self, path: Path) -> bool:
        """Whether a change to this file of git's cannot have been code's."""
        files = self._workspace.git_files
        if is_vetted(self.root, path) and self.has_guard and files.is_in_users(path):
            return True
        return self._layout.view.access(path) is not Access.WRITE

    @property
    def has_run_code(self) -> bool:
        return "_layout" in vars(self)

    def search_path(self, *, confined: bool) -> str:
        return self._layout.search_path(confined=confined)

    def shell(self, command_line: str) -> list[str]:
        return [tools.bash(), "-c", to_system(command_line)]

    def run(
        self,
        argv: Sequence[str],
        seconds: float,
        checkpoint: Checkpoint,
        *,
        read_only: bool = False,
        also_writes: Sequence[Path] = (),
    ) -> Result:
        """Run a program in the workspace, to its end or its limits. Nothing of it runs on."""
        timer = Timer(seconds, checkpoint)
        if not also_writes:
            self.sync_git()
            return self.start(argv, read_only=read_only).finish(timer)
        method = self.method
        with self._lock, _explained():
            space = self._open(method, read_only, also_writes)
        with closing(space.server):
            return self._start(method, space, argv).finish(timer)

    def run_reading(self, argv: Sequence[str], timer: Timer, *, read_only: bool) -> Result:
        """Raises `NeedsMoreError` unless the program is held to reading, and wants no more."""
        if not self.has_guard:
            raise only_reading.NeedsMoreError
        with self._lock:
            space = self._space(self.method, read_only)
            process = self._start(self.method, space, argv, only_reads=True)
        result = process.finish(timer)
        if process.needed_more:
            raise only_reading.NeedsMoreError
        return result

    def run_outside(
        self, argv: Sequence[str], variables: Mapping[str, str], seconds: float, check: Checkpoint
    ) -> Result:
        """Run a trusted program with no confinement, but within the limits."""
        scratch = self._layout.scratch
        with _explained(), closing(Server(Launch(), scratch.lifeline)) as server:
            folder = scratch.folder("outside")
            program = Program(argv, folder, {**variables, "TMPDIR": str(folder)})
            return Process(server, program).finish(Timer(seconds, check))

    def start(
        self,
        argv: Sequence[str],
        *,
        read_only: bool = False,
        channel: socket.socket | None = None,
        terminal: bool = False,
        lingers: bool = False,
    ) -> Process:
        """The keywords are those of `Program`. The caller closes the process."""
        method = self.method
        with self._lock:
            return self._start(
                method, self._space(method, read_only), argv, channel, terminal, lingers
            )

    def throwaway(self, folder: Path, reads: Sequence[Path] = ()) -> "Sandbox":
        """A sandbox that works in `folder`, with its own processes, /tmp and home. Close it.

        It has no network, none of the user's grants, and no sight of the workspace.
        """
        settings = replace(self._settings, leave_running=False, allow_network=False, env=())
        settings = replace(settings, allow_domains=(), allow_read=(), allow_write=())
        other = Sandbox(settings, self._environment, self._home, self._workspace)
        other.root = folder.resolve()
        other._throwaway = Throwaway(other.root, reads)
        other.confine_like(self)
        return other

    def confine_like(self, other: "Sandbox") -> None:
        """Use the method that another sandbox has found to work, with no new trial."""
        self._choice, self._has_guard = other._chosen(), other._has_guard

    @property
    def relocation(self) -> Relocation | None:
        return self._home.relocation

    def shown(self, path: Path) -> Path:
        """A path of the workspace, as code sees it."""
        return self.relocation.shown(path) if self.relocation else path

    def sync_git(self) -> str | None:
        """Carry changes to and from a repository that lies outside. Returns what went wrong."""
        if problem := self._mirror.sync() if self._mirror else None:
            self._notes.append(problem)
        return problem

    def has_lost_git_work(self) -> bool:
        """Whether the repository has just refused what code did, such as a commit."""
        before = self._mirror.refusals if self._mirror else 0
        self.sync_git()
        return bool(self._mirror and self._mirror.refusals > before)

    def take_git_changes(self) -> list[FileChange]:
        mirror: GitMirror | None = vars(self).get("_mirror")
        if mirror:
            self.sync_git()
        return mirror.take_changes() if mirror else []

    def take_git_log(self) -> bytes:
        mirror: GitMirror | None = vars(self).get("_mirror")
        return mirror.take_log() if mirror else b""

    def take_notes(self) -> list[str]:
        """What the model should know of the sandbox's own doings since the last call."""
        notes, self._notes = self._notes, []
        refusals, self._refusals = self._refusals, {}
        return [*dict.fromkeys(notes), *refusals, *self.network.take_problems()]

    def _note_refusal(self, text: str) -> None:
        if len(self._refusals) < _MOST_REFUSALS:
            self._refusals[text] = None

    @property
    def is_idle(self) -> bool:
        with self._lock:
            return all(process.has_ended() for process in self._processes)

    @property
    def has_background(self) -> bool:
        """Whether anything was running between commands, when that was last asked."""
        return self._had_background

    def had_background(self) -> bool:
        """Whether anything has run between commands, since this was last asked."""
        with self._lock:
            before = self._had_background
            self._had_background = any(process.works_unseen for process in self._processes)
            return before or self._had_background

    def end_processes(self) -> None:
        """End every process and kernel. The next program starts in a new confinement."""
        self._end(spare_outliving=False)
        self._had_background = False

    def end_background(self) -> None:
        """End what works between commands, unless it is to outlive the run."""
        with self._lock:
            for process in list(self._processes):
                if process.works_unseen and not process.program.outlives:
                    process.stop()

    def close(self) -> None:
        with self._lock:
            self._end(spare_outliving=True)
            if layout := vars(self).pop("_layout", None):
                layout.scratch.close(wait=not self._settings.leave_running)

    def _end(self, *, spare_outliving: bool) -> None:
        with self._lock:
            for process in list(self._processes):
                if not (spare_outliving and process.program.outlives):
                    process.stop()
            while self._spaces:
                self._spaces.popitem()[1].server.close()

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
        causes = {}
        for method, self._has_guard in _ORDER:
            if method not in ([forced] if forced else _METHODS):
                continue
            if not (cause := self._probe(method)):
                return method, None
            self.end_processes()
            causes[method] = f"{method} does not work here: {cause.rstrip('.')}."
        cure = bubblewrap.cure() if sys.platform == "linux" else ""
        return None, " ".join([*causes.values(), cure]).strip()

    def _probe(self, method: str) -> str | None:
        """Why the method fails to run the shell and Python, and hide a file, if it does."""
        try:
            with tempfile.NamedTemporaryFile(dir=self._home.folder()) as canary:
                argv = ["/bin/sh", "-c", _PROBE, canary.name, str(self.python), self.git or ""]
                process = self._start(method, self._space(method, False), argv)
                result = process.finish(Timer(_PROBE_SECONDS, lambda: None))
        except (CommandError, OSError) as error:
            return str(error.__cause__ or error)
        if result.failure:
            return one_line(result.output, 200) or f"a trial {result.failure}"
        self.git_problem = one_line(result.output.partition("git fails: ")[2], 200) or None
        return None

    @property
    def git(self) -> str | None:
        """The user's git, from a folder that code can read but not write."""
        view, folders = self._layout.view, tools.users_path(self._environment.shell)
        usable = (f for f in folders if view.access(Path(os.path.realpath(f))) is Access.READ)
        return shutil.which("git", path=":".join(usable))

    @cached_property
    def _layout(self) -> Layout:
        with _explained():
            return Layout(
                self._workspace,
                self.grants,
                self._environment,
                self._home,
                self.python,
                self._throwaway,
            )

    @cached_property
    def _mirror(self) -> GitMirror | None:
        repository = self._workspace.repository
        if self._throwaway or not (repository and repository.lies_outside and self.method):
            return None
        layout = self._layout
        usable = ":".join(
            f for f in tools.users_path(self._environment.shell) if self.can_read(Path(f))
        )
        if not (program := shutil.which("git", path=usable)):
            return None

        def run(script: str) -> Result:
            return self.start(["/bin/sh", "-c", script]).finish(Timer(_GIT_SECONDS, lambda: None))

        mirror = GitMirror(repository, layout.scratch.folder("git"), program, run, self.shown)
        mirror.write_wrapper(layout.wrappers)
        return mirror

    def _space(self, method: str | None, read_only: bool) -> Space:
        with _explained():
            if method and (outdated := self._outdated_rules(method)):
                if not self.is_idle:
                    self._notes.append(
                        f"{outdated[0].name} was changed from outside, so the sandbox restarted: "
                        "processes have ended, and /tmp is empty."
                    )
                self.end_processes()
                self._layout.renew_view()
            elif self._layout.secret_files != self._workspace.secret_files.paths():
                self._layout.renew_git_settings()
            space = self._spaces.get(read_only)
            if not (space and space.server.is_alive):
                if space:
                    space.server.close()
                self._spaces[read_only] = self._open(method, read_only)
            return self._spaces[read_only]

    def _outdated_rules(self, method: str) -> list[Path]:
        """The paths for which the confinement must start again."""
        layout = self._layout
        outdated = layout.replaced_guards() if method == "bubblewrap" else []
        outdated += set(self._workspace.secret_files.paths()) - set(layout.secret_files)
        if self._has_guard:
            return [path for path in outdated if layout.needs_new_rules(path)]
        if not self._throwaway:
            old = layout.read_only
            layout.read_only = access.unguarded_files(
                self._workspace, self.large_files, self._hard_links
            )
            layout.read_only += self._inner_git_settings
            outdated += set(layout.read_only) - set(old)
        return outdated

    @cached_property
    def _inner_git_settings(self) -> list[Path]:
        return [p for p in self._workspace.git_files.inner_settings() if p.resolve() == p]

    @cached_property
    def _hard_links(self) -> list[Path]:
        return access.hard_links(self.root)

    def _open(self, method: str | None, read_only: bool, also_writes: Sequence[Path] = ()) -> Space:
        layout = self._layout
        layout.furnish_home(can_mount=method == "bubblewrap")
        if method is None:
            return Space(Server(Launch(), layout.scratch.lifeline), {})
        closed = [self.root, *self.grants.writes, layout.scratch.root / "git"] if read_only else []
        is_offline = bool(self._throwaway)
        view = view_for(layout, closed, also_writes)
        guard = Guard(view, self._workspace, layout.users_folders, self._note_refusal)
        plan = Plan(
            view=view,
            guard=guard if self._has_guard else None,
            private=layout.new_private(),
            network=self.grants.network,
            temporary=layout.temporary,
            listeners=layout.scratch.folder("listeners"),
            unix_sockets=is_offline,  # It sees no folder in which another program listens.
        )
        network = None if plan.network or is_offline else self.network
        return open_space(
            _METHODS[method],
            plan,
            layout.scratch.lifeline,
            network,
            has_own_loopback=method == "bubblewrap",
        )

    def _start(
        self,
        method: str | None,
        space: Space,
        argv: Sequence[str],
        channel: socket.socket | None = None,
        terminal: bool = False,
        lingers: bool = False,
        only_reads: bool = False,
    ) -> Process:
        layout = self._layout
        variables = layout.variables(confined=method is not None) | dict(space.variables)
        variables |= self.grants.chosen_variables | (only_reading.VARIABLES if only_reads else {})
        outlives = lingers and self._settings.leave_running and method is None
        program = Program(
            argv,
            self.shown(self.root),
            variables,
            layout.names,
            channel,
            terminal,
            lingers,
            outlives,
            only_reading.first_filter() if only_reads else b"",
        )
        with self._lock, _explained():
            self._processes.add(process := Process(space.server, program))
            self._had_background |= terminal
        return process


@contextmanager
def _explained() -> Iterator[None]:
    try:
        yield
    except (CannotConfineError, OSError) as error:
        raise CommandError(f"The sandbox could not start: {error}") from error
