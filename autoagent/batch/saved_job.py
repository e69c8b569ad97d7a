"""The saved job that a batch runs once for each row of parameters."""

import hashlib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from autoagent.config.acceptance import job_files
from autoagent.config.trust import AskTrust
from autoagent.core.environment import Environment
from autoagent.jobs.job import find_job
from autoagent.jobs.parameters import filled, pairs
from autoagent.jobs.settings_ahead import trusted_settings


class SavedJob:
    def __init__(
        self, name: str, given: Iterable[str], environment: Environment, ask: AskTrust | None
    ) -> None:
        self._job, self._given = find_job(name), pairs(given)
        settings = trusted_settings(self._job, environment, ask)
        self.name, self.parameters = self._job.name, self._job.parameters
        self.workspace, self.inputs = Path(settings.workspace), list(map(Path, settings.files))
        self.digest = hashlib.sha256(job_files(self._job.folder, environment).content).hexdigest()
        self.options: dict[str, Any] = {"job": str(self._job.folder)}
        if settings.max_cost:  # Or a larger share of the batch's total would replace it.
            self.options["max_cost"] = settings.max_cost

    def values(self, row: Mapping[str, str]) -> dict[str, str]:
        return self._job.values({**self._given, **row})

    def goal(self, values: Mapping[str, str]) -> str:
        return "\n".join(filled(goal, values) for goal in self._job.goals)
