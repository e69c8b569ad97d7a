"""How a turn ended, and how far that can be trusted."""

from collections.abc import Sequence

from acp import schema

from autoagent.acp.diffs import MAX_FILES, files_among
from autoagent.acp.markdown import fenced, literal
from autoagent.app.conversation import UndoneTurn
from autoagent.core.records import Outcome
from autoagent.core.text import count_of, listed
from autoagent.runs.apply import Application
from autoagent.ui.plain import claims_text


def stop_reason(outcome: Outcome) -> schema.StopReason:
    """The protocol's `refusal` drops the user's message, so giving up is an ordinary end."""
    if outcome.status == "capped":
        is_tokens = outcome.cure and outcome.cure.name == "max_tokens"
        return "max_tokens" if is_tokens else "max_turn_requests"
    return "cancelled" if outcome.status == "stopped" else "end_turn"


def has_answer(outcome: Outcome) -> bool:
    return outcome.status in ("completed", "partial")


def standing(outcome: Outcome) -> str:
    """In Markdown. It is empty after a plain answer that nothing speaks for or against."""
    parts = []
    if not has_answer(outcome):
        title = outcome.status.replace("_", " ").capitalize()
        parts.append(f"**{title}:** {literal(outcome.reason)}")
    if outcome.cure:
        parts.append(f"To go on, start the agent with `{outcome.cure}` and open this thread again.")
    elif outcome.status == "capped":
        parts.append("To go on, send another message.")
    parts += [f"**Not done:** {literal(text)}" for text in outcome.unmet]
    if outcome.doubts:
        doubts = (f"- {literal(doubt)}" for doubt in outcome.doubts)
        parts.append("\n".join([f"**{count_of(len(outcome.doubts), 'doubt')}:**", *doubts]))
    if outcome.claims:
        parts.append(claims_text([claim.model_dump() for claim in outcome.claims]))
    if outcome.proof:
        said = "Proven by" if outcome.verified else "It did pass"
        parts.append(f"{said} {literal(' and '.join(outcome.proof))}.")
    parts += map(literal, outcome.proof_notes)
    if outcome.check_output:
        parts.append(f"The check's last lines:\n{fenced(outcome.check_output)}")
    return "\n\n".join(parts)


def undone(turn: UndoneTurn) -> str:
    files, restored = turn.files, turn.files.restored
    lines = _listed(
        ("Put back", restored.put_back),
        ("Removed", restored.removed),
        (f"Copies are kept in {files.rescue}", restored.rescued),
        ("Could not be put back", restored.not_restored),
        ("Done elsewhere, and not taken back", files.lasting),
    )
    lines += files.about_commits()
    lines += ["Python's variables are gone."] * turn.lost_variables
    return "\n\n".join(map(literal, ["The last turn is undone.", *lines]))


def applied(application: Application) -> str:
    event, lines = application.event, list(application.notices)
    if event:
        files = [change for change in files_among(event.changes) if change.before != change.after]
        lines += _listed(
            ("Applied", [c.path for c in files if c.after]),
            ("Deleted", [c.path for c in files if not c.after]),
            ("Merged with your own changes", event.merged),
            ("The run's version is in", [event.kept_in] if event.kept_in else []),
            ("The work is on", [event.branch] if event.branch else []),
        )
        lines += [f"Not done: {text}" for _, text in event.problems or ()]
        lines += event.doubts
    return "\n\n".join(map(literal, lines or ["No file needed changing."]))


def _listed(*groups: tuple[str, Sequence[str]]) -> list[str]:
    return [f"{title}: {listed(names, MAX_FILES)}" for title, names in groups if names]
