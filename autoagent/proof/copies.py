"""A throwaway copy of the workspace, with a sandbox of its own."""

import os
import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.text import size_text
from autoagent.engine.run import Run
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.scan import CACHE_FOLDERS
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import Workspace

MAX_BYTES = 2_000_000_000
# The sandbox may read the real ones, which are large and often hold their own path.
_LINKED = frozenset({"node_modules", ".venv", "venv"})


@contextmanager
def copy_of_workspace(run: Run, name: str) -> Iterator[Services]:
    """The services of a run that works in the copy. Raises `CommandError` if there can be none.

    A copy of the same name outlasts a kill, so that a review goes on where it was.
    """
    home, workspace = run.services.get(Home), run.services.get(Workspace)
    copies = run.recorder.journal.folder / "copies"
    folder = (copies / name).resolve()
    try:
        if not folder.exists():
            _remove(copies / "draft")
            try:
                copies.mkdir(0o700, exist_ok=True)
                _copy(workspace, copies / "draft", run)
            except OSError as error:
                raise CommandError(
                    f"the workspace could not be copied: {error.strerror}"
                ) from error
            (copies / "draft").rename(folder)
        with closing(run.services.get(Sandbox).throwaway(folder)) as sandbox:
            settings = replace(run.settings, workspace=str(folder))
            given = (settings, run.environment, home, sandbox, run.services.get(Instructions))
            with closing(Services(*given)) as services:
                yield services
    except (CommandError, AutoagentError):
        _remove(copies)
        raise
    _remove(copies)
    _remove(home.of_workspace(folder))


def _copy(workspace: Workspace, target: Path, run: Run) -> None:
    hidden = {*workspace.secret_files.paths(), run.environment.dotenv_path}
    room = MAX_BYTES
    for top, folders, files in os.walk(workspace.root):
        run.checkpoint()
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


def _remove(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)
