"""Sandboxes for tests. As a script, a stand-in for the agent's process: it runs one program."""

import json
import os
import subprocess
import sys
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.home import Home
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.sandbox.confinement import Sandbox

METHODS = ["bubblewrap", "landlock"]
NATIVE = "sandbox-exec" if sys.platform == "darwin" else "landlock"
"""The method that needs nothing installed."""


def services_in(top, method, shell=(), dotenv=None, state="state", **settings):
    (top / "workspace").mkdir(exist_ok=True)
    shell = {"PATH": os.defpath, "HOME": str(top / "home"), **dict(shell)}
    return Services(
        Settings(workspace=str(top / "workspace"), no_sandbox=method is None, **settings),
        Environment({**shell, "AUTOAGENT_SANDBOX": method or ""}, dotenv_path=dotenv),
        Home(top / state),
    )


def confined(top, method, **options):
    """Services whose sandbox works by `method`; skips the test where it cannot."""
    import pytest

    if method in METHODS and sys.platform != "linux":
        pytest.skip(f"{method} needs Linux")
    services = services_in(top, method, **options)
    if (sandbox := services.get(Sandbox)).method != method:
        pytest.skip(sandbox.why_unconfined)
    return services


def shell(sandbox, command_line, seconds=30, **options):
    return sandbox.run(sandbox.shell(command_line), seconds, lambda: None, **options)


def running(mark):
    """How many processes have `mark` in their command line."""
    if sys.platform != "linux":
        lines = subprocess.check_output(["/bin/ps", "-Aww", "-o", "args="]).splitlines()
        return sum(mark.encode() in line for line in lines)
    count = 0
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        try:
            count += mark.encode() in file.read_bytes()
        except OSError:
            continue
    return count


if __name__ == "__main__":
    orders = json.load(sys.stdin)
    top = Path(orders["top"])
    if orders.get("abi"):
        import landlockpy

        landlockpy.abi_version = lambda: orders["abi"]
    dotenv = top / "tools" / "project" / ".env"
    sandbox = services_in(top, orders["method"], dotenv=dotenv, **orders["options"]).get(Sandbox)
    if sandbox.method != orders["method"]:
        print(json.dumps({"skip": sandbox.why_unconfined}))
    else:
        argv = [str(sandbox.python), *orders["argv"], str(os.getpid())]
        print(json.dumps(vars(sandbox.run(argv, 60, lambda: None))))
