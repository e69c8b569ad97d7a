"""How a run ended, for people."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from autoagent.cli.changes import print_changes
from autoagent.cli.output import program
from autoagent.core.settings import Option
from autoagent.core.text import count_of, listed
from autoagent.snapshots.ranks import is_clutter
from autoagent.ui.plain import claims_text, cost_text, steps_text
from autoagent.ui.screen import Screen

if TYPE_CHECKING:
    from autoagent.app.conversation import UndoneTurn
    from autoagent.runs.result import Result

_STATUS_STYLES = {"completed": "bold green", "failed": "bold red"}


def print_summary(screen: Screen, result: "Result", cure: Option | None) -> None:
    """How the run ended, its files as they are on disk now, and how to go on."""
    screen.settle()
    screen.line()
    title = result.status.replace("_", " ").capitalize()
    style = _STATUS_STYLES.get(result.status, "bold yellow")
    # A long answer would push the doubts out of the first lines.
    is_short = "\n" not in result.reason.strip()
    if is_short or not (result.doubts or result.unmet or screen.is_terminal):
        screen.line((f"{title}: ", style), result.reason)
        _print_standing(screen, result)
    else:
        screen.line((f"{title}:", style))
        _print_standing(screen, result)
        screen.markdown(result.reason)
    print_changes(screen, result)
    figures = (count_of(result.steps, "step"), count_of(result.usage.total, "token"))
    screen.line((" · ".join((*figures, cost_text(result.cost_usd))), "dim"))
    for use in result.models if len(result.models) > 1 else ():
        share = f"{use['model']}: {steps_text(use['steps'])} · {cost_text(use['cost_usd'])}"
        screen.line((share, "dim"), margin="  ")
    if result.status != "completed":
        command = f"{program()} resume {result.run}"
        more = ' --message "..."' * (result.status in ("stuck", "gave_up", "partial"))
        screen.line("To go on: ", (f"{command} {cure}" if cure else command + more, "bold"))


def print_turn(
    screen: Screen, result: "Result", cure: Option | None, processes: Sequence[str]
) -> None:
    """The end of a conversation's turn. What matters most comes last, beside the prompt."""
    screen.line()
    if result.status in ("completed", "partial"):
        screen.markdown(result.reason)
    else:
        title = result.status.replace("_", " ").capitalize()
        screen.line((f"{title}: ", _STATUS_STYLES.get(result.status, "bold yellow")), result.reason)
    has_changed = bool(result.files or result.deleted or result.commits or result.conflicts)
    if has_changed or result.refused_hosts or not result.all_changes_known:
        screen.line()
        print_changes(screen, replace(result, is_waiting=False))
    if has_changed and result.is_waiting:
        screen.line(("/apply merges it in now.", "dim"))
    _print_standing(screen, result, is_work=has_changed)
    figures = [f"{count_of(result.usage.total, 'token')} so far", cost_text(result.cost_usd)]
    figures += [f"running: {listed(processes, 3)}"] if processes else []
    screen.line((" · ".join(figures), "dim"))
    if cure:
        screen.line("To go on: ", (f"{program()} chat --resume {result.run} {cure}", "bold"))


def print_undone_turn(screen: Screen, undone: "UndoneTurn") -> None:
    files, restored = undone.files, undone.files.restored
    for title, names in (
        ("Put back", restored.put_back),
        ("Removed", restored.removed),
        ("Dropped from the copy", files.dropped),
        (f"Copies are kept in {files.rescue}", restored.rescued),
        ("Could not be put back", restored.not_restored),
        ("Outside the workspace, so not undone", files.lasting),
    ):
        if names:
            screen.line((f"{title}: ", "bold"), listed(sorted(names, key=is_clutter), 10))
    for line in files.about_commits():
        screen.line(line)
    screen.line(
        "The last turn is undone." + " Python's variables are gone." * undone.lost_variables
    )


def _print_standing(screen: Screen, result: "Result", *, is_work: bool = True) -> None:
    """How far the ending can be trusted."""
    for text in result.unmet:
        screen.line(("Not done: ", "bold yellow"), text)
    if result.doubts:
        screen.line((f"Done with {count_of(len(result.doubts), 'doubt')}:", "bold yellow"))
    for doubt in result.doubts:
        screen.line("- ", doubt, margin="  ", hang=2)
    for each in result.assumptions:
        screen.line(("Assumed: ", "yellow"), f"{each['question']} {each['default']}")
    for text in result.unread:
        screen.line(("Not read yet; `resume` passes it on: ", "yellow"), text)
    if result.claims:
        screen.line((claims_text(result.claims), "dim"))
    if result.proof:
        said = "Proven by " if result.verified else "It did pass "
        screen.line((said + " and ".join(result.proof) + ".", "green" * result.verified))
    elif result.status == "completed" and is_work and not (result.doubts or result.replayed):
        advice = "" if result.proof_notes else " --check or --verify would test it."
        screen.line((f"Done on the model's own word.{advice}", "dim"))
    for note in result.proof_notes:
        screen.line(note)
    if result.check_output:
        screen.line("The check's last lines:")
        screen.line((result.check_output, "dim"), margin="  ")
