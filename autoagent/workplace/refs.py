"""Bringing a copy's commits into the user's repository. Methods raise `GitError`."""

import os
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import Commit
from autoagent.core.text import one_line
from autoagent.sandbox import git_lfs
from autoagent.workplace.copies import Copy
from autoagent.workplace.copy_git import Base
from autoagent.workspace.checkout import git_without_filters
from autoagent.workspace.git import Repository, ask_git, git
from autoagent.workspace.git_state import INDEX, KEPT_STASH, moves_between, older_stash, read_state
from autoagent.workspace.history import History

HEADS = "refs/heads/"
_SUBJECT_CHARACTERS = 200
_SUBMODULE = "160000"
_MOST_COMMITS = 5_000


@dataclass
class RefPlan:
    moves: dict[str, tuple[str | None, str | None]] = field(default_factory=dict)
    tips: dict[str, str] = field(default_factory=dict)
    """By the user's branch that will hold it, the newest commit of some work."""
    notices: list[str] = field(default_factory=list)


class Refs:
    def __init__(self, copy: Copy, users: Repository, run: str) -> None:
        self._own, self._users, self._run = copy.repository, users, run
        self._base, self._left = Base.load(copy.folder), read_state(copy.repository)
        self._changed = moves_between(self._base.state, self._left)
        self._head = self._left.get(self._left["HEAD"], self._left["HEAD"])
        self._stashes = ask_git(self._own.top, "rev-list", "-g", "refs/stash", "--").split()
        """The newest first."""
        # In a subfolder, the mirror has put them under these names.
        self._stashes += [
            v for n, (_, v) in self._changed.items() if v and n.startswith(KEPT_STASH)
        ]
        self._old = {
            v for n, v in self._base.state.items() if not n.startswith(INDEX) and "/" not in v
        }
        self._old |= set(ask_git(users.top, "rev-parse", "--remotes").split())

    def carry_objects(self) -> None:
        if not (self._changed or self._stashes):
            return
        tips = [new for name, (_, new) in self._changed.items() if new and name.startswith("refs/")]
        tips += [tip for tip in (self._head, *self._stashes) if tip and "/" not in tip]
        staged = (m[1] or "" for name, m in self._changed.items() if name.startswith(INDEX))
        entries = [entry.split() for value in staged for entry in value.split(",") if entry]
        tips += [digest for mode, digest, _ in entries if mode != _SUBMODULE]
        _carry(self._own.top, self._users.top, tips, _held(self._users.top, self._old))
        git_lfs.carry_over(self._own.git_dir, self._users)
        for path, commit in self._moved_submodules().items():
            if (
                (own := self._own.top / path / ".git").is_file()
                and (self._users.top / path / ".git").exists()
                and own.resolve() == own
            ):
                theirs = self._users.top / path
                known = _held(own.parent, ask_git(theirs, "rev-parse", "--all").split())
                _carry(own.parent, theirs, [commit], known)
                # The branch points at it, so git must not prune it.
                git(theirs, "update-ref", f"refs/autoagent/{self._run}", commit)

    def has_all_of(self, submodule: str) -> bool:
        """Whether the run's work in that folder of the workspace is committed, there and above."""
        path = self._own.prefix + submodule
        if path not in self._moved_submodules() or not (self._users.top / path / ".git").exists():
            return False
        return not git_without_filters(
            self._own.top / path,
            "--work-tree=.",
            "status",
            "--porcelain",
            "--ignore-submodules=all",
        )

    def stashed(self) -> dict[str, str]:
        """The workspace's files in a stash that the run has left, each with the blob beneath it."""
        history, prefix = History(self._own.top, self._own.git_dir), self._own.prefix
        found: dict[str, str] = {}
        for stash in self._stashes:
            words = ("diff-tree", "-r", "-z", "--no-renames", f"{stash}^1", stash)
            parts = git(self._own.top, *words).split("\0")
            found |= {
                path: row.split()[2] for row, path in zip(parts[::2], parts[1::2], strict=False)
            }
            found |= dict.fromkeys(history.changes(f"{stash}^3"), "")  # The untracked ones.
        return {p.removeprefix(prefix): blob for p, blob in found.items() if p.startswith(prefix)}

    def _moved_submodules(self) -> dict[str, str]:
        moved = ((name, new.split()) for name, (_, new) in self._changed.items() if new)
        return {
            n.removeprefix(INDEX): e[1]
            for n, e in moved
            if n.startswith(INDEX) and e[0] == _SUBMODULE
        }

    def for_checkout(self, conflicts: Collection[str], *, why_not: str = "") -> RefPlan:
        """Move what the run moved. A branch that the user has moved too gets another beside it."""
        plan, now, base = self._begin(), self._now, self._base.state
        moves = {
            n: m
            for n, m in self._changed.items()
            if not n.startswith(KEPT_STASH) and now.get(n) != m[1]
        }
        # The user's HEAD, its branch and their index move together, or not at all.
        checkout = {n for n in moves if n.startswith(INDEX) or n in ("HEAD", now["HEAD"])}
        watched = {*checkout, "HEAD", base["HEAD"], self._left["HEAD"]} - {self._head}
        busy = self._checked_out() - {now["HEAD"]}
        prefix = INDEX + self._users.prefix
        if any(now.get(name) not in (base.get(name), self._left.get(name)) for name in watched):
            why_not = "you have used git there meanwhile"
        elif any(prefix + unescape_name(path) in checkout for path in conflicts):
            why_not = "of the conflicts"
        elif self._left["HEAD"] in busy or any("," in (moves[n][1] or "") for n in checkout):
            why_not = "the run left git in a state that your checkout cannot take"
        for name, (old, new) in moves.items():
            if name in checkout:
                why = why_not
            else:
                why = "you have moved it meanwhile" if now.get(name) != old else ""
                why = "it is checked out elsewhere" if name in busy else why
            if not why:
                plan.moves[name] = (now.get(name), new)
            elif new and name.startswith(HEADS):
                self._divert(plan, new, f"{name.removeprefix(HEADS)} was left alone, because {why}")
        for name, (_, new) in self._changed.items():
            if new and name.startswith(HEADS) and (name in plan.moves or name not in moves):
                plan.tips[name] = new
        if why_not and self._left["HEAD"] == self._head:
            self._divert(plan, self._head, f"HEAD was left alone, because {why_not}")
        return plan

    def for_branch(self, name: str) -> RefPlan:
        """Only new branches are made, and the run's own is moved."""
        plan, base = self._begin(), self._base
        assert base.start
        tip = self._left.get(HEADS + name, base.start)
        tip = self._head if self._holds(self._head, tip) else tip
        ref, old = base.ref or HEADS + name, base.start if base.ref else None
        if tip != base.start:
            short, now = ref.removeprefix(HEADS), self._now.get(ref)
            if now == tip:
                plan.tips[ref] = tip
            elif now != old or (not old and not self._is_free(ref)):
                self._divert(plan, tip, f"{short} was left alone, as you have used that name since")
            elif ref in self._checked_out():
                self._divert(plan, tip, f"{short} was left alone, because it is checked out")
            else:
                plan.moves[ref], plan.tips[ref] = (old, tip), tip
        others = [new for n, (_, new) in self._changed.items() if new and n.startswith(HEADS)]
        for other in (*others, self._head):
            if "/" not in other and not any(
                self._holds(t, other) for t in (tip, *plan.tips.values())
            ):
                self._divert(plan, other, "The run also committed beside its branch")
        return plan

    def commits(self, plan: RefPlan) -> list[Commit]:
        branches: dict[str, str] = {}
        for ref, tip in plan.tips.items():
            for commit in self._new_in(tip):
                branches.setdefault(commit, escape_name(ref.removeprefix(HEADS)))
        subjects = History(self._own.top, self._own.git_dir).subjects(branches) if branches else {}
        return [
            Commit(id=c, branch=b, subject=escape_name(one_line(subjects[c], _SUBJECT_CHARACTERS)))
            for c, b in branches.items()
        ]

    def _begin(self) -> RefPlan:
        plan, self._now = RefPlan(), read_state(self._users, with_index=bool(self._changed))
        if self._stashes and (old := self._now.get(KEPT_STASH)) != self._stashes[0]:
            plan.moves[KEPT_STASH] = (old, self._stashes[0])
            if old:  # An earlier run may have left the user's work there.
                git(self._users.top, "update-ref", older_stash(old), old)
        older = {older_stash(stash): stash for stash in self._stashes[1:]}
        plan.moves |= {name: (None, s) for name, s in older.items() if name not in self._now}
        return plan

    def _divert(self, plan: RefPlan, tip: str, why: str) -> None:
        if not self._new_in(tip):
            return
        names = (
            f"{stem}{self._run}" + (f"-{n}" if n > 1 else "")
            for n in count(1)
            for stem in ("autoagent/", "autoagent-")
        )
        usable = (HEADS + n for n in names if "/" in n or HEADS + "autoagent" in self._now)
        ref = next(
            r
            for r in usable
            if r not in plan.tips and (self._now.get(r) == tip or self._is_free(r))
        )
        plan.tips[ref] = tip
        if ref not in self._now:
            plan.moves[ref] = (None, tip)
        plan.notices.append(f"{why}. The commits are on {ref.removeprefix(HEADS)}.")

    def _is_free(self, ref: str) -> bool:
        return not clashes(ref, self._now)

    def _checked_out(self) -> set[str]:
        return checked_out(self._users)

    def _new_in(self, tip: str) -> list[str]:
        feed = "".join(f"^{old}\n" for old in self._old).encode()
        words = ("rev-list", "--reverse", "--ignore-missing", f"-{_MOST_COMMITS}", tip, "--stdin")
        return git(self._own.top, *words, feed=feed).split()

    def _holds(self, tip: str, commit: str) -> bool:
        return ask_git(self._own.top, "merge-base", tip, commit).strip() == commit


