"""The one loop. The root agent, a self-call, a sub-agent and a team member all run it."""

from autoagent.core.many_files import are_many_documents
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.text import one_line
from autoagent.engine import gate
from autoagent.engine.budget import near_cap
from autoagent.engine.frame import Frame
from autoagent.engine.instructing import give_started_skills
from autoagent.engine.preamble import update_preamble
from autoagent.engine.stuck import UNUSABLE_IN_A_ROW
from autoagent.engine.thinking import think

STEPS_FOR_A_FILE = 30


def work(frame: Frame) -> Outcome:
    """Work until the frame ends. Each move follows from the events, so this also resumes."""
    update_preamble(frame)
    state = frame.state
    with frame.closing:
        while state.outcome is None:
            frame.run.checkpoint()
            if not state.pending:
                frame.run.hear(frame.id)
            if state.pending:
                gate.dispatch_next(work, frame, state.pending)
            elif reason := _why_stuck(frame):
                frame.end(Outcome(status="stuck", reason=reason))
            else:
                give_started_skills(frame)
                _warn(frame)
                _point_out_map(frame)
                think(frame)
    if frame.opened.kind == "root" and state.outcome.status != "completed":
        return state.outcome.model_copy(update={"cure": frame.run.reserved.lacking})
    return state.outcome


def _why_stuck(frame: Frame) -> str | None:
    state = frame.state
    if state.unusable >= UNUSABLE_IN_A_ROW:
        return f"The model sent {state.unusable} unusable replies in a row."
    if frame.opened.file and state.steps >= STEPS_FOR_A_FILE:  # The other files need the steps.
        return f"It had no answer after {state.steps} steps."
    if state.only_text > 1:  # It has been asked once what it meant.
        said = one_line(state.window.turns[-1].replied.text, 300)
        return f"Twice in a row the model called no tool, not even task_complete. It said: {said}"
    # The calls of one reply can repeat each other before there is a chance to warn.
    was_warned = any(n.kind == "loop" for turn in state.window.turns[-2:-1] for n in turn.notes)
    if state.loops.is_stuck and (len(state.answered) < 2 or was_warned):
        return f"It kept repeating {', '.join(state.loops.repeated)} with the same result."
    return None


def _warn(frame: Frame) -> None:
    state, run = frame.state, frame.run
    if not state.window.turns:
        return
    last = state.window.turns[-1]
    if state.loops.should_warn and last.results and all(n.kind != "loop" for n in last.notes):
        failed = last.results[-1].status != "ok"
        frame.tell("loop", render("notices.loop", names=state.loops.repeated, failed=failed))
    cost = last.replied.cost_usd or last.replied.assumed_usd
    cap = near_cap(run.state, last.replied.usage.total, cost, run.reserved.held)
    if cap and not state.cap_warned:
        left = (run.state.started.step_cap or 0) - run.reserved.held.steps - run.state.steps
        if cap != "steps" or left > 0:
            frame.tell("cap", render("notices.cap", cap=cap, steps_left=left))


def _point_out_map(frame: Frame) -> None:
    """The prompt speaks of `files=` only if the documents were there at the start."""
    turns = frame.state.window.turns
    results = turns[-1].results if turns and not frame.profile.guard else ()
    if not are_many_documents(c.path for r in results for c in r.changes if not c.before):
        return
    text = render("notices.many_files")
    has_code = any(command.name == "execute_python_code" for command in frame.commands)
    if has_code and all(note.text != text for turn in turns for note in turn.notes):
        frame.tell("guidance", text)
