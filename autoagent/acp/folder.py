"""A session's folder, whose settings count as if the user had started us there."""

import threading
from collections.abc import Mapping
from contextlib import chdir
from pathlib import Path
from typing import Any

from autoagent.config.sources import has_settings_files, home_of, load_environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import SETTINGS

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
                if flags is not None and has_settings_files():
                    self._read_files()
        except OSError as error:
            raise UsageError(f"Cannot work in {workspace}: {error.strerror}.") from error
        self.options["no_settings"] = True  # Those of the current folder are another's.

    def _read_files(self) -> None:
        from autoagent.config.settings_files import file_options

        given = {name: value for name, value in self.options.items() if value not in (None, (), [])}
        names = SETTINGS.keys() - {"goals"}
        found = file_options(given, self.environment, None, self.warnings.append, names)
        added = {name: [*found[name], *given[name]] for name in found.keys() & given.keys()}
        self.options = found | given | added
