"""Driving a batch from the command line: its progress bar, its summary and its exit code."""

import sys
from collections import Counter
from pathlib import Path
from typing import Any

import typer

from autoagent.batch.folder import Line
from autoagent.batch.jobs import RESULTS
from autoagent.batch.launch import run_batch
from autoagent.cli.output import print_json
from autoagent.core.text import one_line
from autoagent.ui.plain import cost_text, short_path
from autoagent.ui.screen import Screen

_STYLES = {"completed": "green", "failed": "red"}
_STOPPED = 130


def drive(file: Path, out: Path, options: dict[str, Any], as_lines: bool, **own: Any) -> None:
    screen = Screen(sys.stderr if as_lines else sys.stdout)
    display = _Display(screen, as_lines)
    try:
        summary = run_batch(file, out, options, display, **own)
    finally:
        screen.settle()
    counts = Counter(str(line["status"]) for line in summary.results)
    for line in summary.results:
        if as_lines and line["id"] not in display.shown:
            print_json(line)
    parts = [f"{count:,} {status.replace('_', ' ')}" for status, count in counts.most_common()]
    screen.line((", ".join(parts), "bold"), f" · {cost_text(summary.spent_usd)}")
    screen.line(f"Results: {short_path(out.absolute() / RESULTS)}")
    if counts.keys() == {"completed"}:
        return
    if summary.out_of_money:
        screen.line("To do what is unfinished, run this again with a higher --max-total-cost.")
    else:
        screen.line("To do what is unfinished, run this again.")
    raise typer.Exit(_STOPPED if summary.stopped else 1)


class _Display:
    def __init__(self, screen: Screen, as_lines: bool) -> None:
        self.shown: set[str] = set()
        self._screen = screen
        self._as_lines = as_lines
        self._noticed: set[str] = set()
        self._total = 0

    def notice(self, text: str) -> None:
        if text not in self._noticed:
            self._noticed.add(text)
            self._screen.line((text, "yellow"))

    def result(self, line: Line) -> None:
        self.shown.add(line["id"])
        if self._as_lines:
            print_json(line)
            return
        count, status = f"[{len(self.shown)}/{self._total or '?'}] ", line["status"]
        reason = one_line(line["reason"], 80 if status == "completed" else 400)
        label = (f" {status.replace('_', ' ')}: ", _STYLES.get(status, "yellow"))
        self._screen.line((count, "dim"), line["id"], label, reason)
        for doubt in line.get("doubts", ()):
            self._screen.line(("Doubt: ", "yellow"), one_line(doubt, 200), margin="  ")

    def progress(self, done: int, total: int, running: int, usd: float | None) -> None:
        self._total = total
        if self._screen.is_terminal:
            text = f"{done:,} of {total:,} · {running:,} at work · {cost_text(usd)}"
            self._screen.progress(text, done, total)
