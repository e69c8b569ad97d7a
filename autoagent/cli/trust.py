"""`trust`, and asking for it."""

from typing import TYPE_CHECKING, Annotated

from autoagent.cli import flags as f

if TYPE_CHECKING:
    from autoagent.config.trust import AskTrust, FileSet
    from autoagent.ui.screen import Screen


def trust(
    forget: Annotated[bool, f.flag("--forget", "Take the trust back.")] = False,
    json: f.Json = False,
) -> None:
    """Show what this folder's autoagent.toml, .env and jobs would allow, and accept them.

    After any change to one of them, it must be accepted again.
    """
    import os
    import sys
    from dataclasses import asdict
    from pathlib import Path

    from autoagent.cli.output import print_json
    from autoagent.config.acceptance import JOB_FILE, JOBS, dotenv_files, job_files
    from autoagent.config.sources import dotenv_path, trust_store
    from autoagent.config.trust import accept
    from autoagent.core.environment import Environment
    from autoagent.core.errors import UsageError
    from autoagent.ui.screen import Screen

    screen, shell = Screen(sys.stderr if json else None), Environment(os.environ)
    files = [dotenv_files(path, shell, screen.line)] if (path := dotenv_path()) else []
    files += [job_files(job.parent, shell) for job in sorted(JOBS.glob(f"*/{JOB_FILE}"))]
    if not files:
        raise UsageError(f"There is no .env in {Path.cwd()}. Run this in the folder that holds it.")
    for file in files:
        if forget:
            trust_store().forget(file.path)
        else:
            accept(file)
        if json:
            grants = [asdict(grant) for grant in file.grants]
            about = {"file": str(file.path), "trusted": not forget, "allows": grants}
            print_json({"type": "trust", **about})
        elif forget:
            screen.line(f"{file.path} is no longer trusted.")
        else:
            _show(screen, file)
            screen.line(
                "It is trusted until it changes, so its servers may get your shell's keys. "
                "To take that back: autoagent trust --forget"
            )


def asking_for_trust() -> "AskTrust | None":
    """For `require_trust`. `None` unless a person is at the terminal."""
    import sys

    from autoagent.ui.screen import Screen

    screen = Screen(sys.stderr)

    def ask(files: "FileSet", why: str) -> bool:
        screen.line((f"{files.path} {why}.", "yellow"))
        _show(screen, files)
        return (screen.ask("Trust it until it changes? [y/N] ") or "").lower() in ("y", "yes")

    return ask if sys.stdin and sys.stdin.isatty() and screen.is_terminal else None


def _show(screen: "Screen", files: "FileSet") -> None:
    sets = "sets:" if files.grants else "sets nothing that needs trust."
    screen.line((str(files.path), "bold"), f" {sets}")
    for grant in files.grants:
        takes = f"  (takes {', '.join(grant.takes)} from your shell)" if grant.takes else ""
        screen.line(f"  {grant.name} = {grant.value}", (takes, "yellow"))
