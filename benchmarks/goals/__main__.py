"""Give an agent small everyday tasks, and let a program judge what it leaves on disk."""

import argparse
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

from platformdirs import user_data_path

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.models.local import start_local
from benchmarks.goals import held_out, table, tuning
from benchmarks.goals.attempt import Model, Result, attempt
from benchmarks.goals.confined import can_confine
from benchmarks.goals.task import Task

SETS = {"tuning": tuning.TASKS, "held-out": held_out.TASKS, "all": tuning.TASKS + held_out.TASKS}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.goals", description=__doc__)
    add = parser.add_argument
    add("--model", default="local", help="a name, a .gguf file or local (the default)")
    add("--base-url", help="an OpenAI-compatible server; its key is read from OPENAI_API_KEY")
    add("--agent", choices=["ours", "plain", "smolagents"], default="ours")
    add("--set", choices=SETS, default="tuning")
    ids = [task.id for task in SETS["all"]]
    add("--only", action="append", choices=ids, metavar="ID", help="one task (repeats)")
    add("--out", type=Path, help="keeps all that is made; a second run does what is unfinished")
    return parser.parse_args()


@contextmanager
def reach(name: str, base_url: str | None, out: Path) -> Iterator[Model]:
    """An embedded model is started once, and served to every task."""
    environment = dict(os.environ)
    if name != "local":
        environment |= {"AUTOAGENT_HOME": str(out / "home"), "HF_HUB_OFFLINE": "1"}
    if base_url:
        yield Model(name, base_url, {"OPENAI_API_KEY": "none"} | environment)
    elif name == "local" or name.endswith(".gguf"):
        home = Home(Path(environment.get("AUTOAGENT_HOME") or user_data_path("autoagent")))
        with closing(start_local(name, home, None, print, lambda *_: None)) as engine:
            environment["OPENAI_API_KEY"] = engine.api_key
            yield Model(engine.name, engine.base_url, environment)
    else:
        yield Model(name, None, environment)


def finished(log: Path, agent: str, model: str) -> dict[str, Result]:
    """Earlier results, less those where the agent itself could not run."""
    lines = log.read_text().splitlines() if log.exists() else []
    results = [Result(**json.loads(line)) for line in lines]
    if other := next((r.model for r in results if r.model != model), None):
        sys.exit(f"{log} holds results for {other}. Give {model} another --out.")
    return {r.id: r for r in results if r.agent == agent and r.status != "failed"}


def show(task: Task, result: Result, folder: Path) -> None:
    note = result.status
    if result.status == "failed":
        note += f": see {folder}"
    # Why a task failed tells what it asks, which whoever tunes must not learn.
    elif result.problem and task not in held_out.TASKS:
        note += f": {result.problem}"
    print(table.line(task.id, [result], note), flush=True)


def main() -> int:
    options = parse_arguments()
    if not can_confine():
        sys.exit("The checks run a model's code, which needs a working bubblewrap (bwrap).")
    out = (options.out or Path(tempfile.mkdtemp(prefix="goals-"))).resolve()
    out.mkdir(parents=True, exist_ok=True)
    log = out / "results.jsonl"
    tasks = [t for t in SETS["all"] if t.id in options.only] if options.only else SETS[options.set]
    results = finished(log, options.agent, options.model)
    print(f"{options.agent} with {options.model}, in {out}\n{table.HEADING}", flush=True)
    with reach(options.model, options.base_url, out) as model:
        for task in tasks:
            folder = out / options.agent / task.id
            if task.id not in results:
                result = attempt(options.agent, task, model, folder)
                results[task.id] = replace(result, model=options.model)
                with log.open("a") as stream:
                    print(json.dumps(asdict(results[task.id])), file=stream)
            show(task, results[task.id], folder)
    for name, members in SETS.items():
        if chosen := [results[task.id] for task in members if task in tasks]:
            print(table.line(name, chosen))
    return int(any(results[task.id].status == "failed" for task in tasks))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except AutoagentError as error:
        sys.exit(str(error))
