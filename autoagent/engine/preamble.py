"""Bringing a frame's preamble up to date, after a resume or a change of model."""

import re
from dataclasses import replace
from datetime import date

from autoagent.core.events import Briefed
from autoagent.core.profile import Persona
from autoagent.engine.frame import Frame
from autoagent.engine.lean import lean
from autoagent.window.messages import refitted


def update_preamble(frame: Frame) -> None:
    if frame.id not in frame.run.briefed and frame.opened.preamble:
        frame.run.briefed.add(frame.id)
        rebrief(frame)


def rebrief(frame: Frame) -> None:
    """Record a `Briefed`, but only if it says something new: it costs the server's cache."""
    run, window, owner = frame.run, frame.state.window, frame.state
    while not owner.opened.preamble and owner.opened.parent is not None:  # It has its caller's.
        owner = run.state.frames[owner.opened.parent]
    opened = owner.opened
    profile = lean(frame.profile) if opened.file and not frame.opened.file else frame.profile
    goals = run.settings.goals if opened.kind == "root" else ()
    persona = Persona(opened.name, opened.role, goals)
    situation = replace(frame.situation, history=(), context_tokens=frame.model.context_tokens)
    preamble = tuple(map(run.environment.redact, profile.preamble(persona, situation)))
    opening = None
    if profile.name != window.profile:
        task = "\n".join(goals) or owner.first_told
        opening = None if opened.file else profile.opening(persona, situation, task).text
    if opened.kind == "member" and frame.is_on_fallback:  # No compaction shortens an opening.
        fitted = refitted(opening or window.opening, frame.context_tokens, run.tokens)
        opening = None if fitted == window.opening else fitted
    is_same = _same_but_for_the_date("\n".join(window.preamble), "\n".join(preamble))
    if is_same and profile.name == window.profile and not opening:
        return
    run.recorder.record(
        Briefed(frame=frame.id, profile=profile.name, preamble=preamble, opening=opening)
    )


def _same_but_for_the_date(old: str, new: str) -> bool:
    parts = map(re.escape, new.split(date.today().isoformat()))
    return old == new or bool(re.fullmatch(r"\d{4}-\d\d-\d\d".join(parts), old))
