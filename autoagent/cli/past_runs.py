"""Listing, printing, undoing and deleting the runs that the journals hold."""

import sys
import time
from contextlib import suppress
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import Any

import typer

from autoagent.cli.changes import print_application
from autoagent.cli.flags import DEFAULT_WORKSPACE, named
from autoagent.cli.output import print_json
from autoagent.cli.summary import print_summary
from autoagent.config.sources import home_of, load_environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import Event, Replied, RunEnded, RunStarted, Undone
from autoagent.core.home import Home
from autoagent.core.text import count_of, listed, one_line, size_text
from autoagent.engine.state import RunState
from autoagent.journal.runs import find_run, is_running, run_folders
from autoagent.journal.store import FILE_NAME, DamagedJournalError, Journal
from autoagent.runs.apply import apply
from autoagent.runs.delete import delete, is_waiting, keep_waiting_work
from autoagent.runs.diff import UNRECORDED, patch_of
from autoagent.runs.result import EXIT_CODES, as_json, result_of
from autoagent.runs.revert import Undo
from autoagent.runs.undo import recover, undo
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.screen import Screen
from autoagent.ui.terminal import Terminal, call_text

_PATHS_LISTED = 20
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan", "d": "bold"}


def list_runs(workspace: Path | None, as_lines: bool) -> None:
    rows = [_row(folder) for folder in run_folders(home_of(load_environment()), workspace)]
    screen = Screen()
    if as_lines:
        for row in rows:
            print_json(row)
    elif not rows:
        screen.line('No runs yet. Start one with: autoagent run --goal "..."')
    for place in () if as_lines else dict.fromkeys(row["workspace"] for row in rows):
        screen.line((place or "Workspace unknown", "bold"))
        for row in (row for row in rows if row["workspace"] == place):
            head = f"  {row['run']}  {row['status']:<11} {count_of(row['steps'], 'step'):>9}  "
            screen.line(
                head, (one_line(" ".join(row["goals"]), max(screen.width - len(head), 20)), "dim")
            )
            if row["doing"]:
                screen.line((f"now: {row['doing']}", "dim"), margin="    ")
            if row["is_waiting"]:
                screen.line(("Its work waits for `apply`.", "yellow"), margin="    ")


def _row(folder: Path) -> dict[str, Any]:
    row: dict[str, Any] = {"type": "run", "run": folder.name, "status": "damaged", "steps": 0}
    row |= {"goals": [], "workspace": None, "model": None, "started": None, "doing": None}
    row["is_waiting"] = False
    try:
        with Journal(folder) as journal:
            starts, step = journal.find(RunStarted), journal.last(Replied)
            last = journal.last(RunStarted, RunEnded, Undone)
    except DamagedJournalError:
        return row
    except AutoagentError:
        return row | {"status": "unreadable"}
    if isinstance(last, RunEnded):
        row["status"] = last.outcome.status
    else:
        unended = "running" if is_running(folder) else "interrupted"
        row["status"] = "undone" if isinstance(last, Undone) else unended
    row["is_waiting"] = row["status"] != "running" and is_waiting(folder)
    if row["status"] == "running":
        chosen = step and step.decision
        row["doing"] = one_line(call_text(chosen.name, chosen.args), 80) if chosen else "thinking"
    if starts:
        settings = starts[-1].settings
        row |= {"goals": settings.goals, "workspace": settings.workspace, "model": starts[-1].model}
        row["started"] = datetime.fromtimestamp(starts[0].time).astimezone().isoformat()
    return row | {"steps": step.step if step else 0}


def run_to_read(home: Home, run: str | None, workspace: Path) -> Path:
    """As `find_run`. With no -w and no run in ./workspace, the workspace that we stand in."""
    places = [workspace] if named(workspace) else [workspace, Path.cwd(), *Path.cwd().parents]
    place = next((place for place in places if run_folders(home, place)), workspace)
    return find_run(home, run, place.resolve())


def _run_and_paths(home: Home, run: str | None, only: list[str]) -> tuple[str | None, list[str]]:
    """RUN may follow the paths. A mere year or date, though it starts an id, is a folder's name."""
    if run is None and len(only) > 1:
        last = only[-1]
        for name in (folder.name for folder in run_folders(home)):
            if name.endswith(f"-{last}") or ("-" in last and name.startswith(last)):
                return last, only[:-1]
    return run, only


def diff_run(
    run: str | None, workspace: Path, stat: bool, only: list[str], readable: bool | None
) -> None:
    environment = load_environment()
    home = home_of(environment)
    run, only = _run_and_paths(home, run, only)
    readable = sys.stdout.isatty() if readable is None else readable
    folder = run_to_read(home, run, workspace)
    patch = patch_of(folder, home, stat=stat, only=only, readable=readable)
    if readable or sys.stdout.isatty():
        screen = Screen()
        for line in environment.redact(patch.data.decode(errors="replace")).splitlines():
            screen.line((line, _DIFF_STYLES.get(line[:1], "")))
    else:  # The exact bytes, or the patch would not apply.
        sys.stdout.flush()
        sys.stdout.buffer.write(patch.data)
    notes = Screen(sys.stderr)
    if patch.ignored:
        notes.line(f"Left out: {count_of(len(patch.ignored), 'ignored file')}.")
    if patch.not_kept:
        notes.line(f"Left out, as secret or too large: {listed(patch.not_kept, _PATHS_LISTED)}")
    if not patch.is_whole:
        notes.line(UNRECORDED)
    elif not (patch.data or patch.ignored or patch.not_kept):
        notes.line("No change of the run is left there." if only else "The run changed no file.")


