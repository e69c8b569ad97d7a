"""A throwaway copy of the workspace, with a sandbox of its own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.core.text import size_text
from autoagent.sandbox.process import Checkpoint
from autoagent.workplace.place import Workplace
from autoagent.workspace.disk import CACHE_FOLDERS
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace

MAX_BYTES = 2_000_000_000
# The sandbox may read the real ones, which are large and often hold their own path.
_LINKED = frozenset({"node_modules", ".venv", "venv"})


@contextmanager
def copy_of(
    origin: Workplace, run_folder: Path, name: str, checkpoint: Checkpoint
) -> Iterator[Workplace]:
    """Raises `CommandError` if there can be none.

    It is removed however the block ends. Only a kill leaves it, and then the same name gives the
    same copy, so that a review goes on where it was.
    """
    environment, home = origin.services.get(Environment), origin.services.get(Home)
    copies = run_folder / "copies"
    folder = (copies / name).resolve()
    try:
        if not folder.exists():
            remove_copies(run_folder)
            try:
                copies.mkdir(0o700)
                _copy(origin.workspace, copies / "draft", environment.dotenv_path, checkpoint)
            except OSError as error:
                why = error.strerror
                raise CommandError(f"the workspace could not be copied: {why}") from error
            (copies / "draft").rename(folder)
        with closing(origin.sandbox.throwaway(folder)) as sandbox:
            settings = replace(origin.services.get(Settings), workspace=str(folder))
            given = (settings, environment, home, sandbox, origin.services.get(Instructions))
            with closing(Services(*given)) as services:
                yield Workplace(services)
    finally:
        remove_copies(run_folder)
        shutil.rmtree(home.of_workspace(folder), ignore_errors=True)


def remove_copies(run_folder: Path) -> None:
    # Code may have left folders that it closed.
    for top, folders, _ in os.walk(run_folder / "copies"):
        for path in (Path(top, name) for name in folders):
            with suppress(OSError):
                if not path.is_symlink():
                    path.chmod(0o700)
    shutil.rmtree(run_folder / "copies", ignore_errors=True)


def _copy(workspace: Workspace, target: Path, dotenv: Path | None, checkpoint: Checkpoint) -> None:
    hidden = {*workspace.secret_files.paths(), dotenv}
    room = MAX_BYTES
    for top, folders, files in os.walk(workspace.root):
        checkpoint()
        (inside := target / os.path.relpath(top, workspace.root)).mkdir(0o700, exist_ok=True)
        for name in [*folders, *files]:
            path = Path(top, name)
            if path.is_symlink():
                leads_to = path.readlink()
                if leads_to.is_relative_to(workspace.root):
                    leads_to = Path(os.path.relpath(leads_to, top))
                (inside / name).symlink_to(leads_to)
            elif name in _LINKED and name in folders:
                (inside / name).symlink_to(path)
            elif path.is_file() and path not in hidden and not _is_secret(workspace, path):
                if (room := room - path.stat().st_size) < 0:
                    raise CommandError(f"the workspace is over {size_text(MAX_BYTES)}")
                with suppress(PermissionError):
                    shutil.copy2(path, inside / name, follow_symlinks=False)
        folders[:] = [name for name in folders if name not in _LINKED | CACHE_FOLDERS]


def _is_secret(workspace: Workspace, path: Path) -> bool:
    return workspace.secret_files.is_users(path, path.stat())
