"""`memories list`, `search` and `delete`. Each imports its work late, to keep `--help` quick."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from autoagent.cli import flags as f
from autoagent.cli.flags import flag
from autoagent.core.errors import UsageError
from autoagent.core.settings import Option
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
    memory: f.Memory = None,
    json: f.Json = False,
) -> None:
    """List the agent's notes, newest first."""
    with _open(workspace, memory) as memories:
        listed = memories.newest(None if steps else "note")
    _print(listed, json, f"Nothing is remembered in {workspace}.")


@app.command()
def search(
    query: Annotated[list[str], typer.Argument(metavar="WORDS...", show_default=False)],
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    memory: f.Memory = None,
    json: f.Json = False,
) -> None:
    """Search notes and old steps, as the agent's `recall` does."""
    from autoagent.ui.screen import Screen

    tell_user = Screen(sys.stderr).line
    with _open(workspace, memory) as memories:
        found = memories.search(" ".join(query), _HITS, tell_user)
    if found.words_only:
        tell_user(f"{found.words_only:,} of the memories could only be matched by their words.")
    _print(found.memories, json, "No memory matches.")


@app.command()
def delete(
    ids: Annotated[list[int] | None, typer.Argument(metavar="[ID]...", show_default=False)] = None,
    everything: Annotated[bool, flag("--all", "All of the workspace's, or of --memory's.")] = False,
    workspace: f.Workspace = f.DEFAULT_WORKSPACE,
    memory: f.Memory = None,
    json: f.Json = False,
) -> None:
    """Delete memories, by the ids that `list` and `search` show."""
    from autoagent.cli.output import print_json

    if bool(ids) == everything:
        raise UsageError("Give the ids of the memories to delete, or --all.")
    with _open(workspace, memory) as memories:
        try:
            count = _delete(memories, ids or None, is_server_named=bool(memory))
        except KeyError as missing:
            raise UsageError(
                f"There is no memory {missing} in {workspace}, so nothing was deleted. "
                "`autoagent memories list` shows the ids."
            ) from None
    if json:
        print_json({"type": "deleted", "count": count})
    else:
        print(f"Deleted {count_of(count, 'item')}.")


def _delete(memories: "Memories", ids: list[int] | None, *, is_server_named: bool) -> int:
    if not (shared := memories.shared):
        return memories.store.delete(ids)
    if ids is None:
        if is_server_named:
            return shared.store.delete(None)
        flag = Option("memory", shared.address)
        print(f"The shared notes stay. To delete them for all machines: {flag}", file=sys.stderr)
        return memories.store.delete(None)
    known = {memory.id: memory.is_shared for memory in memories.newest(None)}
    theirs = [id for id in ids if known[id]]
    return shared.store.delete(theirs) + memories.store.delete([*{*ids} - {*theirs}])


@contextmanager
def _open(workspace: Path, url: str | None) -> "Iterator[Memories]":
    from autoagent.cli.settings_files import from_files
    from autoagent.config.options import settings_for_start
    from autoagent.config.sources import home_of, load_environment
    from autoagent.memory import Memories
    from autoagent.ui.screen import Screen

    environment, tell_user = load_environment(), Screen(sys.stderr).line
    given = from_files({}, only=["memory"]) if url is None else {"memory": url}
    settings = settings_for_start({**given, "workspace": workspace}, environment)
    with closing(Memories(settings, home_of(environment), environment)) as memories:
        if memories.shared:
            memories.connect(tell_user)
        yield memories
        memories.send_the_rest(tell_user)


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
        what = memory.source or ("shared note" if memory.is_shared else "note")
        screen.line((f"{memory.id}  {what}", "bold"), (f"  {origin}", "dim"))
        for line in memory.text.splitlines():
            screen.line(f"  {line}")
