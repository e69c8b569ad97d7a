"""`scripts/install`: its choice of a Python among stand-ins, and what it asks of an installer."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# It answers the script's questions as a Python with that fault would, and copies itself as a venv.
PYTHON = """#!/bin/sh
case "$*" in
    *Py_GIL_DISABLED*) printf '%s' '{fault}' ;;
    *_base_executable*) echo "$0" ;;
    *sys.version*) echo {name} ;;
    "-m venv"*) rm -rf .venv; mkdir -p .venv/bin; cp "$0" .venv/bin/python
        touch .venv/pyvenv.cfg ;;
    "-m pip --version") test -f .venv/has-pip ;;
    "-m ensurepip") {ensurepip} && touch .venv/has-pip ;;
    "-m pip --python"*) {own_pip} && touch .venv/has-pip ;;
    scripts/install_packages.py*) test ! -f fail && echo {name} >.venv/filled-by ;;
esac
"""


class Clone:
    def __init__(self, root):
        self.root = root
        for folder in ("scripts", "path"):
            (root / folder).mkdir()
        # The machine's own Python is the last resort, and must stay out of this.
        script = (ROOT / "scripts/install").read_text().replace(" /usr/bin/python3", "")
        self._program("scripts/install", script)
        (root / "constraints.txt").touch()
        shutil.copy(ROOT / "pyproject.toml", root)
        files = ("cp", "dirname", "ls", "mkdir", "rm", "touch")
        for tool in (*files, "cat", "cksum", "grep", "sed", "sort"):
            (root / "path" / tool).symlink_to(shutil.which(tool))

    def add(self, name, fault="", ensurepip="true", own_pip="false", at="path"):
        text = PYTHON.format(name=name, fault=fault, ensurepip=ensurepip, own_pip=own_pip)
        self._program(f"{at}/{name}", text)

    def install(self, *extras, **variables):
        variables["PATH"] = str(self.root / "path")
        command = [self.root / "scripts/install", *extras]
        return subprocess.run(command, env=variables, capture_output=True, text=True)

    @property
    def filled_by(self):
        return (self.root / ".venv/filled-by").read_text().strip()

    def _program(self, name, text):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(0o755)


@pytest.fixture
def clone(tmp_path):
    return Clone(tmp_path)


@pytest.mark.parametrize("how", [{}, {"fault": "is Python 3.9.6"}, {"ensurepip": "false"}])
def test_python3_is_taken_if_it_works_and_otherwise_another(clone, how):
    clone.add("python3", **how)
    clone.add("python3.12")
    assert clone.install().returncode == 0
    assert clone.filled_by == ("python3.12" if how else "python3")


def test_a_python_without_ensurepip_serves_if_it_has_a_pip(clone):
    clone.add("python3", ensurepip="false", own_pip="true")
    assert (clone.install().returncode, clone.filled_by) == (0, "python3")


def test_with_no_python_that_works_it_says_what_each_lacks(clone):
    clone.add("python3", fault="is Python 3.9.6")
    clone.add("python3.11", ensurepip="false")
    ran = clone.install()
    assert ran.returncode == 1
    for words in ("3.11 to 3.15", "python3 is Python 3.9.6", "apt install python3-venv"):
        assert words in ran.stderr


def test_a_failed_install_is_tried_again_with_the_python_that_is_named(clone):
    clone.add("python3")
    clone.add("other")
    (clone.root / "fail").touch()
    assert clone.install().returncode == 1
    (clone.root / "fail").unlink()
    assert (clone.install(PYTHON="other").returncode, clone.filled_by) == (0, "other")


def test_an_environment_of_the_wrong_python_is_made_anew(clone):
    clone.add("python3")
    clone.add("python", fault="is Python 3.9.6", at=".venv/bin")
    (clone.root / ".venv/pyvenv.cfg").touch()
    assert (clone.install().returncode, clone.filled_by) == (0, "python3")


def test_it_keeps_an_environment_without_pip_and_forgets_outdated_installs(clone):
    clone.add("python", at=".venv/bin")

    def install(extra, version):
        (clone.root / "constraints.txt").write_text(version)
        assert clone.install(extra).returncode == 0
        stamps = (clone.root / ".venv/installed").read_text().splitlines()
        return sorted(line.split(" ")[2] for line in stamps)

    install("mcp", "1")
    assert install("browser", "1") == ["", "browser", "mcp"]
    assert install("cluster", "2") == ["", "cluster"]


@pytest.fixture
def fill(tmp_path, monkeypatch):
    """Installs with an installer that fails on one name. Gives what was left out, or the error."""
    monkeypatch.chdir(ROOT)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    script = runpy.run_path(ROOT / "scripts/install_packages.py")

    def fill(name, complaint, extras=""):
        code = f"""case " $* " in
            *" {name} "*) echo '{complaint}'; exit 1 ;;
            *" --only-binary :all: "* | *" --no-deps -e . ") ;;
            *) echo "This could compile."; exit 1 ;;
        esac"""
        try:
            return script["install"](["sh", "-c", code, "sh"], *script["requirements"](extras))
        except script["InstallError"] as error:
            return script["explain"](error)

    return fill


@pytest.mark.parametrize("name", ["onnxruntime", "xllamacpp", "ironcalc"])
@pytest.mark.parametrize("complaint", ["No solution found", "No matching distribution found"])
def test_a_package_of_one_feature_is_left_out_if_it_has_no_wheel(fill, name, complaint):
    assert fill(name, complaint) == [name]


def test_nothing_is_left_out_where_all_have_wheels(fill):
    assert fill("no-such-requirement", "", "mcp,cluster") == []


def test_any_other_package_without_a_wheel_stops_the_install_with_what_it_needs(fill):
    assert "macOS 13 or later" in fill("numpy", "No solution found")


def test_a_lost_network_is_not_taken_for_a_missing_wheel(fill):
    complaint = "Retrying (Retry(total=0)) No matching distribution found"
    assert "cannot be reached" in fill("xllamacpp", complaint)


def test_an_unknown_extra_is_refused_before_anything_is_made(clone):
    clone.add("python3")
    ran = clone.install("mcp,browsr")
    assert (ran.returncode, (clone.root / ".venv").exists()) == (1, False)
    assert '"browsr". Choose from: acp, browser, chroma, cluster, mcp, ocr, dev.' in ran.stderr


def test_the_named_python_counts_after_an_install_too(clone):
    clone.add("python3")
    clone.add("other")
    clone.install()
    ran = clone.install(PYTHON="/nope")
    assert (ran.returncode, clone.filled_by) == (1, "python3")
    assert "/nope does not start" in ran.stderr
    assert (clone.install(PYTHON="other").returncode, clone.filled_by) == (0, "other")
    assert clone.install(PYTHON="other").stderr == clone.install().stderr == ""


def test_a_folder_that_is_no_environment_is_taken_only_if_empty(clone):
    clone.add("python3")
    (clone.root / ".venv").mkdir()
    (mine := clone.root / ".venv/.notes").touch()
    assert "not a virtual environment" in clone.install().stderr
    mine.unlink()
    assert clone.install().returncode == 0
