"""A copy's own repository, which borrows the user's objects. Functions raise `GitError`."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from autoagent.core.decoding import unescape_name
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.text import one_line
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.tools import ignore_literal
from autoagent.workspace.checkout import git_without_filters
from autoagent.workspace.disk import BULKY_FOLDERS
from autoagent.workspace.git import GitError, Repository, ask_git, git
from autoagent.workspace.git_files import settings_text
from autoagent.workspace.git_state import State, read_state

BASE_FILE = "git-base-v1.json"
_ABOUT_PLACE = re.compile(
    r"core\.(?:worktree|bare|repositoryformatversion|fsmonitor)|include(?:if\..+)?\.path"
    r"|extensions\.(?:worktreeconfig|refstorage|objectformat|relativeworktrees)",
    re.S,
)
# A copy's files have new inodes, which would make git read them all again.
_OWN_SETTINGS = {"core.checkstat": "minimal", "core.trustctime": "false"}
_OWN_SETTINGS |= {"core.logallrefupdates": "true", "core.untrackedcache": "false"}
# Also where the project forgets to ignore them.
_NEVER_WORK = (*(f"{name}/" for name in sorted(BULKY_FOLDERS - {"venv"})), "/venv/")
_MOST_LEFT_OUT = 500
# No code is at work in the copy by then, so a lock is one that a killed git has left.
_UNLOCK = (
    '{ own=$(git rev-parse --git-dir); rm -f "$own"/index.lock "$own"/HEAD.lock; '
    'find "$own"/refs -name "*.lock" -delete; true; }'
)
_COMMIT_SECONDS = 600


@dataclass(frozen=True)
class Base:
    """The repository as it was copied."""

    state: State
    start: str | None = None
    """For `--branch`: the commit that was checked out."""
    ref: str | None = None
    """The user's branch that it came from, if the run had made that earlier."""

    def save(self, folder: Path) -> None:
        (folder / BASE_FILE).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> "Base":
        try:
            return cls(**json.loads((folder / BASE_FILE).read_text()))
        except (OSError, ValueError, TypeError) as error:
            raise AutoagentError(f"{folder / BASE_FILE} is missing or damaged.") from error


def make_repository(users: Repository, top: Path, borrowed: Path) -> None:
    own, common = top / ".git", users.common_dir
    algorithm = git(users.top, "rev-parse", "--show-object-format").strip()
    files = {"GIT_DEFAULT_REF_FORMAT": "files"}
    git(top, "init", "-q", "--template=", f"--object-format={algorithm}", variables=files)
    with suppress(FileExistsError):
        borrowed.symlink_to(common)
    (own / "objects/info/alternates").write_bytes(os.fsencode(f"{borrowed}/objects\n"))
    with (own / "config").open("ab") as config:
        config.write(os.fsencode(settings_text([*_settings(users), *_OWN_SETTINGS.items()])))
    state = read_state(users, with_index=False)
    head = state["HEAD"]
    (own / "HEAD").write_bytes(os.fsencode(f"ref: {head}\n" if "/" in head else f"{head}\n"))
    kinds = ("refs/heads", "refs/tags", "refs/remotes")
    refs = git(users.top, "for-each-ref", "--format=%(objectname) %(refname)", *kinds)
    (own / "packed-refs").write_bytes(os.fsencode(refs))
    (own / "info").mkdir(exist_ok=True)
    for folder, patterns in (
        (common, ("shallow", "hooks", "info/exclude", "info/attributes")),
        (users.git_dir, ("index", "sharedindex.*", "info/sparse-checkout", "modules")),
    ):
        for path in (path for pattern in patterns for path in folder.glob(pattern)):
            target = own / path.relative_to(folder)
            with suppress(FileNotFoundError):
                if path.is_dir():
                    shutil.copytree(path, target, symlinks=True)
                else:
                    shutil.copy2(path, target)


def repoint_submodules(users: Repository, top: Path, pointers: Sequence[Path]) -> None:
    """Each names its repository, and that names it, by a path that may not hold in the copy."""
    for pointer in pointers:
        own = top / pointer.relative_to(users.top)
        with suppress(OSError):
            named = os.fsdecode(own.read_bytes()).removeprefix("gitdir: ").rstrip("\r\n")
            target = Path(os.path.realpath(pointer.parent / named))
            if target.is_relative_to(users.git_dir / "modules"):
                folder = top / ".git" / target.relative_to(users.git_dir)
                if (path := os.path.relpath(folder, own.parent)) != named:
                    own.write_bytes(os.fsencode(f"gitdir: {path}\n"))
                    back = os.path.relpath(own.parent, folder)
                    git(
                        Path("/"), "config", "--file", str(folder / "config"), "core.worktree", back
                    )


