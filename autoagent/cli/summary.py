"""How a run ended, for people."""

from typing import TYPE_CHECKING

from autoagent.cli.changes import print_changes
from autoagent.cli.output import program
from autoagent.core.settings import Option
from autoagent.core.text import count_of
from autoagent.ui.plain import claims_text, cost_text, steps_text
from autoagent.ui.screen import Screen

if TYPE_CHECKING:
    from autoagent.runs.result import Result

STATUS_STYLES = {"completed": "bold green", "failed": "bold red"}


def print_summary(screen: Screen, result: "Result", cure: Option | None) -> None:
    """How the run ended, its files as they are on disk now, and how to go on."""
    screen.settle()
    screen.line()
    title = result.status.replace("_", " ").capitalize()
    style = STATUS_STYLES.get(result.status, "bold yellow")
    # A long answer would push the doubts out of the first lines.
    is_short = "\n" not in result.reason.strip()
    if is_short or not (result.doubts or result.unmet or screen.is_terminal):
        screen.line((f"{title}: ", style), result.reason)
        print_standing(screen, result)
    else:
        screen.line((f"{title}:", style))
        print_standing(screen, result)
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


def print_standing(screen: Screen, result: "Result", *, is_work: bool = True) -> None:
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
