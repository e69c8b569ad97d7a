"""All that `autoagent trust` shows and accepts in the current folder."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from autoagent.config.acceptance import JOB_FILE, JOBS, dotenv_files, job_files
from autoagent.config.settings_files import read_files, remover_of
from autoagent.config.sources import dotenv_path, load_environment, settings_paths
from autoagent.config.trust import FileSet
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError


def paths_to_trust() -> list[Path]:
    paths = [settings_paths().get("folder"), dotenv_path(), *_jobs()]
    return [path for path in paths if path and os.path.lexists(path)]


def files_to_trust(warn: Callable[[str], None], refuse: Callable[[str], None]) -> Iterator[FileSet]:
    """One that a run has removed has no files. One that cannot be read does not stop the rest."""

    @contextmanager
    def each() -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            refuse(str(error))

    environment, paths = Environment(os.environ), settings_paths()
    with suppress(UsageError):
        environment = load_environment()
    yield from (FileSet(path, {}, ()) for path in paths.values() if remover_of(path, environment))
    with each():
        for file in read_files(environment, warn):
            if file.toml.path == paths.get("folder") or file.writer:
                yield file.files
    with each():
        if path := dotenv_path():
            yield dotenv_files(path, Environment(os.environ), warn)
    for job in _jobs():
        with each():
            yield job_files(job, environment)


def _jobs() -> list[Path]:
    return sorted(file.parent for file in JOBS.absolute().glob(f"*/{JOB_FILE}"))
