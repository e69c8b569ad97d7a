"""Has an installed `autoagent` reach a goal in an empty folder, for `scripts/check-installs`."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.scripted import ScriptedServer, call, done


def main(program):
    server = ScriptedServer()
    code = "import pandas; write_to_file('sum.txt', str(pandas.Series([20, 22]).sum()))"
    server.script(call("execute_python_code", code=code), done("Wrote sum.txt."))
    with tempfile.TemporaryDirectory() as folder:
        environment = {"PATH": os.environ["PATH"], "AUTOAGENT_HOME": f"{folder}/home"}
        command = [program, "run", "-c", "--json", "--base-url", server.url, "--goal", "Add up."]
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
        assert run.returncode == 0, run.stdout + run.stderr
        assert json.loads(run.stdout.splitlines()[-1])["files"] == ["sum.txt"]
        assert Path(folder, "workspace", "sum.txt").read_text() == "42"
    assert "# Goals\n1. Add up." in server.requests[0].system


if __name__ == "__main__":
    main(sys.argv[1])
