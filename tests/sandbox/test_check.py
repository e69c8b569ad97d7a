import os
import re

import pytest

from autoagent.core.errors import UsageError
from autoagent.sandbox.check import OUTPUT_CHARACTERS, Check
from tests.sandbox.sandboxes import METHODS, confined, services_in


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def check_in(top, method, line, **options):
    shell = {"PATH": f"{top}/home/kit/bin:{os.defpath}"}
    return confined(top, method, shell=shell, check=line, continuous=True, **options).get(Check)


@pytest.mark.parametrize("method", METHODS)
def test_the_check_runs_confined_and_its_output_is_bounded(tmp_path, method):
    (tmp_path / "outside").write_text("private")
    check = check_in(tmp_path, method, "test -f done || { seq 9999; cat ../outside; }")
    passed, output = check.run(lambda: None)
    assert not passed
    assert output.endswith("The check exited with code 1.")
    assert "private" not in output
    assert len(output) < OUTPUT_CHARACTERS + 100
    (tmp_path / "workspace" / "done").touch()
    assert check.run(lambda: None) == (True, "")


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("line", ["test -f x || A=1 verify", "~/kit/bin/verify", "./wrapper.sh"])
def test_a_hidden_toolchain_is_reported_with_the_flag_that_mends_it(tmp_path, method, line):
    script(tmp_path / "home/kit/bin/verify", "cat ~/kit/data")
    (tmp_path / "home/kit/data").write_text("fine")
    script(tmp_path / "workspace/wrapper.sh", "verify")
    with pytest.raises(UsageError, match=re.escape(f"Add --allow-read {tmp_path}/home/kit.")):
        check_in(tmp_path, method, line).preflight()
    mended = check_in(tmp_path, method, line, allow_read=[f"{tmp_path}/home/kit"])
    assert mended.run(lambda: None) == (True, "fine")


@pytest.mark.parametrize(
    "line", ["touch made; false", "./not_yet.sh >/dev/null", "cd app && python not_yet.py"]
)
def test_a_check_that_only_fails_may_start_and_changes_nothing(tmp_path, line):
    check_in(tmp_path, "landlock", line).preflight()
    assert os.listdir(tmp_path / "workspace") == []


@pytest.mark.parametrize(
    ("line", "error"),
    [
        ("no-such-tool test", 'no program "no-such-tool"'),
        ("echo 'a", "not a valid shell command"),
        ("true >/tmp/log", "cannot write /tmp/log"),
    ],
)
def test_a_check_that_could_never_run_is_refused(tmp_path, line, error):
    with pytest.raises(UsageError, match=error):
        check_in(tmp_path, "landlock", line).preflight()


@pytest.mark.parametrize(
    ("line", "named"),
    [
        ("python ./check.py&&echo ok", ["check.py"]),
        ("pytest -q tests/", ["tests/test_a.py", "tests/deep/test_b.py"]),
        ("pytest tests/test_a.py::test_one", ["tests/test_a.py"]),
        ("pytest tests/test_*.py", ["tests/test_a.py"]),
        ("pytest **/test_b.py", ["tests/deep/test_b.py"]),
        ("cd tests && python test_a.py", ["tests/test_a.py"]),
        ("python -m unittest tests.test_a", ["tests/test_a.py"]),
        ("diff --from-file=check.py 'my notes.txt'", ["check.py", "my notes.txt"]),
        ("python -c \"exec(open('check.py').read())\"", ["check.py"]),
        ("pytest .", []),
    ],
)
def test_the_files_that_a_check_names_are_found(tmp_path, line, named):
    paths = ["check.py", "main.py", "my notes.txt", "tests/test_a.py", "tests/deep/test_b.py"]
    assert services_in(tmp_path, None, check=line).get(Check).names(paths) == named
