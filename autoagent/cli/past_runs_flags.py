"""The subcommands for past runs. Each imports its work late, to keep `--help` quick."""

from pathlib import Path
from typing import Annotated

import typer

from autoagent.cli import flags as f
from autoagent.cli.flags import flag

_Only = Annotated[
    list[str] | None, flag("--only PATH...", "Just these files or folders of the workspace.")
]


def spread_only(args: list[str]) -> list[str]:
    """Turn `--only a b` into `--only a --only b`, since the parser gives a flag one value."""
    if args[:1] not in (["apply"], ["diff"], ["undo"]):
        return args
    spread: list[str] = []
    in_paths = False
    for word in args:
        if spread[-1:] == ["--only"]:
            in_paths = True
        elif word.startswith("-"):
            in_paths = word.startswith("--only=")
        elif in_paths:
            spread.append("--only")
        spread.append(word)
    return spread


def runs(
    workspace: Annotated[
        Path | None, flag("-w --workspace DIR", "Only this workspace's runs.")
    ] = None,
    json: f.Json = False,
) -> None:
    """List runs, oldest first."""
    from autoagent.cli.past_runs import list_runs

    list_runs(workspace, json)


def show(
    run: f.Run = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    full: Annotated[bool, flag("--full", "Print results as the model saw them.")] = False,
    json: f.Json = False,
) -> None:
    """Print a run, step by step."""
    from autoagent.cli.past_runs import show_run

    show_run(run, workspace, full, json)


def diff(
    run: f.Run = None,
    stat: Annotated[bool, flag("--stat", "Only the files, and how much each changed.")] = False,
    only: _Only = None,
    readable: Annotated[
        bool | None,
        flag("--readable/--patch", "Documents by cell and paragraph. The default at a terminal."),
    ] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Print what a run changed. A pipe gets a patch that `git apply` takes."""
    from autoagent.cli.past_runs import diff_run

    diff_run(run, workspace, stat, only or [], readable)


def apply(
    run: f.Run = None,
    only: _Only = None,
    attempt: Annotated[
        int | None, flag("--attempt N", "That attempt's work, not the winner's.")
    ] = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """Merge the work of a held or killed run into the workspace.

    \b
    Examples:
      autoagent apply
      autoagent apply --only src/ README.md
    """
    from autoagent.cli.past_runs import apply_run

    apply_run(run, workspace, only or [], attempt, json)


def undo(
    run: f.Run = None,
    to_step: Annotated[int, flag("--to-step N", "Keep steps 1 to N. Default: 0.")] = 0,
    only: _Only = None,
    force: Annotated[
        bool, flag("--force", "Go over your own later edits, keeping a copy.")
    ] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """Put the workspace back as it was before a run, or after one of its steps.

    \b
    Examples:
      autoagent undo --to-step 3
      autoagent undo --only notes.md tests/
    """
    from autoagent.cli.past_runs import undo_run

    undo_run(run, workspace, to_step, only or [], force, json)


def recover(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Its path in the workspace.")],
    step: Annotated[int, flag("--before-step N", "The step that replaced or deleted it.")],
    output: Annotated[Path, flag("-o --output FILE", "A new file to write.")],
    run: f.Run = None,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
) -> None:
    """Get one earlier version of a file back, and change nothing else."""
    from autoagent.cli.past_runs import recover_file

    recover_file(file, run, workspace, step, output)


def delete(
    run: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...", show_default=False)] = None,
    older_than: Annotated[
        float | None, flag("--older-than DAYS", "Every run last used that long ago.")
    ] = None,
    workspace: Annotated[
        Path | None, flag("-w --workspace DIR", "With --older-than: only this workspace's.")
    ] = None,
) -> None:
    """Delete runs and their snapshots. The workspace's files stay.

    \b
    Example:
      autoagent delete --older-than 30
    """
    from autoagent.cli.past_runs import delete_runs

    delete_runs(run or [], older_than, workspace)
