"""What a replay takes beyond its script: whole processes, in turns, on a new export each time."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path
from statistics import median

from tests.scripted import ScriptedServer, call, done

EXAMPLE = Path(__file__).parents[2] / "examples" / "weekly"
REPEATS = 4  # The sixth export has a renamed column.


def _seconds(words: list[str], folder: Path) -> tuple[float, float]:
    """By the clock, and of CPU."""
    began, used = time.perf_counter(), sum(os.times()[2:4])
    variables = os.environ | {"AUTOAGENT_HOME": str(folder.parent / "home")}
    subprocess.run(
        [sys.executable, *words], cwd=folder, env=variables, check=True, capture_output=True
    )
    return time.perf_counter() - began, sum(os.times()[2:4]) - used


def main() -> None:
    script = EXAMPLE / ".autoagent/jobs/weekly/script.py"
    export = [str(EXAMPLE / "export.py"), "exports"]
    with tempfile.TemporaryDirectory() as top, closing(ScriptedServer()) as server:
        (project := Path(top, "project")).mkdir()
        _seconds(export, project)
        server.script(call("execute_python_code", code=script.read_text()), done())
        flags = ["-c", "-f", "exports", "--base-url", server.url, "--model", "test-model"]
        goal = "Merge the exports into sales.xlsx."
        _seconds(["-m", "autoagent", "run", *flags, "--goal", goal, "--save", "weekly"], project)
        server.requests.clear()
        replays, alone = [], []
        for _ in range(REPEATS):
            _seconds(export, project)
            replays.append(_seconds(["-m", "autoagent", "run", "--job", "weekly"], project))
            shutil.copytree(project / "exports", Path(top, "alone/exports"), dirs_exist_ok=True)
            alone.append(_seconds([str(script)], Path(top, "alone")))
        for place, kind in enumerate(("By the clock", "CPU")):
            replay, own = (median(each[place] for each in runs) for runs in (replays, alone))
            print(
                f"{kind}: a replay {replay:.2f} s, its script {own:.2f} s: {replay - own:+.2f} s."
            )
        print(f"Requests: {len(server.requests)}.")
