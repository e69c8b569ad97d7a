"""After a resume, bringing a frame's preamble up to date with the settings now in force."""

import re
from dataclasses import replace
from datetime import date

from autoagent.core.events import Briefed
from autoagent.core.profile import Persona
from autoagent.engine.frame import Frame


def update_preamble(frame: Frame) -> None:
    """Record a `Briefed`, but only if it says something new: it costs the server's cache."""
    run, opened, window, profile = frame.run, frame.opened, frame.state.window, frame.profile
    if frame.id in run.briefed or not opened.preamble:
        return
    run.briefed.add(frame.id)
    goals = run.settings.goals if opened.kind == "root" else ()
    persona = Persona(opened.name, opened.role, goals)
    situation = replace(frame.situation, history=(), context_tokens=frame.model.context_tokens)
    preamble = tuple(map(run.environment.redact, profile.preamble(persona, situation)))
    opening = None
    if profile.name != window.profile:
        task = "\n".join(goals) or frame.state.first_told
        opening = profile.opening(persona, situation, task).text
    elif _same_but_for_the_date("\n".join(window.preamble), "\n".join(preamble)):
        return
    run.recorder.record(
        Briefed(frame=frame.id, profile=profile.name, preamble=preamble, opening=opening)
    )


def _same_but_for_the_date(old: str, new: str) -> bool:
    parts = map(re.escape, new.split(date.today().isoformat()))
    return old == new or bool(re.fullmatch(r"\d{4}-\d\d-\d\d".join(parts), old))
