"""Which commits were made in a repository, what they changed, and which branch holds them."""

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

from autoagent.workspace.git import ask_git

_ENTRY = re.compile(r"\w+ ([0-9a-f]{40,64}) [^\t]*\t(.*)")
# A fetch, a clone, a reset or a fast-forward only moves to a commit that someone else made.
_MAKES_COMMIT = re.compile(
    r"(commit( \(\w+\))?|am|revert|cherry-pick(?!: fast-forward$)): "
    r"|(rebase|pull)\b.*? \((pick|reword|edit|squash|fixup|continue|merge)\): "
    r"|(merge|pull)\b.*: Merge made by "
)
_LEAVES = re.compile(r"checkout: moving from (\S+) to ")
_BRANCHES = "refs/heads/"


@dataclass(frozen=True)
class History:
    """Its questions read only refs and objects, so they run nothing that settings name."""

    workspace: Path
    git_dir: Path

    def made(self, log: bytes) -> dict[str, str]:
        """By id, the branch on which each was made. `log` is the end of HEAD's reflog.

        Without `core.logAllRefUpdates` there is no reflog, and so no commit is found.
        """
        entries = [found for line in os.fsdecode(log).split("\n") if (found := _ENTRY.match(line))]
        if not any(_MAKES_COMMIT.match(entry[2]) for entry in entries):
            return {}
        branch, made = self._ask("symbolic-ref", "-q", "HEAD").strip().removeprefix(_BRANCHES), []
        for entry in reversed(entries):
            if left := _LEAVES.match(entry[2]):
                branch = left[1]
            elif _MAKES_COMMIT.match(entry[2]):
                made.append((entry[1], branch))
        return dict(reversed(made))

    def branches(self, last_seen: Mapping[str, str | None]) -> dict[str, str]:
        """By id, a branch that holds each, or "" if only HEAD or a tag does. Others are left out.

        One that is still on the branch where it was last seen stays with that.
        """
        rows = self._ask("cat-file", "--batch-check", lines=last_seen).splitlines()
        ids = {row[0] for row in map(str.split, rows) if row[1] == "commit"}
        ids -= self._beyond(ids, "--branches", "--tags", "HEAD")
        found: dict[str, str] = {}
        for branch in self._branches():
            if own := {each for each in ids if last_seen[each] == branch}:
                found |= dict.fromkeys(own - self._beyond(own, _BRANCHES + branch), branch)
        for each in ids - found.keys():
            found[each] = next(iter(self._branches("--contains", each)), "")
        return found

    def subjects(self, ids: Iterable[str]) -> dict[str, str]:
        text = self._ask("rev-list", "--no-walk", "--format=%x00%H %s", "--stdin", lines=ids)
        rows = (part.partition("\n")[0] for part in text.split("\0")[1:])
        return dict(row.partition(" ")[::2] for row in rows)

    def changes(self, commit: str) -> dict[str, tuple[str, str]]:
        """By path, the blobs before and after. A merge has none."""
        words = ("diff-tree", "-r", "-z", "--root", "--no-commit-id", "--no-renames", commit, "--")
        parts = self._ask(*words).split("\0")
        rows = zip(map(str.split, parts[::2]), parts[1::2], strict=False)
        return {path: (row[2], row[3]) for row, path in rows}

    def blob(self, digest: str, limit: int) -> bytes | None:
        """Empty if there is none, and `None` if it is over `limit` bytes."""
        if int(self._ask("cat-file", "-s", digest) or 0) > limit:
            return None
        return os.fsencode(self._ask("cat-file", "blob", digest))

    def _branches(self, *filters: str) -> list[str]:
        words = ("for-each-ref", "--format=%(refname:lstrip=2)", "--sort=committerdate", *filters)
        return [name for name in self._ask(*words, _BRANCHES).split("\n") if name]

    def _beyond(self, ids: set[str], *tips: str) -> set[str]:
        words = ("rev-list", "--ignore-missing", "--stdin", "--not", *tips, "--")
        return set(self._ask(*words, lines=ids).split())

    def _ask(self, *words: str, lines: Iterable[str] = ()) -> str:
        place = (f"--git-dir={self.git_dir}", "--work-tree=.", "--no-replace-objects")
        feed = "".join(f"{line}\n" for line in lines).encode()
        return ask_git(self.workspace, *place, *words, feed=feed)
