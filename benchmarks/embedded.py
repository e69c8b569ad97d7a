"""Time the embedded model's first command, and count what its prefix cache saves.

Two goals run through the command line in a new home. The first is cold: no prefix is saved.
The second is warm. Neither includes the download.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from pathlib import Path

from platformdirs import user_data_path

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.models.local import cached_model, start_local

AUTOAGENT = Path(sys.executable).with_name("autoagent")
NOTES = "The ferry to Hvar leaves at 7:40.\nTickets cost 12 euros.\n"
# They differ, so that the warm run gains only what any later run would.
GOALS = {
    "cold": "Read notes.txt and write the ferry's time of departure to time.txt",
    "warm": "Find the price of a ticket in notes.txt and save it as price.txt",
}


def default_model() -> Path:
    home = Home(Path(os.environ.get("AUTOAGENT_HOME") or user_data_path("autoagent")))
    if path := cached_model(home):
        return path
    with closing(start_local("local", home, None, print, lambda *_: None)):
        return default_model()


def measure(label: str, model: Path, folder: Path) -> str:
    """One run, as a row of the table."""
    workspace = folder / label
    workspace.mkdir()
    (workspace / "notes.txt").write_text(NOTES)
    command = [
        str(AUTOAGENT),
        "run",
        "-c",
        "--json",
        "--max-steps",
        "5",
        "--attempts",
        "1",
        "--goal",
        GOALS[label],
    ]
    command += ["--model", str(model.resolve()), "--workspace", str(workspace)]
    environment = os.environ | {"AUTOAGENT_HOME": str(folder / "home")}
    began = time.time()
    run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    took = time.time() - began
    events = [json.loads(line) for line in run.stdout.splitlines()]
    calls = [event for event in events if event["type"] == "call_started"]
    if not calls:
        sys.exit(f"The {label} run reached no command.\n{run.stderr or run.stdout}")
    usage = [event["usage"] for event in events if event["type"] == "replied"]
    sent, cached = (sum(u[key] for u in usage) for key in ("input_tokens", "cached_tokens"))
    first = calls[0]["time"] - began
    return (
        f"| {label} | {first:.1f} s | {took:.1f} s | {len(usage)} | {sent:,} "
        f"| {cached / sent:.0%} | {events[-1]['status']} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.embedded", description=__doc__)
    parser.add_argument("--model", type=Path, help="a .gguf file (default: the embedded model)")
    try:
        model = parser.parse_args().model or default_model()
    except AutoagentError as error:
        sys.exit(str(error))
    print(f"{model.resolve().name}, {os.cpu_count()} CPUs\n")
    print("| Start | First command | Whole run | Steps | Prompt tokens | From the cache | Status |")
    print("|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        for label in GOALS:
            print(measure(label, model, Path(folder)), flush=True)
    print("\nA prefix that is read before the first step counts as cached, in the cold row too.")


if __name__ == "__main__":
    main()
