"""Prove the Harbor agent without Docker: two tasks, a scripted model, and the real Harbor."""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.goals.task import write_files
from tests.scripted import ScriptedServer, call, done

ROOT = Path(__file__).parents[2]
_SERVE = "python3 -m http.server 18765 --bind 127.0.0.1 & echo $! >pid; wait"
_FETCH = "curl -s --noproxy '*' 127.0.0.1:18765/hello.txt | grep -q hello; ok=$?; kill $(cat pid)"
# Each has its instruction, a test that sets `ok`, the model's replies and the score they deserve.
TASKS = {
    "serve": (
        "Serve a file hello.txt that says hello on port 18765, and leave the server running.",
        _FETCH,
        [
            call("start_agent", name="Writer", task="Write hello.txt.", prompt="It says hello."),
            call("write_to_file", file="hello.txt", text="hello"),
            done("Written."),
            call("execute_shell", command_line=_SERVE, background=True),
            done(),
        ],
        1,
    ),
    "product": (
        "Write the product of 6 and 7 to product.txt.",
        "grep -qx 42 product.txt; ok=$?",
        [call("write_to_file", file="product.txt", text="41\n"), done()],
        0,
    ),
}


def score(python: Path, name: str, folder: Path) -> float:
    instruction, test, replies, _ = TASKS[name]
    files = {
        "instruction.md": instruction,
        "task.toml": 'version = "1.0"\n',
        "environment/Dockerfile": "FROM python:3.12\nWORKDIR /app\n",
        "tests/test.sh": f"#!/bin/bash\n{test}\necho $((ok == 0)) >/logs/verifier/reward.txt\n",
    }
    write_files(folder / name, files)
    with closing(ScriptedServer()) as server:
        server.script(*replies)
        command = [
            python.with_name("harbor"),
            "run",
            "--path",
            folder / name,
            "--model",
            "test-model",
        ]
        command += ["--agent", "benchmarks.harbor.agent:Autoagent", "--ak", "flags=--price 1,2"]
        command += [
            "--env",
            "benchmarks.harbor.bubblewrap:Bubblewrap",
            "-o",
            folder / "jobs" / name,
        ]
        variables = {
            "OPENAI_BASE_URL": server.url,
            "HARBOR_TELEMETRY": "0",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "PYTHONPATH": str(ROOT),
        }
        subprocess.run(command, env=os.environ | variables, stdin=subprocess.DEVNULL, check=True)
    (trial,) = (path.parent for path in (folder / "jobs" / name).glob("*/*/result.json"))
    validator = [python, "-m", "harbor.utils.trajectory_validator"]
    subprocess.run([*validator, trial / "agent/trajectory.json"], check=True)
    result = json.loads((trial / "result.json").read_bytes())
    print(f"{name}: {result['verifier_result']['rewards']}, ${result['agent_result']['cost_usd']}")
    return float(result["verifier_result"]["rewards"]["reward"])


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.harbor.trial", description=__doc__)
    parser.add_argument("python", type=Path, help="the Python of an environment that has Harbor")
    python, folder = parser.parse_args().python, Path(tempfile.mkdtemp(prefix="harbor-trial-"))
    return int(any(score(python, name, folder) != TASKS[name][-1] for name in TASKS))


if __name__ == "__main__":
    sys.exit(main())
