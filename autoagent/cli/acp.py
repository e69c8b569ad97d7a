"""`acp`."""

from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any

import typer

from autoagent.cli import flags as f
from autoagent.core.errors import UsageError
from autoagent.core.extras import install_hint
from autoagent.core.settings import FOR_JOBS, SETTINGS


@f.with_settings(name for name in SETTINGS if name not in ("goals", "workspace", *FOR_JOBS))
def acp(
    within: Annotated[
        Path | None, f.flag("-w --workspace DIR", "Refuse any session outside this folder.")
    ] = None,
    json: Annotated[bool, typer.Option("--json", hidden=True)] = False,
    **options: Any,
) -> None:
    """Serve an editor, by the Agent Client Protocol on standard input and output.

    The editor starts this. Each of its sessions is a run in the folder that it names.
    """
    if find_spec("acp") is None:
        raise UsageError(f'This needs the "acp" extra. {install_hint("acp")}')
    from autoagent.acp.stdio import serve
    from autoagent.config.options import read_options

    read_options(options)  # A bad flag is reported at once.
    serve(options, within and within.expanduser().resolve())
