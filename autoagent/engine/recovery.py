"""Closing the calls that a crash, a cap or Ctrl-C left open. They are never run again."""

import json
import os
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath

from autoagent.core.decoding import unescape_name
from autoagent.core.environment import Environment
from autoagent.core.events import CallFinished
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.core.text import clip_middle, one_line
from autoagent.engine.commits import commits_of, commits_of_user
from autoagent.engine.recorder import Recorder
from autoagent.engine.state import OpenCall, RunState
from autoagent.journal.heartbeat import last_alive
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.store import Tracker
from autoagent.workplace.after_kill import changed_after, take_disarmed, take_news
from autoagent.workplace.place import TrackedWorkplace
from autoagent.workspace.disk import parent_of
from autoagent.workspace.paths import Workspace

_DRAFT = re.compile(r"\.autoagent-[0-9a-f]{12}\.tmp")

_SHOWN = 2_000
_FILES_NAMED = 20


def close_open_calls(
    recorder: Recorder,
    tracker: Tracker,
    place: TrackedWorkplace | None = None,
    *,
    is_gone: bool = False,
) -> list[str]:
    """Innermost first. A reentrant call stays open, and the loop goes on with it.

    Returns the paths that changed only after a killed call had died. They are the user's work.
    `place` is given if this very process made the calls.
    `is_gone` says that the copy in which the calls worked is no longer there.
    """
    state, services = recorder.state, place.services if place else None
    later: list[str] = []
    disarmed = take_disarmed(tracker.folder)
    for call in reversed(list(state.calls.values())):
        started = call.started
        if _can_go_on(state, call):
            continue
        changes = tracker.changes() if started.tracked and not is_gone else []
        changes = _without_drafts(tracker.root, changes)
        changes = place.own_when_cut_off(changes) if place else changes
        changes = _without_protected(state, changes) if started.guarded else changes
        end = min(last_alive(recorder.journal.folder, started.time), time.time())
        is_shared = not (state.delivery.copy or started.in_attempt)  # Nobody else writes to a copy.
        own = [
            c
            for c in changes
            if c.path in disarmed
            or not (is_shared and changed_after(tracker.root / unescape_name(c.path), end))
        ]
        theirs = sorted(set(changes) - set(own), key=lambda change: change.path)
        later += [change.path for change in theirs]
        if services and started.tracked:  # A stopped command's commits are still in the mirror.
            own += services.get(Sandbox).take_git_changes()
        answers = _answers(call)
        finished = CallFinished(
            # The hours for which a run lay dead do not count towards --max-minutes.
            time=max(end, state.last_time),
            frame=started.frame,
            step=started.step,
            call=started.call,
            index=started.index,
            name=started.name,
            from_code=started.from_code,
            status="unknown",
            text=_account(call, changes, answers),
            changes=tuple(own),
            later_changes=tuple(theirs),
            commits=commits_of(state, tracker, own, services) if started.tracked else (),
            users_commits=commits_of_user(tracker, own, services) if services else (),
        )
        recorder.record(finished, whole=answers)
    if said := take_news(tracker.folder):
        recorder.tell_user(said)
    if later:
        names = one_line(", ".join(later), 200)
        recorder.tell_user(f"Changed after the run was killed, so undo will leave them: {names}")
    return later


def _can_go_on(state: RunState, call: OpenCall) -> bool:
    """Only if the calls that drive its frame can go on too."""
    started = call.started
    drivers = (c for c in state.calls.values() if started.frame in c.children)
    return (
        started.reentrant
        and not (started.from_code or started.tracked)
        and all(_can_go_on(state, driver) for driver in drivers)
    )


def _without_drafts(root: Path, changes: list[FileChange]) -> list[FileChange]:
    """Remove what a killed write left: half of the new file, or the old one that it swapped out."""
    drafts = [c for c in changes if not c.before and _DRAFT.fullmatch(c.path.rpartition("/")[2])]
    rest = [change for change in changes if change not in drafts]
    replaced = {change.before.digest for change in rest if change.before}
    linked = {change.after.digest for change in rest if change.after and change.after.links}
    for draft in drafts:
        # Any other content that was swapped out is a save of the user's.
        if replaced and draft.after and draft.after.digest not in replaced | linked:
            rest.append(draft)
        else:
            with (
                suppress(OSError),
                parent_of(root, file := root / unescape_name(draft.path)) as folder,
            ):
                os.unlink(file.name, dir_fd=folder)
    return rest


def _without_protected(state: RunState, changes: list[FileChange]) -> list[FileChange]:
    """The guard held what was there before the run. A new match of a glob may be the run's."""
    is_protected = Workspace(state.started.settings, Environment({})).is_protected
    made = {c.path for c in (*changes, *state.changes.values()) if not c.before}

    def was_guarded(path: str) -> bool:
        names = map(str, (PurePosixPath(path), *PurePosixPath(path).parents))
        return any(name not in made and is_protected(name) for name in names)

    return [change for change in changes if not was_guarded(change.path)]


def _answers(call: OpenCall) -> str | None:
    answers = [
        {"task": one_line(task, 200), "answer": outcome.reason}
        for task, outcome in call.answers
        if outcome.status == "completed"
    ]
    return json.dumps(answers, ensure_ascii=False, indent=0) if answers else None


def _account(call: OpenCall, changes: Sequence[FileChange], answers: str | None) -> str:
    files = [c.path for c in changes if (s := c.after or c.before) and s.kind != "folder"]
    return render(
        "notices.interrupted",
        step=call.started.step,
        tracked=call.started.tracked,
        files=files[:_FILES_NAMED],
        more=max(len(files) - _FILES_NAMED, 0),
        answers=answers and clip_middle(answers, _SHOWN),
    )
