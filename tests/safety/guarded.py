"""Running a test under each way of confining code."""

import shutil
import subprocess

import pytest

from autoagent.sandbox import confinement
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call

# As on macOS, and on Linux before 5.19.
NO_GUARD = "bubblewrap with no guard"
with_guard = pytest.mark.parametrize("method", METHODS, indirect=True)
everywhere = pytest.mark.parametrize("method", [*METHODS, NO_GUARD], indirect=True)
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


@pytest.fixture
def method(request, monkeypatch, tmp_path_factory):
    name = request.param.split()[0]
    if request.param == NO_GUARD:
        monkeypatch.setattr(confinement, "_ORDER", [(name, False)])
    confined(tmp_path_factory.mktemp("probe"), name).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", name)
    return request.param


def sh(command_line, **options):
    return call("execute_shell", command_line=command_line, **options)


def user_does(folder, script):
    identity = "export GIT_{0}_NAME=User GIT_{0}_EMAIL=user@example.com; "
    script = identity.format("AUTHOR") + identity.format("COMMITTER") + script
    return subprocess.run(["sh", "-c", script], cwd=folder, capture_output=True, text=True)
