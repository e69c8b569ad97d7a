"""Whether a step costs more late in a run whose check keeps failing.

The model writes a file and claims to be done, in turns. The figure is the CPU time of the agent's
own process. Run as `python -m benchmarks.failing_check`.
"""

import os
import subprocess
import sys
import tempfile
from contextlib import closing

import psutil

from tests.scripted import Request, ScriptedServer, call, done

EARLY, LATE, SPAN = 150, 1_200, 100


def main() -> None:
    seconds: list[float] = []

    def respond(_: Request) -> str:
        server.requests.clear()
        seconds.append(sum(psutil.Process(agent.pid).cpu_times()[:2]))
        if (step := len(seconds)) % 2:
            return str(call("write_to_file", file="answer.txt", text=str(step)))
        return str(done(f"It is {step}."))

    with tempfile.TemporaryDirectory() as top, closing(ScriptedServer()) as server:
        server.respond = respond
        flags = ["--base-url", server.url, "--model", "test-model", "-l", str(LATE + SPAN)]
        flags += ["--check", "cat answer.txt; false", "--goal", "Find the answer."]
        agent = subprocess.Popen(
            [sys.executable, "-m", "autoagent", "run", "-c", *flags],
            cwd=top,
            env=os.environ | {"AUTOAGENT_HOME": f"{top}/home"},
            stdout=subprocess.DEVNULL,
        )
        agent.wait()
    early, late = (
        (seconds[step + SPAN // 2] - seconds[step - SPAN // 2]) / SPAN * 1000
        for step in (EARLY, LATE)
    )
    print(f"Step {EARLY}: {early:.1f} ms. Step {LATE:,}: {late:.1f} ms. Ratio: {late / early:.2f}.")


if __name__ == "__main__":
    main()
