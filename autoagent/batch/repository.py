"""What `--repo` asks of a repository, and the names that it gives: its folder, its branches."""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from itertools import count
from pathlib import Path
from typing import Any

from autoagent.core.errors import UsageError
from autoagent.core.home import Home
from autoagent.workplace.refs import HEADS, clashes
from autoagent.workspace.git import ask_git, repository_of

_STEM = "autoagent"


def refuse_unfit(repo: Path, home: Home, options: Mapping[str, Any], scheduler: str | None) -> None:
    """Once and before any work, for what would fail every job."""
    if scheduler:
        raise UsageError(
            "--repo works only on this machine, as a cluster's workers cannot reach your "
            "repository. Drop --scheduler, or use --out without --repo."
        )
    if options.get("leave_running"):
        raise UsageError("--repo works on copies, which are removed. Drop --leave-running.")
    if not os.path.isdir(repo):
        raise UsageError(f"--repo names {repo}, which is not a folder. Name a git checkout.")
    if not (found := repository_of(repo)):
        raise UsageError(
            f"--repo needs a git checkout, and {repo} is part of none. Name one, or use --out "
            "without --repo."
        )
    if not head_of(repo):
        raise UsageError(f"Jobs start from the last commit, and {found.top} has none. Make one.")
    listing = ("--literal-pathspecs", "ls-tree", "HEAD", found.prefix)
    if found.prefix and not ask_git(found.top, *listing):
        raise UsageError(
            f"Jobs start from the last commit, which has nothing in {repo}. Commit that folder, "
            f"or use --repo {found.top}."
        )
    if home.root.resolve().is_relative_to(repo):
        raise UsageError(f"{repo} holds the agent's own state ({home.root}). Move AUTOAGENT_HOME.")


def head_of(repo: Path) -> str:
    return ask_git(repo, "rev-parse", "-q", "--verify", "HEAD").strip()


def default_out(repo: Path, file: Path, home: Home) -> Path:
    """Outside the checkout, and the same for each call with that repository and file."""
    key = hashlib.sha256(os.fsencode(f"{repo}\0{os.path.realpath(file)}")).hexdigest()[:8]
    words = re.sub(r"[^\w.]+", "-", f"{repo.name[:24]}-{file.stem[:24]}").strip(".-")
    return home.folder("batches") / f"{words}-{key}"


def plain_branch(job: str) -> str:
    return f"{_STEM}/{job}"


class BranchNames:
    """Gives each job a name that git takes, and that no branch and no other job has."""

    def __init__(self, repo: Path, jobs: Iterable[str]) -> None:
        self._repo = repo
        # Many disks do not tell "A" from "a".
        self._owners = {plain_branch(job).casefold(): job for job in jobs}

    def reserve(self, name: str, job: str) -> None:
        self._owners[name.casefold()] = job

    def choose(self, job: str) -> tuple[str, str]:
        """The name, and why it is not the plain one, if it is not."""
        listing = ask_git(self._repo, "for-each-ref", "--format=%(refname)", HEADS)
        refs = listing.casefold().splitlines()
        # The rest of what git forbids is in no job's id.
        safe = re.sub(r" +|\.\.+|\.(?=lock$)", "-", job)
        stem, why = plain_branch(safe), "git takes no such name" if safe != job else ""
        if HEADS + _STEM in refs:
            stem, why = f"{_STEM}-{safe}", f"you have a branch named {_STEM}"
        name = next(
            name
            for name in (f"{stem}-{n}" if n > 1 else stem for n in count(1))
            if self._owners.get(name.casefold(), job) == job
            and not clashes(HEADS + name.casefold(), refs)
        )
        self.reserve(name, job)
        return name, why or ("that name is taken" if name != stem else "")
