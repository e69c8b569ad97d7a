import pytest

from autoagent.documents import bounds
from autoagent.documents.limits import explained


@pytest.fixture
def in_process(monkeypatch):
    """Readers run here, for a test that lowers a limit: a worker would not see the change."""

    def ask(name, job):
        with explained(name):
            return job()

    monkeypatch.setattr(bounds, "_ask", ask)
