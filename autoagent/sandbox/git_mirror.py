"""Git for a workspace whose repository lies outside it: a worktree, a subfolder or a submodule.

The repository is read-only to code, whose `git` works on a private mirror that borrows its objects.
Between commands, the agent carries over what changed, if it is the run's to change. Code can write
the mirror, so git only ever reads it inside the sandbox.

Libraries that bypass the `git` program see the real repository, so they can only read. Reftable,
submodules inside a worktree and `--separate-git-dir` are not supported.
"""

import os
import re
import shlex
import threading
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from autoagent.core.records import FileChange
from autoagent.core.text import listed, one_line
from autoagent.sandbox import git_lfs
from autoagent.sandbox.access import stamp
from autoagent.sandbox.process import Result
from autoagent.sandbox.tools import ignore_literal, write_script
from autoagent.workspace import git_state
from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import GitError, Repository, ask_git, git
from autoagent.workspace.git_state import INDEX, KEPT_STASH, REF_FORMAT, Moves, State

_WRAPPER = """
repository() {
    while :; do case $1 in
        -C) cd "$2" || return; shift 2 ;;
        -c) shift 2 ;;
        --git-dir* | init | clone) return ;;
        -*) shift ;;
        *) break ;;
    esac; done
    "$git" rev-parse --absolute-git-dir
}
if [ -z "$GIT_DIR" ] && [ "$(repository "$@" 2>/dev/null)" = "$real" ]; then
    export GIT_DIR="$mirror" GIT_WORK_TREE="$top"
fi
exec "$git" "$@"
"""
_REFRESH = """
set -e; cd "$mirror"
rm -rf refs/heads refs/tags index index.lock hooks info
mkdir -p refs/heads refs/tags objects/info info
echo "$common/objects" >objects/info/alternates
[ -e config ] || cat "$common/config" >config
ln -s "$common/hooks" hooks
for file in "$real"/HEAD "$real"/index "$real"/sharedindex.* "$real"/config.worktree \\
    "$common"/shallow; do [ ! -e "$file" ] || cp -p "$file" .; done
for file in "$common"/info/exclude "$common"/info/attributes "$real"/info/sparse-checkout; do
    [ ! -e "$file" ] || cat "$file" >"info/${file##*/}"; done
printf '\\n%s\\n' "$outside" >>info/exclude
cd "$top"
"$git" for-each-ref --format='%(objectname) %(refname)' refs/heads refs/tags refs/remotes \\
    >"$mirror/packed-refs"
export GIT_DIR="$mirror" GIT_WORK_TREE="$top"
[ -z "$prefix" ] || "$git" ls-files -z -- ":(exclude,literal)$prefix" |
    "$git" update-index -z --skip-worktree --stdin 2>/dev/null || true
"""
_EXPORT = f"""
set -e; cd "$top"; export GIT_DIR="$mirror" GIT_WORK_TREE="$top"; out="$mirror/export"
rm -rf "$out"; mkdir "$out"
{{ "$git" symbolic-ref -q HEAD || "$git" rev-parse HEAD; }} >"$out/head"
"$git" for-each-ref '{REF_FORMAT}' refs/heads refs/tags refs/stash >"$out/refs"
"$git" rev-list -g refs/stash -- 2>/dev/null | sed -n '2,$s|^.\\{{10\\}}|{KEPT_STASH}-& &|p' \\
    >>"$out/refs"
"$git" ls-files -sz >"$out/index"
{{
    cut -d' ' -f2 "$out/refs"; "$git" rev-parse -q --verify HEAD || true
    GIT_DIR="$real" "$git" for-each-ref --format='^%(objectname)' refs/heads refs/tags
}} | "$git" pack-objects -q --revs --indexed-objects --local --stdout >"$out/pack"
"""
_REFRESH_TRIES = 5
_LARGEST_EXPORT_BYTES = 500_000_000
_LARGEST_LOG_BYTES = 10_000_000
_GITS_FOLDERS = (
    *("refs", "objects", "info", "logs", "hooks", "export", "lfs", "rr-cache", "sequencer"),
    *("rebase-merge", "rebase-apply", "worktrees", "modules"),
)
_DIGEST = r"[0-9a-f]{40,64}"
_WELL_FORMED = {
    "HEAD": rf"refs/heads/\S+|{_DIGEST}",
    rf"refs/(heads|tags)/\S+|{KEPT_STASH}(-[0-9a-f]{{10}})?": _DIGEST,
    rf"{INDEX}.+": rf"(\d{{6}} {_DIGEST} \d,?)+",
}


