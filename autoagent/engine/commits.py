"""What a call's events say of git: the user's drafts before it, and the commits that it made."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import Commit, FileChange
from autoagent.core.services import Service, Services
from autoagent.core.text import one_line
from autoagent.engine.state import RunState
from autoagent.sandbox.access import stamp
from autoagent.sandbox.confinement import Sandbox
from autoagent.snapshots.scan import same
from autoagent.snapshots.store import Tracker
from autoagent.workspace.checkout import from_workspace, uncommitted
from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import Repository, repository_of
from autoagent.workspace.git_state import INDEX, net_moves
from autoagent.workspace.history import History
from autoagent.workspace.own_git import HEAD_LOG
from autoagent.workspace.paths import Workspace

MAX_DRAFTS = 5_000
_MAX_COMPARED = 50
_MAX_COMPARED_BYTES = 5_000_000
_MAX_LOG_BYTES = 100_000_000
_SUBJECT_CHARACTERS = 200
_MOVES_REFS = re.compile(
    r"((?:[^/]+/)*?)\.git/(?:worktrees/[^/]+/)?(HEAD|logs/HEAD|packed-refs|refs/(?:heads|tags)/.+)"
)


class GitWatch(Service):
    """What this process last saw of the workspace's repository."""

    def __init__(self, workspace: Workspace, sandbox: Sandbox) -> None:
        self._repository, self._sandbox = workspace.repository, sandbox
        self._index: object = False
        """As the last call left it. The drafts are looked for again only after the user's work."""
        self._is_in_call = False
        self._log_size: int | None = None
        """Kept only where code's git works on an outside repository itself, with no mirror."""

    def before_call(self, state: RunState, tracker: Tracker) -> dict[str, str | None]:
        """How the user's drafts differ from those that `state` knows."""
        if not (repository := self._repository):
            return {}
        self._is_in_call = True
        if repository.lies_outside and not self._sandbox.method:
            log = repository.git_dir / "logs/HEAD"
            self._log_size = log.stat().st_size if log.is_file() else 0
        if self._index == _index_stamp(repository) and not tracker.found_edits:
            return {}
        # One that the run has changed may be clean only because it lies in a stash.
        drafts: dict[str, str | None] = {p: None for p in state.drafts if p not in state.changes}
        for path in uncommitted(repository)[:MAX_DRAFTS]:
            now, change = tracker.state_of(path), state.changes.get(path)
            if not change or not same(change.after, now):
                drafts[path] = now.digest if now and now.kind == "file" and now.kept else ""
        return {path: new for path, new in drafts.items() if new != state.drafts.get(path)}

    def after_call(self) -> bytes:
        """What code has added to HEAD's reflog, if the repository lies outside the workspace."""
        if not self._repository:
            return b""
        if self._is_in_call:
            self._index, self._is_in_call = _index_stamp(self._repository), False
        size, self._log_size = self._log_size, None
        if size is None:
            return self._sandbox.take_git_log()
        return _read(self._repository.git_dir, "logs/HEAD")[size:]


def commits_of(
    state: RunState, tracker: Tracker, changes: Sequence[FileChange], services: Services | None
) -> tuple[Commit, ...]:
    """Those that a call with these changes made, moved to another branch, or dropped."""
    root = tracker.root
    since = int(min([state.last_time, *(c.started.time for c in list(state.calls.values()))]))
    logs: dict[str, list[tuple[Path, bytes]]] = {}
    for change in changes:
        if ".git/" in change.path and (found := _MOVES_REFS.fullmatch(change.path)):
            own = logs.setdefault(found[1].rstrip("/"), [])
            if found[2] == "logs/HEAD":
                git_dir = root / unescape_name(change.path.removesuffix(found[2]))
                starts = _own_starts(services) if services and change.path == HEAD_LOG else None
                own.append((git_dir, _added_lines(root, tracker, change, since, starts)))
    outside = services.get(GitWatch).after_call() if services else b""
    is_moved = outside or any(not name.startswith(INDEX) for name in net_moves(changes))
    repository = repository_of(root) if is_moved or "" in logs else None
    if repository and is_moved:
        logs[""] = [(repository.git_dir, outside)]

    commits: list[Commit] = []
    for folder, entries in logs.items():
        main = None if folder else repository
        history = History(root, main.git_dir if main else root / unescape_name(folder) / ".git")
        known = {c.id: c for c in state.commits.values() if c.repository == folder}
        made = {
            i: b for git_dir, log in entries for i, b in History(root, git_dir).made(log).items()
        }
        seen = made | {c.id: c.branch and unescape_name(c.branch) for c in known.values()}
        if not seen:
            continue
        branches = {i: escape_name(name) for i, name in history.branches(seen).items()}
        commits += (
            commit.model_copy(update={"branch": branches.get(commit.id)})
            for commit in known.values()
            if branches.get(commit.id) != commit.branch
        )
        new = [each for each in made if each in branches and each not in known]
        subjects = history.subjects(new)
        for each in new:
            subject = escape_name(one_line(subjects.get(each, ""), _SUBJECT_CHARACTERS))
            drafts = _drafts_in(each, history, main, state.drafts, tracker) if main else ()
            commits.append(
                Commit(
                    id=each,
                    branch=branches[each],
                    subject=subject,
                    repository=folder,
                    drafts=tuple(drafts),
                )
            )
    return tuple(commits)


