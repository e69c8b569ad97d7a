"""`run` and `resume`."""

from pathlib import Path
from typing import Annotated, Any

from autoagent.cli import flags as f
from autoagent.cli.detaching import need_own_process
from autoagent.cli.flags import flag
from autoagent.core.settings import SETTINGS

_Detach = Annotated[bool, flag("--detach", "Go on in the background, as with -c.")]


@f.with_settings(SETTINGS, goal_file="goals", ai_settings="resources", detach="overnight")
def run(
    goal_file: Annotated[Path | None, flag("--goal-file FILE", "A file that holds a goal.")] = None,
    ai_settings: Annotated[
        Path | None, flag("-C --ai-settings FILE", "AutoGPT's ai_settings.yaml.")
    ] = None,
    detach: _Detach = False,
    json: f.Json = False,
    **options: Any,
) -> None:
    """Work on goals until they are met or a cap is reached.

    \b
    Examples:
      autoagent run --goal "Write a haiku about rain to haiku.txt"
      autoagent run -c -l 30 --max-cost 1 -f sales.csv --goal "Chart sales by month"
      autoagent run -c -w . --check "pytest tests" --goal "Make the tests pass"
      autoagent run --overnight --detach -w . --goal-file tonight.md
      autoagent run --job weekly --set region=North
    """
    need_own_process(detach)
    from autoagent.cli.run_agent import start

    if options["job"]:
        _ask_for_trust(options)
        options["continuous"] = options["continuous"] is not False
    start(options, goal_file, ai_settings, json, detach)


def _ask_for_trust(options: dict[str, Any]) -> None:
    """At a terminal. Elsewhere the run itself refuses, and the job's record says so."""
    from autoagent.cli.trust_prompt import asking_for_trust

    if ask := asking_for_trust():
        from autoagent.cli.settings_files import from_files, over_job
        from autoagent.config.acceptance import job_files
        from autoagent.config.sources import load_environment
        from autoagent.config.trust import require_trust
        from autoagent.jobs.files import read_trusted
        from autoagent.jobs.job import locate_job

        folder, environment = locate_job(options["job"]), load_environment()
        require_trust(job_files(folder, environment), ask)
        from_files(over_job(options, read_trusted(folder, environment).options))


@f.with_settings(
    (name for name, setting in SETTINGS.items() if setting.on_resume != "fixed"), detach="overnight"
)
def resume(
    run: f.Run = None,
    message: Annotated[str | None, flag("-m --message TEXT", "A follow-up, or a hint.")] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    detach: _Detach = False,
    json: f.Json = False,
    **options: Any,
) -> None:
    """Go on with a run after any stop.

    It keeps the run's settings, except for the flags given here. --deny adds to the run's
    denials, and -l N allows N more steps.

    \b
    Examples:
      autoagent resume -l 20
      autoagent resume --message "Now add a chart"
    """
    need_own_process(detach)
    from autoagent.cli.run_agent import go_on

    go_on(run, message, {"workspace": workspace, **options}, json, detach)
