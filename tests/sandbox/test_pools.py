import sys
import tempfile

import pytest

from autoagent.sandbox import landlock
from autoagent.sandbox.advice import advice
from autoagent.sandbox.confinement import Sandbox
from tests.sandbox.sandboxes import METHODS, NATIVE, confined, shell
from tests.scripted import call, done

SCRIPT = """
import multiprocessing

def square(n):
    return n * n

if __name__ == "__main__":
    context = multiprocessing.get_context("forkserver")  # The default from Python 3.14 on.
    with context.Pool(1) as pool, context.Manager() as manager:
        print(manager.list(pool.map(square, [2, 3])))
"""
CELL = """
import multiprocessing
from concurrent.futures import ProcessPoolExecutor

def square(n):
    return n * n

with ProcessPoolExecutor(1) as pool:
    print(list(pool.map(square, [2, 3])))
"""


@pytest.mark.parametrize("method", METHODS if sys.platform == "linux" else [NATIVE])
def test_a_script_has_pools_and_managers(tmp_path, method, monkeypatch):
    (long := tmp_path / ("t" * 60)).mkdir()  # No socket's path would fit beneath it.
    monkeypatch.setattr(tempfile, "tempdir", str(long))
    sandbox = confined(tmp_path, method).get(Sandbox)
    if sys.platform == "linux" and not landlock.has_loopback():
        pytest.skip("This container keeps a supervisor from its program's sockets")
    (tmp_path / "workspace" / "squares.py").write_text(SCRIPT)
    assert shell(sandbox, "python squares.py").output == "[4, 9]\n"
    refused = "Error: listen EACCES: permission denied app.sock"
    assert "$TMPDIR" in advice(sandbox, sandbox._settings, refused, failed=True)[0]


def test_a_pool_runs_the_functions_that_a_cell_defines(play):
    assert "[4, 9]" in play(call("execute_python_code", code=CELL), done()).results[0]
