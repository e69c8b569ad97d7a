"""The saved job that a batch runs once for each row of parameters."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from autoagent.config.settings_files import file_options
from autoagent.config.trust import AskTrust
from autoagent.core.environment import Environment
from autoagent.jobs.job import find_job
from autoagent.jobs.parameters import filled, pairs
from autoagent.jobs.settings_ahead import trusted_settings


class SavedJob:
    def __init__(
        self,
        name: str,
        given: Iterable[str],
        environment: Environment,
        ask: AskTrust | None,
        *,
        no_settings: bool = False,
    ) -> None:
        self._job, self._given = find_job(name), pairs(given)
        saved, self._settings = trusted_settings(self._job, environment, ask, of_files=())
        self.options = saved.options
        if self._job.project == Path.cwd():  # Where the job names none, as `run --job` would.
            own = {**saved.options, "no_settings": no_settings or saved.options.get("no_settings")}
            in_files = file_options(own, environment, ask, only=["workspace"])
            self._settings = replace(self._settings, **in_files)
        self.name, self.parameters = self._job.name, self._job.parameters
        self.workspace = Path(self._settings.workspace)
        self.digest = hashlib.sha256(saved.files.content).hexdigest()

    def for_workers(self, options: Mapping[str, Any]) -> dict[str, Any]:
        # Without its own cap, a larger share of the batch's total would replace that.
        kept = {"max_cost": self._settings.max_cost, **options}
        # A row's folder or branch is its result, so no work may wait for `apply`.
        return kept | {"job": str(self._job.folder), "hold": False}

    def values(self, row: Mapping[str, str]) -> dict[str, str]:
        return self._job.values({**self._given, **row})

    def goal(self, values: Mapping[str, str]) -> str:
        return "\n".join(filled(goal, values) for goal in self._job.goals)

    def inputs(self, values: Mapping[str, str]) -> list[Path]:
        return [Path(filled(path, values)) for path in self._settings.files]
