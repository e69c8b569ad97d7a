"""Closing the calls that a crash, a cap or Ctrl-C left open. They are never run again."""

import json

from autoagent.core.events import CallFinished
from autoagent.core.prompts import render
from autoagent.core.text import clip_middle, one_line
from autoagent.engine.recorder import Recorder
from autoagent.engine.state import OpenCall, RunState
from autoagent.journal.snapshots import Tracker

_SHOWN = 2_000
_FILES_NAMED = 20


def close_open_calls(recorder: Recorder, tracker: Tracker) -> None:
    """Innermost first. A reentrant call stays open, and the loop goes on with it."""
    state = recorder.state
    for call in reversed(list(state.calls.values())):
        started = call.started
        if _can_go_on(state, call):
            continue
        changes = tracker.changes() if started.tracked else []
        files = [c.path for c in changes if (c.after or c.before).kind != "folder"]  # type: ignore[union-attr]
        answers = [
            {"task": one_line(task, 200), "answer": outcome.reason}
            for task, outcome in call.answers
            if outcome.status == "completed"
        ]
        values = json.dumps(answers, ensure_ascii=False, indent=0) if answers else None
        text = render(
            "notices.interrupted",
            step=started.step,
            tracked=started.tracked,
            files=files[:_FILES_NAMED],
            more=max(len(files) - _FILES_NAMED, 0),
            answers=values and clip_middle(values, _SHOWN),
        )
        finished = CallFinished(
            frame=started.frame,
            step=started.step,
            call=started.call,
            name=started.name,
            from_code=started.from_code,
            status="unknown",
            text=text,
            changes=tuple(changes),
        )
        recorder.record(finished, whole=values)


def _can_go_on(state: RunState, call: OpenCall) -> bool:
    """Only if the calls that drive its frame can go on too."""
    started = call.started
    drivers = (c for c in state.calls.values() if started.frame in c.children)
    return (
        started.reentrant
        and not (started.from_code or started.tracked)
        and all(_can_go_on(state, driver) for driver in drivers)
    )