def _held(folder: Path, commits: Iterable[str]) -> list[str]:
    """The user may have pruned some since the copy was made, or fetched new ones."""
    feed = "".join(f"{commit}\n" for commit in commits).encode()
    rows = git(folder, "cat-file", "--batch-check", feed=feed).splitlines()
    return [row.split()[0] for row in rows if not row.endswith(" missing")]


def _carry(source: Path, target: Path, wanted: Iterable[str], known: Iterable[str]) -> None:
    feed = "".join(f"{line}\n" for line in (*wanted, *(f"^{old}" for old in known))).encode()
    words = ("pack-objects", "-q", "--revs", "--local", "--missing=allow-any", "--stdout")
    pack = os.fsencode(git(source, *words, feed=feed))
    # In a partial clone, a tree may name what was never fetched.
    if ask_git(
        target, "config", "--get-regexp", r"^remote\..*\.promisor$|^extensions\.partialclone$"
    ):
        git(target, "index-pack", "--stdin", "--fsck-objects", feed=pack)
    else:
        git(target, "unpack-objects", "-q", "--strict", feed=pack)


def clashes(ref: str, others: Iterable[str]) -> list[str]:
    """The refs that keep it from being made: `a` and `a/b` cannot both exist."""
    return [o for o in others if f"{o}/".startswith(f"{ref}/") or ref.startswith(f"{o}/")]


def checked_out(repository: Repository) -> set[str]:
    rows = ask_git(repository.top, "worktree", "list", "--porcelain").splitlines()
    return {row.removeprefix("branch ") for row in rows if row.startswith("branch ")}