def _settings(users: Repository) -> list[tuple[str, str]]:
    fields = iter(git(users.top, "config", "--list", "-z", "--show-scope").split("\0"))
    rows = (
        row.partition("\n")
        for scope, row in zip(fields, fields, strict=False)
        if scope in ("local", "worktree")
    )
    return [
        (key, value if has else "true")
        for key, has, value in rows
        if not _ABOUT_PLACE.fullmatch(key)
    ]


def check_out(top: Path, branch: str, start: str, *, is_users: bool, kept: Sequence[str]) -> None:
    """Make the files those of a commit, on a new branch. Ignored files and `kept` ones stay.

    Filters run outside the sandbox here, so only for a commit that `is_users`.
    """
    # By name, since the rules that hide the user's files may not be in that commit, or may change.
    listing = ("status", "--porcelain", "-z", "--no-renames", "--ignore-submodules=all")
    rows = git_without_filters(top, *listing, "--ignored=matching", "-unormal").split("\0")
    theirs = [
        row[3:]
        for row in rows
        if row.startswith("!!")
        or (row.startswith("??") and (top / row[3:] / "pyvenv.cfg").exists())
    ]
    patterns = [
        *_NEVER_WORK,
        *(f"/{ignore_literal(path)}".replace("\n", "?") for path in (*theirs, *kept)),
    ]
    with (top / ".git/info/exclude").open("ab") as file:
        file.write(os.fsencode("".join(f"\n{pattern}" for pattern in patterns) + "\n"))
    # Git passes over files so marked: the user's edits would stay, and the run's be in no commit.
    rows = git(top, "ls-files", "-vz").split("\0")
    marked = [
        row[2:] for row in rows if row[:1] not in ("H", "") and os.path.lexists(top / row[2:])
    ]
    for flag in ("--no-assume-unchanged", "--no-skip-worktree") if marked else ():
        git(top, "update-index", flag, "-z", "--stdin", feed=os.fsencode("\0".join([*marked, ""])))
    if (top / ".gitmodules").exists():
        ask_git(
            top, "submodule", "-q", "foreach", "--recursive", "git reset --hard; git clean -ffd"
        )
    git(top, "symbolic-ref", "HEAD", f"refs/heads/{branch}")
    words = ("reset", "-q", "--hard", start)
    if is_users:
        git(top, *words)
    else:
        git_without_filters(top, *words, but="lfs")
    if is_users and (top / ".gitmodules").exists():
        ask_git(
            top, "submodule", "-q", "update", "--recursive", "--force", "--no-fetch", "--checkout"
        )
    git(top, "clean", "-q", "-ffd")


def commit_rest(
    sandbox: Sandbox, message: str, *, onto: str | None = None, without: Sequence[str] = ()
) -> None:
    """Commit what the run has left uncommitted. No hook may stand in the way of keeping it.

    With `onto`, the commits after that one are taken into the new one.
    """
    steps = [_UNLOCK, *([f"git reset -q --soft {onto}"] if onto else [])]
    commit = f"git -c core.hooksPath=/dev/null commit -q --no-gpg-sign -m {shlex.quote(message)}"
    sparse = '$([ "$(git config --bool core.sparseCheckout)" = true ] && echo --sparse)'
    left_out = (f":(exclude,literal){unescape_name(path)}" for path in without[:_MOST_LEFT_OUT])
    steps.append(f"git add -A {sparse} -- . {shlex.join(left_out)}")
    steps.append(f"{{ git diff --cached --quiet || {commit}; }}")
    try:
        result = sandbox.run(sandbox.shell(" && ".join(steps)), _COMMIT_SECONDS, lambda: None)
        problem = sandbox.sync_git()
    except CommandError as error:
        raise GitError(str(error)) from error
    if result.failure:
        raise GitError(one_line(result.output, 400) or f"Git {result.failure}.")
    if problem:
        raise GitError(problem)
