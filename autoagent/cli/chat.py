"""`chat`."""

from typing import Annotated, Any

from autoagent.cli import flags as f
from autoagent.core.settings import FOR_JOBS, SETTINGS


@f.with_settings([name for name in SETTINGS if name not in FOR_JOBS], go_on="files", resume="files")
def chat(
    go_on: Annotated[bool, f.flag("--continue", "Go on with the workspace's newest run.")] = False,
    resume: Annotated[str | None, f.flag("--resume RUN", "Go on with that run.")] = None,
    json: f.Json = False,
    **options: Any,
) -> None:
    """Talk with the agent. In a repository with no ./workspace, it works on the repository.

    What only reads runs unasked. Type /help there for the commands and keys.
    """
    from autoagent.cli.conversation import converse

    converse(options, "" if go_on and resume is None else resume, json)
