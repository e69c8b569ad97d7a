"""Where state lives: outside every workspace, and readable by its owner alone."""

import hashlib
import os
from pathlib import Path

from autoagent.core.errors import UsageError
from autoagent.core.relocation import Relocation
from autoagent.core.services import Service
from autoagent.core.spelling import real_path


class Home(Service):
    def __init__(self, root: Path, relocation: Relocation | None = None) -> None:
        """With a `relocation`, a copy has the state of the folder that it stands for."""
        self.root, self.relocation = root, relocation

    def original(self, path: Path) -> Path:
        return self.relocation.outside(path) if self.relocation else path

    def folder(self, *parts: str) -> Path:
        """A private folder under the root, made if missing."""
        path = self.root
        try:
            path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for part in parts:
                path /= part
                path.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise UsageError(
                f"Cannot keep state in {path}: {error.strerror}. "
                "Set AUTOAGENT_HOME to a folder that you can write."
            ) from error
        return path

    def of_workspace(self, workspace: Path, *parts: str) -> Path:
        """A private folder for state that belongs to one workspace."""
        return self.folder("workspaces", self.key_of(self.original(workspace)), *parts)

    @staticmethod
    def key_of(workspace: Path) -> str:
        return hashlib.sha256(os.fsencode(real_path(workspace))).hexdigest()[:16]
