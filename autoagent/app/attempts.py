"""Whether a run works once, or makes attempts: in turn, or side by side."""

from autoagent.app.attempt import Work, needs_agreement
from autoagent.core import events as ev
from autoagent.core.home import Home
from autoagent.core.records import Outcome
from autoagent.core.text import listed
from autoagent.engine.run import Run
from autoagent.workplace.copies import fits_unasked, plan_copy

SMALL_MODEL_ATTEMPTS = 3


def with_attempts(run: Run, work: Work) -> Outcome:
    started, root = run.state.delivery.attempts, run.state.frames.get(ev.ROOT)
    if not started and root and root.outcome:  # A kill came between its end and the run's.
        last = run.recorder.journal.last(ev.Picked, ev.Replied, ev.RunEnded, ev.Undone)
        if isinstance(last, ev.Picked) and last.outcome.status != "stopped":
            return last.outcome
        return work(run, 0)
    last = (
        None if started else run.recorder.journal.last(ev.Picked, ev.Told, ev.RunEnded, ev.Undone)
    )
    if isinstance(last, ev.Picked) and not last.number:  # The same, where no attempt stands.
        return last.outcome
    if not started and run.state.delivery.in_place:
        return _finish_in_place(run, work)
    if started[0].is_parallel if started else (run.settings.best_of or 1) > 1:
        from autoagent.app.best_of import best_of

        return best_of(run, work)
    if (most := _most(run)) == 1 and not started:
        return work(run, 0)
    from autoagent.app.in_turn import in_turn

    return in_turn(run, work, most)


def _finish_in_place(run: Run, work: Work) -> Outcome:
    """An earlier release began this attempt in the user's folder, so it is the last."""
    if done := [str(each.number) for each in run.state.delivery.in_place if each.findings]:
        rescued = run.workplace.users.get(Home).root / "rescued"
        run.recorder.tell_user(
            f"Attempt {listed(done, 5)} had completed. Its files are in {rescued}/{run.id}-at-*. "
            "The attempt that was under way goes on, and no other follows."
        )
    return work(run, 0)


def _most(run: Run) -> int:
    settings, place = run.settings, run.workplace
    if settings.attempts or settings.best_of:
        return settings.attempts or 1
    if not (settings.continuous and needs_agreement(run) and run.profile(None).name == "small"):
        return 1
    # Any of these could reach past a copy, to the user's own folder.
    is_open = settings.leave_running or settings.allow_write or run.is_conversation
    if is_open or any(not command.is_built_in for command in run.registry):
        return 1
    copy = plan_copy(place.users, run.recorder.journal.folder, "attempt", place.copy)
    return (
        SMALL_MODEL_ATTEMPTS
        if fits_unasked(place.users, copy, run.checkpoint, "\n".join(settings.goals))
        else 1
    )
