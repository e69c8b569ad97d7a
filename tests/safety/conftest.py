import os
from pathlib import Path

import pytest

from autoagent.core.home import Home
from autoagent.journal.runs import run_folders
from tests.safety.forks import Forks
from tests.safety.guarded import method  # noqa: F401 (a fixture)


@pytest.fixture(scope="session")
def _forks():
    forks = Forks()
    yield forks
    forks.close()


@pytest.fixture
def forks(_forks):
    yield _forks
    _forks.end()


@pytest.fixture
def home():
    return Path(os.environ["AUTOAGENT_HOME"])


@pytest.fixture
def runs(home):
    """`runs()` gives the folders of all runs so far, oldest first."""
    return lambda: run_folders(Home(home))
