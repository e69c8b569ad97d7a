"""Give an agent small jobs, and let a program judge what it leaves and what it says."""

import argparse
import json
import os
import shlex
import sys
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import asdict, replace
from fnmatch import fnmatchcase
from pathlib import Path

from platformdirs import user_data_path

from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.models.local import start_local
from benchmarks.goals import held_out, public, table, tuning
from benchmarks.goals.attempt import ROOT, Agent, Result, attempt
from benchmarks.goals.challenges import challenges
from benchmarks.goals.confined import can_confine
from benchmarks.goals.task import Task

OWN = {"tuning": tuning.TASKS, "held-out": held_out.TASKS}
PUBLIC = {"tables": public.tables, "functions": public.functions}
SETS = [*OWN, *PUBLIC, *(f"held-out-{name}" for name in PUBLIC), "challenges"]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.goals", description=__doc__)
    add = parser.add_argument
    add("--model", default="local", help="a name, a .gguf file or local (the default)")
    add("--base-url", help="an OpenAI-compatible server; its key is read from OPENAI_API_KEY")
    add("--set", choices=SETS, default="tuning", help="tune on none that is called held-out")
    add("--tasks", type=Path, help="the folder of human-eval, WikiTableQuestions or agbenchmark")
    add("--skip", type=int, default=0, metavar="N", help="leave out the first N tasks of the set")
    add("--first", type=int, metavar="N", help="only the first N of the tasks that are left")
    add(
        "--only",
        action="append",
        metavar="ID",
        help="a task, or a glob such as 'fresh-*' (repeats)",
    )
    add("--checkout", type=Path, default=ROOT, help="another version of autoagent to measure")
    add("--asked", action="store_true", help="no agent: ask the model once (tables, functions)")
    add("--flags", default="-l 36", help="further flags of `autoagent run` (default: %(default)s)")
    add("--out", type=Path, help="keeps all that is made; a second run does what is unfinished")
    return parser.parse_args()


def tasks_of(options: argparse.Namespace) -> list[Task]:
    name = options.set.removeprefix("held-out-")
    if options.asked and name not in PUBLIC:
        sys.exit("--asked needs a set of tables or functions.")
    if options.set in OWN:
        tasks = OWN[options.set]
    elif options.tasks is None:
        sys.exit(f"The set {options.set} needs --tasks FOLDER.")
    elif options.set == "challenges":
        tasks = challenges(options.tasks)
    else:
        tasks = PUBLIC[name](options.tasks)[name != options.set :: 2]
    globs = options.only or ["*"]
    if unknown := [glob for glob in globs if not any(fnmatchcase(t.id, glob) for t in tasks)]:
        sys.exit(f"The set {options.set} has no task {unknown[0]}.")
    chosen = [t for t in tasks[options.skip :] if any(fnmatchcase(t.id, glob) for glob in globs)]
    return chosen[: options.first]


@contextmanager
def reach(name: str, base_url: str | None) -> Iterator[Agent]:
    """An embedded model is started once, and served to every task."""
    environment = {**os.environ, "HF_HUB_OFFLINE": "1"}
    if base_url:
        yield Agent(name, base_url, {"OPENAI_API_KEY": "none"} | environment)
    elif name == "local" or name.endswith(".gguf"):
        home = Home(Path(environment.get("AUTOAGENT_HOME") or user_data_path("autoagent")))
        with closing(start_local(name, home, None, print, lambda *_: None)) as engine:
            environment["OPENAI_API_KEY"] = engine.api_key
            # The limit that a run sets when it starts the engine itself.
            flags = ["--max-reply-tokens", "1000"]
            yield Agent(engine.name, engine.base_url, environment, flags=flags)
    else:
        yield Agent(name, None, environment)


def finished(log: Path, setup: str) -> dict[str, Result]:
    """Earlier results, less those where the agent itself could not run."""
    rows = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    if other := {row.pop("setup") for row in rows} - {setup}:
        sys.exit(f"{log} holds results for {min(other)}. Give this run another --out.")
    return {row["id"]: Result(**row) for row in rows if row["status"] != "failed"}


def main() -> int:
    options = parse_arguments()
    if not can_confine():
        sys.exit("The checks run a model's code, which needs a working bubblewrap (bwrap).")
    tasks, checkout = tasks_of(options), None if options.asked else options.checkout.resolve()
    out = (options.out or Path(tempfile.mkdtemp(prefix="goals-"))).resolve()
    out.mkdir(parents=True, exist_ok=True)
    setup = f"{options.model}, " + (f"{checkout} {options.flags}" if checkout else "simply asked")
    results = finished(log := out / "results.jsonl", setup)
    print(f"{setup}, in {out}\n{table.HEADING}", flush=True)
    with reach(options.model, options.base_url) as agent:
        agent = replace(agent, checkout=checkout, flags=[*agent.flags, *shlex.split(options.flags)])
        for task in tasks:
            if task.id not in results:
                results[task.id] = attempt(agent, task, out / task.id)
                with log.open("a") as stream:
                    print(json.dumps({"setup": setup, **asdict(results[task.id])}), file=stream)
            note = (result := results[task.id]).status
            # Why a task failed tells what it asks, which whoever tunes must not learn.
            if result.problem and not options.set.startswith("held-out"):
                note += f": {result.problem}"
            print(table.line(task.id, [result], note), flush=True)
    print(table.line(options.set, [results[task.id] for task in tasks]))
    return int(any(results[task.id].status == "failed" for task in tasks))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except (AutoagentError, FileNotFoundError) as error:
        sys.exit(str(error))
