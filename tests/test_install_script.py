"""`scripts/install`, with a stand-in for an environment's Python that has no pip yet."""

import shutil
import subprocess
from pathlib import Path

PYTHON = """#!/bin/sh
case "$2" in
    ensurepip) touch .venv/has-pip ;;
    pip) test -f .venv/has-pip ;;
esac
"""


def test_it_keeps_an_environment_without_pip_and_forgets_outdated_installs(tmp_path):
    for folder in ("scripts", ".venv/bin"):
        (tmp_path / folder).mkdir(parents=True)
    script = shutil.copy(Path(__file__).parents[1] / "scripts/install", tmp_path / "scripts")
    (tmp_path / ".venv/bin/python").write_text(PYTHON)
    (tmp_path / ".venv/bin/python").chmod(0o755)
    (tmp_path / "constraints.txt").touch()

    def install(extra, version):
        (tmp_path / "pyproject.toml").write_text(version)
        subprocess.run(
            [script, extra], check=True, env={"PATH": "/usr/bin:/bin", "PYTHON": "false"}
        )
        stamps = (tmp_path / ".venv/installed").read_text().splitlines()
        return sorted(line.split(" ")[2] for line in stamps)

    install("mcp", "1")
    assert install("browser", "1") == ["", "browser", "mcp"]
    assert install("cluster", "2") == ["", "cluster"]
