"""A repository's HEAD, refs and index as one table of texts, which can be compared and set.

This is how a commit made in the sandbox reaches a repository that lies outside the workspace,
and how undo takes it back.
"""

import os
from collections.abc import Iterable, Mapping
from contextlib import ExitStack
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import FileChange, FileState
from autoagent.workspace.git import Repository, ask_git, git

State = dict[str, str]
"""By "HEAD", a ref's name, or "index/" and a path."""
Moves = Mapping[str, tuple[str | None, str | None]]
"""For each name in a `State`, its value before and after."""

INDEX = "index/"
REF_FORMAT = "--format=%(refname) %(objectname)"
KEPT_STASH = "refs/autoagent/stash"
# No file can be there: such a workspace has no .git folder of its own.
_RECORDED = ".git/outside/"


def older_stash(commit: str) -> str:
    """The ref that keeps a stash which is not the newest."""
    return f"{KEPT_STASH}-{commit[:10]}"


def parse_state(head: str, refs: str, index: str) -> State:
    state = {"HEAD": head.strip()} | dict(row.partition(" ")[::2] for row in refs.splitlines())
    for row in filter(None, index.split("\0")):
        entry, _, path = row.partition("\t")
        name = INDEX + path  # A conflict has an entry for each side.
        state[name] = f"{state[name]},{entry}" if name in state else entry
    return state


def read_state(repository: Repository, *, with_index: bool = True) -> State:
    top = repository.top
    head = ask_git(top, "symbolic-ref", "-q", "HEAD") or git(top, "rev-parse", "HEAD")
    refs = git(top, "for-each-ref", REF_FORMAT, "refs/heads", "refs/tags", f"{KEPT_STASH}*")
    return parse_state(head, refs, git(top, "ls-files", "-sz") if with_index else "")


def moves_between(old: State, new: State) -> Moves:
    names = {name for name, _ in old.items() ^ new.items()}
    return {name: (old.get(name), new.get(name)) for name in sorted(names)}


def apply(repository: Repository, moves: Moves, reason: str) -> None:
    """All or nothing; raises `GitError`. Each ref must still be where `moves` found it."""
    back = {name: (new, old) for name, (old, new) in moves.items()}
    with ExitStack() as rollback:
        # The index goes first, as its lock is the one that an editor may hold.
        for move in (_move_index, _move_refs, _move_head):
            move(repository.top, moves, reason)
            rollback.callback(move, repository.top, back, reason)
        rollback.pop_all()


def _move_index(top: Path, moves: Moves, _reason: str) -> None:
    rows = []
    for name, (old, new) in moves.items():
        if name.startswith(INDEX):
            removal = "0 " + "0" * len((old or new or "").split()[1])
            entries = [removal, *(new.split(",") if new else ())]
            rows += [f"{entry}\t{name.removeprefix(INDEX)}\0" for entry in entries]
    if rows:
        git(top, "update-index", "-z", "--index-info", feed=os.fsencode("".join(rows)))


def _move_refs(top: Path, moves: Moves, reason: str) -> None:
    refs = [
        f"create {name} {new}"
        if not old
        else f"update {name} {new} {old}"
        if new
        else f"delete {name} {old}"
        for name, (old, new) in moves.items()
        if name.startswith("refs/")
    ]
    if refs:
        feed = os.fsencode("".join(f"{line}\n" for line in refs))
        git(top, "update-ref", "-m", reason, "--stdin", feed=feed)


def _move_head(top: Path, moves: Moves, reason: str) -> None:
    if head := moves.get("HEAD", (None, None))[1]:
        setter = ["symbolic-ref"] if head.startswith("refs/") else ["update-ref", "--no-deref"]
        git(top, *setter, "-m", reason, "HEAD", head)


def as_changes(moves: Moves) -> list[FileChange]:
    def state(value: str | None) -> FileState | None:
        return FileState(kind="link", mode=0o777, digest=escape_name(value)) if value else None

    return [
        FileChange(path=_RECORDED + escape_name(name), before=state(old), after=state(new))
        for name, (old, new) in moves.items()
    ]


def is_git_state(path: str) -> bool:
    """Whether a change's path stands for a part of that table, and not for a file."""
    return path.startswith(_RECORDED)


def net_moves(changes: Iterable[FileChange]) -> Moves:
    """From before the first of these changes to after the last."""
    moves: dict[str, tuple[str | None, str | None]] = {}
    for change in (change for change in changes if is_git_state(change.path)):
        name = unescape_name(change.path.removeprefix(_RECORDED))
        old, new = (unescape_name(s.digest) if s else None for s in (change.before, change.after))
        moves[name] = (moves[name][0] if name in moves else old, new)
    return moves


def stashes_in(changes: Iterable[FileChange]) -> dict[str, str | None]:
    """By ref, the stashes that these changes leave, the newest first. `None` for one that went."""
    moves = sorted(net_moves(changes).items())
    return {name: new for name, (_, new) in moves if name.startswith(KEPT_STASH)}