def commits_of_user(
    tracker: Tracker, changes: Sequence[FileChange], services: Services
) -> tuple[str, ...]:
    """Those made during a call that moved HEAD too, so that its changes hold both."""
    logs = [change for change in changes if change.path == HEAD_LOG and change.before]
    if not logs or (starts := _own_starts(services)) is None:
        return ()
    history = History(tracker.root, tracker.root / ".git")
    own, every = (
        b"\n".join(_added_lines(tracker.root, tracker, log, 0, each) for log in logs)
        for each in (starts, None)
    )
    made = history.made(every) if set(every.splitlines()) - {b"", *own.splitlines()} else {}
    return tuple(commit for commit in made if f" {commit} ".encode() not in own)


def _index_stamp(repository: Repository) -> object:
    return stamp(repository.git_dir / "index", edits=True)


def _read(folder: Path, path: str) -> bytes:
    with suppress(OSError), open_regular(folder, folder / path) as file:
        return file.read(_MAX_LOG_BYTES)
    return b""


def _own_starts(services: Services) -> list[int] | None:
    """Where the run's entries begin, if the guard saw them all. The rest are the user's."""
    sandbox, starts = services.get(Sandbox), services.get(Workspace).own_git.reflog_starts
    is_sure = sandbox.has_guard and not sandbox.relocation
    return sorted(starts) if is_sure and starts is not None else None


def _added_lines(
    root: Path, tracker: Tracker, change: FileChange, since: int, starts: Sequence[int] | None
) -> bytes:
    """Git's gc rewrites a reflog, so its old length is only the last resort."""
    old, new = change.before, change.after
    if not (new and new.kind == "file"):
        return b""
    log = _read(root, unescape_name(change.path))[: new.size]
    if not (old and old.kind == "file"):
        # A repository that was copied or moved brings its log, with other people's commits.
        return b"\n".join(line for line in log.split(b"\n") if _time_of(line) >= since)
    if (before := tracker.read(old.digest)) is None:
        return log[old.size :]
    if starts is not None and log.startswith(before):
        return b"\n".join(log[at:].partition(b"\n")[0] for at in starts if at >= len(before))
    known = {line.partition(b" ")[2] for line in before.split(b"\n")}
    return b"\n".join(line for line in log.split(b"\n") if line.partition(b" ")[2] not in known)


def _time_of(entry: bytes) -> int:
    found = re.search(rb"> (\d{1,20}) [-+]\d+\t", entry)
    return int(found[1]) if found else 0


def _drafts_in(
    commit: str,
    history: History,
    repository: Repository,
    drafts: Mapping[str, str],
    tracker: Tracker,
) -> Iterator[str]:
    changed = history.changes(commit) if drafts else {}
    paths = {from_workspace(repository, path): blobs for path, blobs in changed.items()}
    for number, path in enumerate(path for path in paths if path in drafts):
        draft = tracker.read(drafts[path]) if drafts[path] and number < _MAX_COMPARED else None
        if draft is None or b"\0" in draft:
            yield path
            continue
        old, new = (history.blob(blob, _MAX_COMPARED_BYTES) for blob in paths[path])
        if old is None or new is None or _holds_draft(old, new, draft):
            yield path


def _holds_draft(*versions: bytes) -> bool:
    """The run may have stashed the draft, and committed only its own edit of the same file."""
    old, new, draft = (
        Counter(filter(None, map(bytes.rstrip, version.splitlines()))) for version in versions
    )
    if new == draft or versions[1].startswith(b"version https://git-lfs"):
        return True
    return bool((draft - old) & (new - old) if draft - old else (old - draft) & (old - new))
