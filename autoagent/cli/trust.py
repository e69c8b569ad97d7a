"""`trust`."""

from typing import Annotated

from autoagent.cli import flags as f


def trust(
    forget: Annotated[bool, f.flag("--forget", "Take the trust back.")] = False,
    json: f.Json = False,
) -> None:
    """Show what this folder's autoagent.toml, .env and jobs would allow, and accept them.

    After any change to one of them, it must be accepted again.
    """
    import sys
    from dataclasses import asdict
    from pathlib import Path

    from autoagent.cli.output import print_json
    from autoagent.cli.trust_prompt import show
    from autoagent.config.sources import trust_store
    from autoagent.config.to_trust import files_to_trust, paths_to_trust
    from autoagent.config.trust import FileSet, accept
    from autoagent.core.errors import UsageError
    from autoagent.ui.screen import Screen

    screen, problems = Screen(sys.stderr if json else None), list[str]()
    if forget:  # Even from a file that cannot be read now.
        found = [FileSet(path, {}, ()) for path in paths_to_trust()]
    else:
        found = list(files_to_trust(screen.line, problems.append))
    if not (found or problems):
        raise UsageError(
            f"There is no .env, autoagent.toml or job in {Path.cwd()}. "
            "Run this in the folder that holds it."
        )
    for files in found:
        if json:
            grants = [asdict(grant) for grant in files.grants]
            about = {"file": str(files.path), "trusted": not forget, "allows": grants}
            print_json({"type": "trust", **about})
        elif forget:
            screen.line(f"{files.path} is no longer trusted.")
        elif files.files:
            show(screen, files)
        else:
            screen.line(f"{files.path} is gone, and runs will go on without it.")
        if forget:
            trust_store().forget(files.path)
        elif files.files:
            accept(files)
        else:
            trust_store().note_gone(files.path)
    if any(files.files for files in found) and not json:
        screen.line(
            "Each is trusted until it changes, so its servers may get your shell's keys. "
            "To take that back: autoagent trust --forget"
        )
    if problems:
        raise UsageError("\n".join(problems))
