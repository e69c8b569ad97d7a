"""`memories list`, `search` and `delete`. Each imports its work late, to keep `--help` quick."""

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoagent.cli import flags as f
from autoagent.cli.flags import flag
from autoagent.core.errors import UsageError
from autoagent.core.text import count_of

if TYPE_CHECKING:
    from autoagent.memory import Memories, Memory

_HITS = 10

app = typer.Typer(
    help="List, search and delete what the agent remembers in a workspace.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@app.command("list")
def list_memories(
    steps: Annotated[bool, flag("--steps", "Also the passages of old steps.")] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """List the agent's notes, newest first."""
    with _open(workspace) as memories:
        listed = memories.store.newest(None, None if steps else "note")
    _print(listed, json, f"Nothing is remembered in {workspace}.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="WORDS...", show_default=False)],
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """Search notes and old steps, as the agent's `recall` does."""
    from autoagent.ui.screen import Screen

    tell_user = Screen(sys.stderr).line
    with _open(workspace) as memories:
        found = memories.search(" ".join(query), _HITS, tell_user)
    if found.words_only:
        tell_user(f"{found.words_only:,} of the memories could only be matched by their words.")
    _print(found.memories, json, "No memory matches.")


@app.command()
def delete(
    ids: Annotated[list[int] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    everything: Annotated[bool, flag("--all", "Every memory of the workspace.")] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    json: f.Json = False,
) -> None:
    """Delete memories, by the ids that `list` and `search` show."""
    from autoagent.cli.output import print_json

    if bool(ids) == everything:
        raise UsageError("Give the ids of the memories to delete, or --all.")
    with _open(workspace) as memories:
        try:
            count = memories.store.delete(ids or None)
        except KeyError as missing:
            raise UsageError(
                f"There is no memory {missing} in {workspace}, so nothing was deleted. "
                "`autoagent memories list` shows the ids."
            ) from None
    if json:
        print_json({"type": "deleted", "count": count})
    else:
        print(f"Deleted {count_of(count, 'item')}.")


def _open(workspace: Path) -> "closing[Memories]":
    from autoagent.config.sources import home_of, load_environment
    from autoagent.core.settings import Settings
    from autoagent.memory import Memories

    environment = load_environment()
    return closing(Memories(Settings(workspace=str(workspace)), home_of(environment), environment))


def _print(memories: "Sequence[Memory]", as_lines: bool, if_none: str) -> None:
    from autoagent.cli.output import print_json
    from autoagent.ui.screen import Screen

    screen = Screen()
    if not memories and not as_lines:
        screen.line(if_none)
    for memory in memories:
        created = datetime.fromtimestamp(memory.created).astimezone()
        if as_lines:
            print_json({"type": "memory", **asdict(memory), "created": created.isoformat()})
            continue
        origin = f"{created:%Y-%m-%d}  run {memory.run}, step {memory.step}"
        screen.line((f"{memory.id}  {memory.source or 'note'}", "bold"), (f"  {origin}", "dim"))
        for line in memory.text.splitlines():
            screen.line(f"  {line}")
