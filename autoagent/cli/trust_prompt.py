"""Showing what files would allow, and asking the user to trust them."""

import sys

from autoagent.config.trust import AskTrust, FileSet
from autoagent.ui.screen import Screen


def asking_for_trust() -> AskTrust | None:
    """For `require_trust`. `None` unless a person is at the terminal."""
    screen = Screen(sys.stderr)

    def ask(files: FileSet, why: str) -> bool:
        screen.line((f"{files.path} {why}.", "yellow"))
        show(screen, files)
        return (screen.ask("Trust it until it changes? [y/N] ") or "").lower() in ("y", "yes")

    return ask if sys.stdin and sys.stdin.isatty() and screen.is_terminal else None


def show(screen: Screen, files: FileSet) -> None:
    sets = "sets:" if files.grants else "sets nothing that needs trust."
    screen.line((str(files.path), "bold"), f" {sets}")
    for grant in files.grants:
        takes = f"  (takes {', '.join(grant.takes)} from your shell)" if grant.takes else ""
        screen.line(f"  {grant.name} = {grant.value}", (takes, "yellow"))
