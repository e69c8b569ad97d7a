"""A small model says that it is done even when its change was refused, or failed."""

from autoagent.core.commands import Effect
from autoagent.core.events import ROOT
from autoagent.core.prompts import render
from autoagent.models.replies.moves import CHANGE, ROWS
from autoagent.proof.evidence import Evidence


def failed_change(evidence: Evidence) -> list[str]:
    """Why the work is not whole, if nothing has changed and the last try at it came to nothing."""
    run, root = evidence.run, evidence.run.state.frames.get(ROOT)
    if not (root and root.history) or evidence.has_worked:
        return []
    wanted, failed, ran = root.history[0].thoughts.plan, None, []
    for call in root.history:
        result, command = call.result, run.registry.find(call.result.name)
        if not command or command.finishes:
            continue
        effect, is_refused = command.called_with(call.args).effect, result.status == "refused"
        if is_refused and (result.name, call.args) in ran:
            # A repeated look is no loss to a question.
            failed = failed or (result if wanted == CHANGE else None)
            continue
        ran += [(result.name, call.args)] if result.status in ("ok", "error") else []
        # A script may be only a way to an answer, so the model's own word decides.
        may_change = wanted in (CHANGE, ROWS) or (is_refused and not wanted)
        if effect is Effect.WRITE or (effect is Effect.EXECUTE and may_change):
            failed = None if result.status == "ok" else result
        elif effect is Effect.EXECUTE and result.status == "ok":
            failed = None
    return [render("proof.failed_change", step=failed.step, name=failed.name)] if failed else []
