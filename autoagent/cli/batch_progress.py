"""Driving a batch from the command line: its progress bar, its summary and its exit code."""

import io
import os
import shlex
import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer

from autoagent.batch.folder import OWN, Line
from autoagent.batch.jobs import RESULTS
from autoagent.batch.launch import Batch, Summary, plan_batch, run_batch
from autoagent.batch.saved_job import SavedJob
from autoagent.cli.detaching import Detached
from autoagent.cli.output import print_json, program
from autoagent.cli.settings_files import for_batch
from autoagent.cli.trust_prompt import asking_for_trust
from autoagent.config.sources import load_environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.text import one_line
from autoagent.ui.plain import cost_text, short_path
from autoagent.ui.screen import Part, Screen

_STYLES = {"completed": "green", "failed": "red"}
_STOPPED = 130


def drive(
    file: Path,
    flags: dict[str, Any],
    job: str | None,
    values: list[str],
    as_lines: bool,
    detach: bool,
    **own: Any,
) -> None:
    display = _Display(as_lines)
    if not job and (values or flags.get("no_replay")):
        raise UsageError("--set and --no-replay are for a saved job. Name that with --job.")
    saved, is_remote = None, bool(own["scheduler"])
    if job:
        ask, no_settings = asking_for_trust(), bool(flags.get("no_settings"))
        saved = SavedJob(job, values, load_environment(), ask, no_settings=no_settings)
        options = saved.for_workers(for_batch(flags, is_remote=is_remote, of_job=saved.options))
    else:
        options = for_batch(flags, is_remote=is_remote)
    batch = plan_batch(file, options, display.notice, saved=saved, **own)
    if detach:
        display.detach(batch)
    try:
        summary = run_batch(batch, display)
    finally:
        display.screen.settle()
    display.summarise(batch, summary)
    if any(line["status"] != "completed" for line in summary.results):
        raise typer.Exit(_STOPPED if summary.stopped else 1)


class _Display:
    def __init__(self, as_lines: bool) -> None:
        self.screen = Screen(sys.stderr if as_lines else sys.stdout)
        self._as_lines = as_lines
        self._shown: set[str] = set()
        self._noticed: set[str] = set()
        self._total = 0
        self._detached: tuple[Detached, Path] | None = None
        self._so_far: io.StringIO | None = io.StringIO()
        """What the log is to begin with, if the batch leaves the terminal."""

    def detach(self, batch: Batch) -> None:
        log = batch.out / OWN / "log"
        self._detached = Detached(lambda _: self._announce(batch, log)), log
        self.screen.is_terminal = False

    def under_way(self) -> None:
        so_far, self._so_far = self._so_far, None
        if not (self._detached and so_far):
            return
        detached, log = self._detached
        try:
            with log.open("w", encoding="utf-8") as file:
                file.write(so_far.getvalue())
                file.flush()
                detached.leave("batch")
                for descriptor in (1, 2):
                    os.dup2(file.fileno(), descriptor)
        except OSError as error:
            raise AutoagentError(f"Cannot write {log}: {error.strerror}.") from error
        self._as_lines = False  # The log is for people. Programs have results.jsonl.
        self.screen = Screen(sys.stdout)
        self.screen.line(f"In the background. To stop it: kill {os.getpid()}")

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self._say(None, (text, "yellow"))

    def started(self, line: Line) -> None:
        verb = "goes on" if line["resumed"] else "started"
        self._say(line, line["id"], (f" {verb}: run {line['run']}, for {line['branch']}", "dim"))

    def result(self, line: Line) -> None:
        self._shown.add(line["id"])
        count, status = f"[{len(self._shown)}/{self._total or '?'}] ", line["status"]
        reason = one_line(line["reason"], 80 if status == "completed" else 400)
        label = (f" {status.replace('_', ' ')}: ", _STYLES.get(status, "yellow"))
        parts: list[Part] = [(count, "dim"), line["id"], label, reason]
        for doubt in line.get("doubts", ()):
            parts += [("\n  Doubt: ", "yellow"), one_line(doubt, 200)]
        self._say(line, *parts)

    def progress(self, done: int, total: int, running: int, usd: float | None) -> None:
        self._total = total
        if self.screen.is_terminal:
            text = f"{done:,} of {total:,} · {running:,} at work · {cost_text(usd)}"
            self.screen.progress(text, done, total)

    def summarise(self, batch: Batch, summary: Summary) -> None:
        screen, counts = self.screen, Counter(str(line["status"]) for line in summary.results)
        for line in summary.results:
            if self._as_lines and line["id"] not in self._shown:
                print_json(line)
        if batch.repo:
            _list_branches(screen, summary.results)
        parts = [f"{count:,} {status.replace('_', ' ')}" for status, count in counts.most_common()]
        screen.line((", ".join(parts), "bold"), f" · {cost_text(summary.spent_usd)}")
        screen.line(f"Results: {short_path(batch.out / RESULTS)}")
        if summary.out_of_money:
            screen.line("To do what is unfinished, run this again with a higher --max-total-cost.")
        elif batch.repo and counts["capped"]:
            screen.line(
                "To do what is unfinished, run this again. A job's cost, tokens and time count on "
                "from where they were, so raise such a cap if it was reached."
            )
        elif counts.keys() != {"completed"}:
            screen.line("To do what is unfinished, run this again.")

    def _say(self, line: Line | None, *parts: Part) -> None:
        """With --json, the line takes the place of the words."""
        if self._so_far:
            Screen(self._so_far).line(*parts)
        if line and self._as_lines:
            print_json(line)
        else:
            self.screen.line(*parts)

    def _announce(self, batch: Batch, log: Path) -> None:
        if self._as_lines:
            where = {"out": str(batch.out), "log": str(log)}
            return print_json({"type": "detached", "pid": os.getpid(), **where})
        self.screen.line("The batch goes on in the background. Its log will end with the summary.")
        self.screen.line(f"To follow it: tail -f {shlex.quote(short_path(log))}")
        if batch.repo:
            self.screen.line(f"To follow one job, and talk to it: {program()} attach ID")
        return self.screen.line(f"To stop it: kill {os.getpid()}")


def _list_branches(screen: Screen, results: list[Line]) -> None:
    screen.line()
    for line in results:
        status = (line["status"].replace("_", " "), _STYLES.get(line["status"], "yellow"))
        branch = f"on {line['branch']}" if line["branch"] else "no branch"
        run = f" (run {line['run']})" if line["run"] else ""
        screen.line((line["id"], "bold"), ": ", status, f", {branch}", (run, "dim"))
        for label, key in (("Description", "description"), ("Files that git ignores", "kept_in")):
            if line[key]:
                screen.line((f"{label}: {short_path(line[key])}", "dim"), margin="  ")
