"""Whether step 10,000 costs what step 100 does: memory, journal, and the time to resume.

The real command line runs against the scripted server; most steps read a 2 KB file, and every
tenth writes one. Run as `python -m benchmarks.long_run [STEPS]`.
"""

import os
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from tests.scripted import Request, ScriptedServer, call, done

STEPS = 10_000
FILES = 50
RESUMES = 3


@dataclass
class Sample:
    megabytes: float
    journal_bytes: int
    step_ms: float


class LongRun:
    def __init__(self, top: Path, server: ScriptedServer) -> None:
        self._top, self._server = top, server
        (top / "workspace").mkdir(parents=True)
        for number in range(FILES):
            text = f"Note {number}. " + "The keeper lit the lamp.\n" * 80
            (top / "workspace" / f"{number}.txt").write_text(text)

    def work(self, steps: int, marks: list[int]) -> dict[int, Sample]:
        """Take that many steps, and look at the process after each of the marked ones."""
        times: list[float] = []
        samples = {}

        def respond(_: Request) -> str:
            self._server.requests.clear()
            times.append(time.perf_counter())
            if (step := len(times)) - 1 in marks:
                gaps = [b - a for a, b in zip(times[-100:], times[-100:][1:], strict=False)]
                milliseconds = statistics.mean(gaps) * 1000
                samples[step - 1] = Sample(_resident(process.pid), self._journal(), milliseconds)
            if step > steps:
                return str(done())
            if step % 10 == 0:
                return str(call("write_to_file", file="progress.txt", text=f"At step {step}."))
            return str(call("read_file", file=f"{step % FILES}.txt"))

        self._server.respond = respond
        flags = ["--base-url", self._server.url, "--model", "test-model", "-l", str(steps + 10)]
        process = self._start("run", "-c", "--goal", "Read the notes.", *flags)
        _finish(process)
        return samples

    def resume_seconds(self) -> float:
        """From the command's start to its first request."""
        asked: list[float] = []

        def respond(_: Request) -> str:
            asked.append(time.perf_counter())
            return str(done())

        self._server.respond = respond
        started = time.perf_counter()
        _finish(self._start("resume", "--message", "Once more."))
        return asked[0] - started

    def _start(self, *args: str) -> "subprocess.Popen[bytes]":
        variables = os.environ | {"AUTOAGENT_HOME": f"{self._top}/home", "OPENAI_API_KEY": "none"}
        command = [sys.executable, "-m", "autoagent", *args]
        return subprocess.Popen(command, cwd=self._top, env=variables, stdout=subprocess.DEVNULL)

    def _journal(self) -> int:
        """With what is still in SQLite's log, but without the log's spare room."""
        [path] = self._top.glob("home/**/journal.sqlite")
        with closing(sqlite3.connect(path)) as db:
            query = "SELECT page_count * page_size FROM pragma_page_count, pragma_page_size"
            return int(db.execute(query).fetchone()[0])


def _finish(process: "subprocess.Popen[bytes]") -> None:
    if code := process.wait():
        sys.exit(f"The run exited with {code}.")


def _resident(pid: int) -> float:
    if (status := Path(f"/proc/{pid}/statm")).exists():
        return int(status.read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6
    return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(pid)])) * 1024 / 1e6


def main(steps: int = STEPS) -> None:
    with tempfile.TemporaryDirectory() as top, closing(ScriptedServer()) as server:
        short, long = LongRun(Path(top, "short"), server), LongRun(Path(top, "long"), server)
        short.work(10, [])
        samples = long.work(steps, [100, steps // 10, steps // 2, steps])
        resumes = [min(run.resume_seconds() for _ in range(RESUMES)) for run in (short, long)]
    print("| Step | Memory | Journal | Journal a step | Time a step |\n|---|---|---|---|---|")
    for step, sample in samples.items():
        print(
            f"| {step:,} | {sample.megabytes:.0f} MB | {sample.journal_bytes / 1e6:.1f} MB "
            f"| {sample.journal_bytes / step / 1000:.1f} KB | {sample.step_ms:.1f} ms |"
        )
    print(
        f"\nResume, to the first request (best of {RESUMES}): {resumes[0]:.2f} s after 10 steps, "
        f"{resumes[1]:.2f} s after {steps:,}."
    )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
