"""The saved job that a batch runs once for each row of parameters."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from autoagent.config.trust import AskTrust
from autoagent.core.environment import Environment
from autoagent.core.settings import SETTINGS
from autoagent.jobs.job import find_job
from autoagent.jobs.parameters import filled, pairs
from autoagent.jobs.settings_ahead import trusted_settings


class SavedJob:
    def __init__(
        self, name: str, given: Iterable[str], environment: Environment, ask: AskTrust | None
    ) -> None:
        self._job, self._given = find_job(name), pairs(given)
        saved, self._settings = trusted_settings(self._job, environment, ask, of_files=())
        self._own = saved.options
        self.name, self.parameters = self._job.name, self._job.parameters
        self.workspace = Path(self._settings.workspace)
        self.digest = hashlib.sha256(saved.files.content).hexdigest()

    def over_files(self, options: Mapping[str, Any], flags: Mapping[str, Any]) -> dict[str, Any]:
        """Workers take `options` as flags, so those from files must give way to the job's here."""
        kept = {
            name: value
            for name, value in options.items()
            if name not in self._own
            or flags.get(name) not in (None, (), [])
            or SETTINGS[name].on_resume == "add"
        }
        # Without its own cap, a larger share of the batch's total would replace that.
        return {"max_cost": self._settings.max_cost, **kept, "job": str(self._job.folder)}

    def values(self, row: Mapping[str, str]) -> dict[str, str]:
        return self._job.values({**self._given, **row})

    def goal(self, values: Mapping[str, str]) -> str:
        return "\n".join(filled(goal, values) for goal in self._job.goals)

    def inputs(self, values: Mapping[str, str]) -> list[Path]:
        return [Path(filled(path, values)) for path in self._settings.files]
