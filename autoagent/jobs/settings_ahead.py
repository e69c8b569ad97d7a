"""A job's settings for those who start its runs later: a schedule, or a batch."""

from autoagent.config.acceptance import job_files
from autoagent.config.option_tables import options_in, with_lower
from autoagent.config.options import settings_for_start
from autoagent.config.toml_file import TomlFile
from autoagent.config.trust import AskTrust, require_trust
from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.jobs.job import JOB_FILE, Job


def trusted_settings(job: Job, environment: Environment, ask: AskTrust | None) -> Settings:
    """Raises `UsageError` now for what would fail each of its runs."""
    require_trust(files := job_files(job.folder, environment), ask)
    file = TomlFile(job.folder / JOB_FILE, files.files[job.folder / JOB_FILE])
    options = options_in(file, environment, ("settings",), base=job.project)
    return settings_for_start(with_lower({}, options), environment)
