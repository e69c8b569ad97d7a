import os
from pathlib import Path

import pytest

from tests.sandbox.sandboxes import METHODS, confined


@pytest.fixture(autouse=True)
def _identity(tmp_path, monkeypatch):
    (tmp_path / "gitconfig").write_text("[user]\nname = Zoë Q\nemail = zoe@example.com\n")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))


@pytest.fixture(params=METHODS)
def method(request, tmp_path_factory, monkeypatch):
    confined(tmp_path_factory.mktemp("probe"), request.param).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", request.param)
    return request.param


@pytest.fixture
def copies():
    """The copies that are on the disk now."""
    return lambda: sorted(
        Path(os.environ["AUTOAGENT_HOME"]).glob("workspaces/*/runs/*/copies/*/files")
    )