class GitMirror:
    def __init__(
        self,
        repository: Repository,
        folder: Path,
        program: str,
        run: Callable[[str], Result],
        shown: Callable[[Path], Path],
    ) -> None:
        """`run` runs a shell script in the sandbox, where `program` is git."""
        self._repository, self._folder, self._run = repository, folder, run
        parts = Path(repository.prefix).parts
        above = [
            "".join(f"/{ignore_literal(part)}" for part in parts[:n]) for n in range(len(parts) + 1)
        ]
        values = {
            "git": program,
            "mirror": folder,
            "real": shown(repository.git_dir),
            "common": shown(repository.common_dir),
            "top": shown(repository.top),
            "prefix": repository.prefix,
            # So that `git add -A` passes over what lies around a subfolder.
            "outside": "\n".join(f"{outer}/*\n!{inner}" for outer, inner in pairwise(above)),
        }
        self._values = "".join(f"{k}={shlex.quote(str(v))}\n" for k, v in values.items())
        self._lock = threading.Lock()
        self._state: State = {}
        """What the mirror and the repository last had in common."""
        self._own_refs: set[str] = set()
        self._mirror_stamp: object = None
        self._real_stamp: object = None
        self._changes: list[FileChange] = []
        self._log = b""
        self.refusals = 0
        """How often the repository has not taken what code did."""

    def write_wrapper(self, folder: Path) -> None:
        write_script(folder / "git", self._values + _WRAPPER)

    def sync(self) -> str | None:
        """Carry changes both ways. Returns why those of code were not kept, if they were not."""
        with self._lock:
            problem = None
            is_current = self._real_stamp == self._stamp_of_real()
            try:
                if self._mirror_stamp not in (None, _stamp_of(self._folder, self._folder)):
                    self._publish()
            except (GitError, OSError) as error:
                self.refusals += 1
                problem = (
                    f"The repository did not take this change: {one_line(str(error), 400)} "
                    "Git's branches and index are as before it; the files are as you left them."
                )
            real_stamp = self._stamp_of_real()
            try:
                if problem or not is_current:
                    real_stamp = self._refresh()
            except GitError as error:
                problem = f"Git cannot be used here: {one_line(str(error), 400)}"
            self._mirror_stamp = _stamp_of(self._folder, self._folder)
            self._real_stamp = real_stamp
            return problem

    def take_changes(self) -> list[FileChange]:
        with self._lock:
            changes, self._changes = self._changes, []
        return changes

    def take_log(self) -> bytes:
        """What code's git has added to HEAD's reflog since the last time."""
        with self._lock, suppress(OSError):
            with open_regular(self._folder, self._folder / "logs/HEAD") as file:
                old, self._log = self._log, file.read(_LARGEST_LOG_BYTES)
            return self._log.removeprefix(old)
        return b""

    def _stamp_of_real(self) -> object:
        return _stamp_of(self._repository.git_dir, self._repository.common_dir)

    def _script(self, script: str) -> None:
        if (result := self._run(self._values + script)).failure:
            raise GitError(result.output or f"Git {result.failure}.")

    def _refresh(self) -> object:
        """Returns the stamp of the repository as it was copied. The user may commit meanwhile."""
        self._mirror_stamp = self._real_stamp = None  # Ctrl-C must not leave half of it to publish.
        for _ in range(_REFRESH_TRIES):
            copied = self._stamp_of_real()
            # Read first: a mirror that is older than this state would rewind the user's work.
            state = git_state.read_state(self._repository)
            self._script(_REFRESH)
            if copied == self._stamp_of_real():
                break
        if state["HEAD"] != self._state.get("HEAD"):  # The user put the workspace on this branch.
            self._own_refs.add(state["HEAD"])
        self._state = state
        return copied

    def _exported(self, name: str) -> bytes:
        with open_regular(self._folder, self._folder / "export" / name) as file:
            if os.fstat(file.fileno()).st_size > _LARGEST_EXPORT_BYTES:
                raise GitError(f"It adds over {_LARGEST_EXPORT_BYTES:,} bytes at once.")
            return file.read()

    def _publish(self) -> None:
        self._script(_EXPORT)
        head, refs, index = (os.fsdecode(self._exported(n)) for n in ("head", "refs", "index"))
        # The user's own stash stays as it is, and the run's are kept beside it.
        state = git_state.parse_state(head, refs.replace("refs/stash ", f"{KEPT_STASH} "), index)
        inside = INDEX + self._repository.prefix
        moves = {
            name: move
            for name, move in git_state.moves_between(self._state, state).items()
            if name.startswith(inside) or not name.startswith(INDEX)
        }
        for name, (old, new) in list(moves.items()):
            is_earlier_runs = name.startswith(KEPT_STASH) and old and name not in self._own_refs
            if is_earlier_runs and not new:
                del moves[name]
        if not moves:
            return
        self._refuse_others_refs(moves)
        git(self._repository.top, "unpack-objects", "-q", "--strict", feed=self._exported("pack"))
        self._refuse_changes_outside(state)
        self._refuse_other_stores()
        git_lfs.carry_over(self._folder, self._repository)
        if KEPT_STASH in moves and KEPT_STASH not in self._own_refs:
            self._keep_earlier_stash()
        git_state.apply(self._repository, moves, "autoagent")
        self._own_refs.update(name for name in moves if name.startswith("refs/"))
        self._changes += git_state.as_changes(moves)
        for name, (_, new) in moves.items():
            self._state.pop(name, None)
            self._state.update({name: new} if new else {})

    def _keep_earlier_stash(self) -> None:
        """A run that was stopped may have left the user's work there."""
        if old := self._state.get(KEPT_STASH):
            git(self._repository.top, "update-ref", git_state.older_stash(old), old)

    def _refuse_others_refs(self, moves: Moves) -> None:
        for name, (old, new) in moves.items():
            forms = (
                form for names, form in _WELL_FORMED.items() if re.fullmatch(names, name, re.S)
            )
            if not (form := next(forms, None)) or (new and not re.fullmatch(form, new)):
                raise GitError(f"{name} is not valid.")
            if (
                name.startswith(("refs/heads/", "refs/tags/"))
                and old
                and name not in self._own_refs
            ):
                raise GitError(
                    f"{name} is not yours to move or delete. Work on the branch that the run "
                    "began on, or on a new one (git switch -c NAME)."
                )
        branch = moves.get("HEAD", (None, None))[1] or ""
        if branch.startswith("refs/"):
            rows = ask_git(self._repository.top, "worktree", "list", "--porcelain").splitlines()
            if f"branch {branch}" in rows:
                raise GitError(
                    f"{branch} is checked out in another worktree. To start from it, use "
                    "git switch -c NAME."
                )

    def _refuse_other_stores(self) -> None:
        """Like LFS, a filter may commit a pointer to what it keeps in the git folder."""
        known = {*_GITS_FOLDERS, *git_lfs.storage_of(self._repository).parts[:1]}
        others = sorted(
            p.name for p in self._folder.iterdir() if p.is_dir() and p.name not in known
        )
        filters = others and ask_git(self._repository.top, "config", "--get-regexp", r"^filter\.")
        if filters and re.search(r"^filter\.(?!lfs\.)", filters, re.M):
            raise GitError(
                f"A filter keeps content in .git/{others[0]}, which cannot be carried over from "
                "a worktree or a subfolder. Leave the commit to the user."
            )

    def _refuse_changes_outside(self, state: State) -> None:
        """The files around a subfolder cannot follow HEAD, so HEAD must not leave them."""
        top, prefix = self._repository.top, self._repository.prefix
        old, new = (s.get(s["HEAD"], s["HEAD"]) for s in (self._state, state))
        if not prefix or old == new or old.startswith("refs/") or new.startswith("refs/"):
            return
        around = ("--", f":(exclude,literal){prefix}")
        changed = git(top, "diff-tree", "-r", "-z", "--name-only", old, new, *around).split("\0")
        # What the user had staged there goes into a commit, as it would for them.
        unstaged = git(top, "diff-index", "-z", "--cached", "--name-only", new, *around)
        if paths := sorted(set(changed) & set(unstaged.split("\0")) - {""}):
            raise GitError(
                f"It changes files outside the workspace, which is {prefix}: {listed(paths, 5)}."
            )


def _stamp_of(git_dir: Path, common_dir: Path) -> object:
    files = [git_dir / "HEAD", git_dir / "index", common_dir / "packed-refs", common_dir / "refs"]
    files.append(common_dir / "logs/refs/stash")
    # A ref is replaced by a rename, which changes its folder.
    for kind in ("heads", "tags"):
        files += [Path(folder) for folder, _, _ in os.walk(common_dir / "refs" / kind)]
    return [stamp(file, edits=True) for file in files]
