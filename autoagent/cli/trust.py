"""`trust`."""

from typing import Annotated

from autoagent.cli import flags as f


def trust(
    forget: Annotated[bool, f.flag("--forget", "Take the trust back.")] = False,
    json: f.Json = False,
) -> None:
    """Show what this folder's .env would allow, and accept it as it is now.

    After any change to the file, it must be accepted again.
    """
    import os
    import sys
    from dataclasses import asdict
    from pathlib import Path

    from autoagent.cli.output import print_json
    from autoagent.config.acceptance import settings_files
    from autoagent.config.sources import trust_store
    from autoagent.core.environment import Environment
    from autoagent.core.errors import UsageError
    from autoagent.ui.screen import Screen

    screen = Screen(sys.stderr if json else None)
    if not (files := list(settings_files(Environment(os.environ), screen.line))):
        raise UsageError(f"There is no .env in {Path.cwd()}. Run this in the folder that holds it.")
    for file in files:
        if forget:
            trust_store().forget(file.path)
        else:
            file.accept()
        if json:
            grants = [asdict(grant) for grant in file.grants]
            about = {"file": str(file.path), "trusted": not forget, "allows": grants}
            print_json({"type": "trust", **about})
        elif forget:
            screen.line(f"{file.path} is no longer trusted.")
        else:
            sets = "sets:" if file.grants else "sets nothing that needs trust."
            screen.line((str(file.path), "bold"), f" {sets}")
            for grant in file.grants:
                takes = f"  (takes {', '.join(grant.takes)} from your shell)" if grant.takes else ""
                screen.line(f"  {grant.name} = {grant.value}", (takes, "yellow"))
            screen.line(
                "It is trusted until it changes, so its servers may get your shell's keys. "
                "To take that back: autoagent trust --forget"
            )
