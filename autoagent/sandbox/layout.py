"""Where things are for one sandbox's code: its folders, its view of the files, its variables."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from autoagent.core.decoding import to_system
from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.sandbox import access, fonts, home, interpreter, tools
from autoagent.sandbox.git_settings import GitSettings
from autoagent.sandbox.grants import Grants
from autoagent.sandbox.scratch import Scratch
from autoagent.sandbox.view import Access, View
from autoagent.workspace.paths import Workspace
from autoagent.workspace.secret_files import is_secret_name

_USER_PROGRAMS = (".local/bin", ".cache/cargo/bin")
_AFTER_KILL = (
    "import sys; sys.path.insert(0, sys.argv[1]); "
    "from autoagent.workplace.after_kill import main; main(*sys.argv[2:])"
)


@dataclass(frozen=True)
class Throwaway:
    folder: Path
    reads: Sequence[Path]


class Layout:
    def __init__(
        self,
        workspace: Workspace,
        grants: Grants,
        environment: Environment,
        state: Home,
        python: Path,
        throwaway: Throwaway | None,
    ) -> None:
        self._workspace, self._grants, self._environment = workspace, grants, environment
        self._state, self._python, self._throwaway = state, python, throwaway
        self._relocation = None if throwaway else state.relocation
        self._root = throwaway.folder if throwaway else workspace.root
        places = map(str, (Path(__file__).parents[2], state.root.absolute(), self._root))
        after_kill = [sys.executable, "-I", "-Xutf8", "-c", _AFTER_KILL, *places]
        # The user's git does not work in a copy, which is looked over before it is merged.
        self.scratch = scratch = Scratch(() if throwaway or self._relocation else after_kill)
        self.home, self._pnpm_store = (
            (scratch.folder(name) if throwaway else state.of_workspace(self._root, name)).resolve()
            for name in ("home", "pnpm-store")
        )
        self._tools, self.wrappers = scratch.folder("tools"), scratch.folder("tools", "bin")
        self.temporary = scratch.folder("0", "tmp")
        self._privates = count()
        self._is_furnished: bool | None = None
        self.names = {str(self.temporary): "$TMPDIR", str(self.home): "$HOME"}
        tools.write_wrappers(self.wrappers, python, network=grants.network)
        settings, self._font_cache = fonts.chart_settings()
        (self._tools / "matplotlibrc").write_text(settings, encoding="utf-8")
        self.read_only: list[Path] = []
        """Further paths, where there is no guard to ask."""
        self.renew_view()

    def renew_view(self) -> None:
        """Call only while no code runs."""
        self.view = view = (
            self._throwaway_view(self._throwaway) if self._throwaway else self._run_view()
        )
        view.set(Access.NONE, [self._state.folder()])
        view.set(Access.READ, [self._python.parents[1], self._tools])
        view.set(
            Access.WRITE, [self.home, self._pnpm_store, self.temporary, self.scratch.folder("git")]
        )
        self._variables: dict[tuple[bool, Path | None], dict[str, str]] = {}
        self._stamps = access.guard_stamps(view, self._root)
        folders = [Path(folder) for folder in tools.users_path(self._environment.shell)]
        folders = list(map(self._relocation.inside, folders)) if self._relocation else folders
        self._users_path = [str(self.shown(folder)) for folder in folders]
        self._readable_path = [str(self.shown(f)) for f in folders if view.can_read(f)]
        self.renew_git_settings()

    def renew_git_settings(self) -> None:
        self.secret_files = self._workspace.secret_files.paths()
        hidden = {*self.view.paths(Access.NONE), *self.secret_files}
        repository, user_home = self._workspace.repository, self._grants.user_home
        self._git_stamp, mirror = self._stamp_of_git_config(), self.scratch.folder("git")
        root, moved = self._workspace.root, self._relocation
        settings = GitSettings(self._tools, root, repository, user_home, tools.bash(), moved)
        top = repository.top if repository else root
        # Git cannot add a hidden file, and would fail over it.
        names = (str(path.relative_to(top)) for path in sorted(hidden) if top in path.parents)
        settings.write((f"/{tools.ignore_literal(name)}" for name in names), mirror)

    def _stamp_of_git_config(self) -> object:
        repository = self._workspace.repository
        return repository and access.stamp(repository.common_dir / "config", edits=True)

    def _run_view(self) -> View:
        dotenv, copies = self._environment.dotenv_path, self.scratch.folder("tracked")
        view = access.workspace_view(self._workspace, self._grants, dotenv, copies)
        view.set(Access.READ, [p for p in self.read_only if view.access(p) is Access.WRITE])
        if self._relocation:
            access.close_original(view, self._relocation)
        return view

    @property
    def users_folders(self) -> list[Path]:
        """Those in the view that are neither the system's nor the sandbox's own."""
        grants, repository = self._grants, self._workspace.repository
        folders = [self._root, self._workspace.root, *grants.writes, *grants.reads]
        folders += [*self._workspace.skill_folders, *([repository.top] if repository else [])]
        return [folder.resolve() for folder in folders]

    def _throwaway_view(self, throwaway: Throwaway) -> View:
        view = access.system_view(self._grants.user_home)
        view.set(Access.READ, throwaway.reads)
        view.set(Access.WRITE, [throwaway.folder])
        return view

    def shown(self, path: Path) -> Path:
        """A path of the workspace, as code sees it."""
        return self._relocation.shown(path) if self._relocation else path

    def replaced_guards(self) -> list[Path]:
        return access.replaced(self._stamps)

    def needs_new_rules(self, path: Path) -> bool:
        """Whether the guard alone would do less for a guarded file that is new or was replaced."""
        access = self.view.access(path)
        is_tracked = is_secret_name(path.name) and access is Access.READ
        is_links_target = not is_secret_name(path.name) and access is Access.WRITE
        is_outside = not path.is_relative_to(self._root)
        return is_tracked or is_links_target or is_outside or path in self.view.stand_ins

    def new_private(self) -> Path:
        """A /tmp is never mounted twice: code could have left links where mounts are made."""
        number = str(next(self._privates))
        self.scratch.folder(number, "shm")
        return self.scratch.folder(number, "tmp").parent

    def furnish_home(self, *, can_mount: bool) -> None:
        grants, store = self._grants, self._pnpm_store
        users_store = home.pnpm_store(self._environment.shell, grants.user_home)
        if can_mount and self.view.access(users_store) is Access.NONE:
            self.view.moved[users_store], store = self._pnpm_store, users_store
        if self._is_furnished is can_mount:
            return
        self._is_furnished = can_mount
        home.show_allowed(self.home, grants.user_home, [*grants.reads, *grants.writes])
        files = grants.registries.files if grants.registries else {}
        home.write_settings(self.home, files | home.pnpm_settings(store))

    def _project_environment(self) -> Path | None:
        own = interpreter.project_environment(self._root)
        return own and self.shown(own)

    def search_path(self, *, confined: bool) -> str:
        project = self._project_environment()
        folders = [*([project / "bin"] if project else []), self.wrappers, self._python.parent]
        folders += [Path(sys.executable).parent, *(self.home / name for name in _USER_PROGRAMS)]
        users = self._readable_path if confined else self._users_path
        return ":".join(dict.fromkeys([*map(str, folders), *users]))

    def variables(self, *, confined: bool) -> dict[str, str]:
        if self._git_stamp != self._stamp_of_git_config():
            self.renew_git_settings()  # Our copy of a filter would beat the user's newer one.
        if (key := (confined, self._project_environment())) not in self._variables:
            self._variables[key] = self._make_variables(*key)
        return self._variables[key]

    def _make_variables(self, confined: bool, project: Path | None) -> dict[str, str]:
        shell, granted = self._environment.shell, self._grants.variables
        return {
            **{name: shell[name] for name in tools.GIT_IDENTITY_VARIABLES if name in shell},
            **{n: v if shell.get(n) == v else to_system(v) for n, v in granted.items()},
            **tools.FIXED_VARIABLES,
            **(tools.macos_variables(self.temporary) if sys.platform == "darwin" else {}),
            **({"VIRTUAL_ENV": str(project)} if project else {}),
            "PATH": self.search_path(confined=confined),
            "HOME": str(self.home),
            "TMPDIR": str(self.temporary),
            **tools.git_variables(self._tools, granted),
            "MATPLOTLIBRC": str(self._tools / "matplotlibrc"),
            "MPLCONFIGDIR": str(self.home / ".cache" / self._font_cache),
            # Not ~/.cargo, which is read-only where it is the user's, and holds their toolchain.
            "CARGO_HOME": str(self.home / ".cache" / "cargo"),
            "NPM_CONFIG_PREFIX": str(self.home / ".local"),
        }
