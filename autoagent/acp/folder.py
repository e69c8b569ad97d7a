"""A session's folder, whose settings count as if the user had started us there."""

import threading
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import UsageError

CURRENT_FOLDER = threading.Lock()
"""All threads share it. Hold this to read a flag's relative path."""


class Folder:
    def __init__(self, workspace: Path, flags: Mapping[str, Any] | None = None) -> None:
        self.warnings: list[str] = []
        self.options = {**(flags or {}), "workspace": workspace}
        try:
            with CURRENT_FOLDER, chdir(workspace):
                self.environment = load_environment(self.warnings.append)
                self.home = home_of(self.environment)
        except OSError as error:
            raise UsageError(f"Cannot work in {workspace}: {error.strerror}.") from error