def show_run(run: str | None, workspace: Path, full: bool, as_lines: bool) -> None:
    folder = run_to_read(home_of(load_environment()), run, workspace)
    terminal, state = Terminal(Screen(), whole_results=full), RunState()
    with Journal(folder) as journal:
        for _, event, stands in journal.history():
            state.apply(event, stands)
            if as_lines:
                print_json(event.model_dump())
            else:
                terminal(event)
    if not state.has_begun:
        raise AutoagentError(f"Run {folder.name} has not begun.")
    if as_lines:
        print_json(as_json(result_of(state)))
    elif is_running(folder):
        terminal.screen.settle()
        terminal.screen.line("\nThe run is still at work.")
    else:
        cure = state.outcome.cure if state.outcome else None
        print_summary(terminal.screen, result_of(state), cure)


def apply_run(
    run: str | None, workspace: Path, only: list[str], attempt: int | None, as_lines: bool
) -> None:
    environment = load_environment()
    home = home_of(environment)
    run, only = _run_and_paths(home, run, only)
    folder = run_to_read(home, run, workspace)
    done = apply(folder, environment, home, named(workspace), only, attempt)
    screen, result = Screen(sys.stderr if as_lines else sys.stdout), done.result
    for text in done.notices:
        screen.line((text, "yellow"))
    if as_lines:
        print_json(as_json(result))
    elif done.event is None:
        screen.line(f"No work of run {folder.name} is waiting.")
    else:
        print_application(screen, done.event, result)
    if done.event and done.event.problems:
        raise typer.Exit(EXIT_CODES["partial"])


def undo_run(
    run: str | None, workspace: Path, to_step: int, only: list[str], force: bool, as_lines: bool
) -> None:
    environment = load_environment()
    home = home_of(environment)
    run, only = _run_and_paths(home, run, only)
    folder = find_run(home, run, workspace.resolve())
    done = undo(folder, to_step, force, environment, home, named(workspace), only=only)
    restored = done.restored
    if as_lines:
        fields = asdict(done)
        fields["rescue"] = done.rescue and str(done.rescue)
        paths = fields.pop("restored")
        print_json({"type": "undo", "run": folder.name, **fields, **paths})
    else:
        _describe(done, folder.name, to_step)
    if restored.not_restored:
        raise typer.Exit(1)


def _describe(done: Undo, run: str, to_step: int) -> None:
    screen, restored = Screen(), done.restored
    if done.inside and done.only:
        screen.line(f"The files go back to before step {done.inside}, as steps ran inside it.")
    elif done.inside == to_step:
        screen.line(f"Step {to_step} is undone too: later steps ran inside it.")
    elif done.inside:
        screen.line(f"Step {to_step} lies inside step {done.inside}, which is undone whole.")
    for title, paths in (
        ("Put back", restored.put_back),
        ("Removed", restored.removed),
        ("Dropped from the run's copy", done.dropped),
        (f"Copies are kept in {done.rescue}", restored.rescued),
        ("`autoagent recover` has further versions of", restored.in_snapshots),
        ("Left as they are, with no snapshot to put back", restored.not_restored),
        ("Left as they are, having changed after the run was killed", done.changed_later),
        ("Outside the workspace, so not undone", done.lasting),
    ):
        if paths:
            screen.line(
                (f"{title}: ", "bold"), listed(sorted(paths, key=is_clutter), _PATHS_LISTED)
            )
    for line in done.about_commits():
        screen.line(line)
    if not (restored.put_back or restored.removed or restored.not_restored or done.dropped):
        screen.line("No file needed putting back.")
    if done.only:
        screen.line(f"Run {run} keeps its steps and its other changes.")
    else:
        where = f"after step {done.to_step}" if done.to_step else "at its start"
        screen.line(f"Run {run} now stands {where}; resume goes on from there.")


def recover_file(file: str, run: str | None, workspace: Path, step: int, output: Path) -> None:
    home = home_of(load_environment())
    parts = recover(find_run(home, run, workspace.resolve()), file, step, home)
    try:
        with output.open("xb") as target:
            target.writelines(parts)
    except OSError as error:
        raise UsageError(f"Cannot write {output}: {error.strerror}. Change -o.") from error
    Screen().line(f"Wrote {file}, as it was before step {step}, to {output}.")


def delete_runs(runs: list[str], days: float | None, workspace: Path | None) -> None:
    if bool(runs) == (days is not None) or not all(runs) or (days or 0) < 0:
        raise UsageError("Name the runs to delete, or give --older-than DAYS (0 or more).")
    environment = load_environment()
    home = home_of(environment)
    if days is None:
        folders = list(dict.fromkeys(find_run(home, run, DEFAULT_WORKSPACE) for run in runs))
    else:
        folders = [
            folder
            for folder in run_folders(home, workspace)
            if _last_used(folder) < time.time() - days * 86_400 and not is_running(folder)
        ]
    for folder in list(filter(is_waiting, folders)):
        if days is not None:
            folders.remove(folder)
            Screen().line(
                f"Run {folder.name} stays, as its work waits. `apply` or `undo` it first."
            )
        elif kept := keep_waiting_work(folder, home):
            Screen().line(
                f"The work of run {folder.name} was not applied. Its files are in {kept}."
            )
    freed = delete(folders, environment, home)
    Screen().line(f"Deleted {count_of(len(folders), 'run')}, freeing {size_text(freed)}.")


def _last_used(folder: Path) -> float:
    """The file's own time will not do: a killed run's newest events are still in SQLite's log."""
    with suppress(AutoagentError), Journal(folder) as journal:
        last: Event | None = journal.last()
        if last:
            return last.time
    return (folder / FILE_NAME).stat().st_mtime
