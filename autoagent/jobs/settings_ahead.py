"""A job's settings for those who start its runs later: a schedule, or a batch."""

from collections.abc import Collection

from autoagent.config.acceptance import job_files
from autoagent.config.option_tables import with_lower
from autoagent.config.options import settings_for_start
from autoagent.config.settings_files import file_options
from autoagent.config.trust import AskTrust, require_trust
from autoagent.core.environment import Environment
from autoagent.core.settings import SETTINGS, Settings
from autoagent.jobs.files import Trusted, read_trusted
from autoagent.jobs.job import Job


def trusted_settings(
    job: Job, environment: Environment, ask: AskTrust | None, of_files: Collection[str] = SETTINGS
) -> tuple[Trusted, Settings]:
    """Raises `UsageError` now for what would fail each of its runs."""
    require_trust(job_files(job.folder, environment), ask)
    saved = read_trusted(job.folder, environment)
    own = with_lower({}, {"workspace": str(job.project / Settings.workspace), **saved.options})
    below = file_options(own, environment, ask, only=of_files) if of_files else {}
    return saved, settings_for_start(with_lower(own, below), environment)
