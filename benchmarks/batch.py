"""Whether a batch outlives a killed worker, and how its throughput grows with its workers.

The real command line runs against the scripted server. Run as `python -m benchmarks.batch`.

Throughput is counted from the first request, with jobs of two steps and replies of 1 s.
"""

import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from tests.batch.rig import SeparateCluster, is_first, job_of, results, two_steps
from tests.scripted import Request, ScriptedServer

GOALS = 200
WORKERS = (1, 2, 4, 8)
JOBS_A_WORKER = 5
MODEL_SECONDS = 1.0


def batch(folder: Path, server: ScriptedServer, goals: int, *flags: str) -> None:
    (folder / "jobs.csv").write_text(
        "id,goal\n" + "".join(f"{n},Do job {n}\n" for n in range(goals))
    )
    command = [sys.executable, "-m", "autoagent", "batch", "jobs.csv", "--out", "out", *flags]
    command += ["--base-url", server.url, "--model", "test-model"]
    variables = os.environ | {"AUTOAGENT_HOME": str(folder / "home"), "OPENAI_API_KEY": "none"}
    ran = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"The batch failed: {ran.stdout[-2000:]}{ran.stderr}")


def killed_worker(folder: Path) -> None:
    out = folder / "out"
    finished_before: set[str] = set()
    with (
        closing(ScriptedServer()) as server,
        closing(SeparateCluster(folder / "cluster", "ab")) as cluster,
    ):

        def respond(request: Request) -> str:
            on_a = "Bearer key-of-a-1" in request.headers.values()
            if on_a and int(job_of(request)) >= GOALS // 2 and not is_first(request):
                finished_before.update(line["id"] for line in results(out))
                cluster.processes["a"].kill()
            return str(two_steps(request))

        server.respond = respond
        began = time.monotonic()
        batch(folder, server, GOALS, "--scheduler", cluster.address)
        seconds = time.monotonic() - began
    lines = results(out)
    starts = Counter(job_of(request) for request in server.requests if is_first(request))
    again = {job for job, count in starts.items() if count > 1}
    right = sum((out / str(n) / "out.txt").read_text() == str(n) for n in range(GOALS))
    print(f"{GOALS} goals on two workers, one killed after {len(finished_before)} results")
    print(f"  results: {len(lines)}, with the right file: {right}, in {seconds:.1f} s")
    print(f"  by worker: {dict(Counter(line['worker'] for line in lines))}")
    print(f"  started again: {len(again)}, of which finished: {len(again & finished_before)}")
    if not finished_before or again & finished_before or not len(lines) == right == GOALS:
        sys.exit("The batch did not outlive the kill as it should.")


def throughput(folder: Path, workers: int) -> None:
    asked: list[float] = []

    def respond(request: Request) -> str:
        asked.append(time.monotonic())
        time.sleep(MODEL_SECONDS)
        return str(two_steps(request))

    with closing(ScriptedServer()) as server:
        server.respond = respond
        began, jobs = time.monotonic(), workers * JOBS_A_WORKER
        batch(folder, server, jobs, "--workers", str(workers))
        whole = time.monotonic() - began
    rate = 60 * jobs / (asked[-1] + MODEL_SECONDS - asked[0])
    ideal = 60 * workers / (2 * MODEL_SECONDS)
    print(
        f"| {workers} | {jobs} | {asked[0] - began:.1f} s | {rate:.0f} | {rate / ideal:.0%} "
        f"| {whole:.1f} s |"
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        killed_worker(Path(folder))
    print(f"\nJobs of two steps, with a model that takes {MODEL_SECONDS:g} s a reply\n")
    print("| Workers | Jobs | To the first request | Jobs a minute from then | Of ideal | In all |")
    print("|---|---|---|---|---|---|")
    for workers in WORKERS:
        with tempfile.TemporaryDirectory() as folder:
            throughput(Path(folder), workers)


if __name__ == "__main__":
    main()
