"""What the user must know before they use git on what a call has left."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress

from autoagent.core.decoding import escape_name, unescape_name
from autoagent.core.records import FileChange
from autoagent.workplace.place import Workplace
from autoagent.workspace.disk import open_regular
from autoagent.workspace.git import Repository, ask_git, repository_of
from autoagent.workspace.git_files import is_run_by_git
from autoagent.workspace.git_state import is_git_state

_SIGN_OF_COMMIT = re.compile(r"(.*/|)\.git/(?:COMMIT_EDITMSG|(?:outside/)?refs/heads/.+)")
_LARGEST_HOOK_BYTES = 100_000


def git_warnings(place: Workplace, changes: Sequence[FileChange]) -> Iterator[str]:
    yield from _missing_lfs_hooks(place, changes)
    files = (c.path for c in changes if c.after and c.after.kind != "folder")
    paths = [path for path in files if is_run_by_git(path) and not is_git_state(path)]
    # Only unconfined code can have planted them.
    if paths and place.sandbox.method is None:
        yield f"Look at these before you use git here: {', '.join(paths[:10])}"


def _missing_lfs_hooks(place: Workplace, changes: Sequence[FileChange]) -> Iterator[str]:
    """Git LFS uploads content from a hook, which the sandbox does not let it install."""
    signs = (_SIGN_OF_COMMIT.fullmatch(change.path) for change in changes if change.after)
    for folder in sorted({sign[1] for sign in signs if sign}):
        found = repository_of(place.workspace.root / unescape_name(folder))
        if found and ask_git(found.top, "ls-files", ":(attr:filter=lfs)") and not _has_hook(found):
            yield (
                f"Run `git lfs install` in {escape_name(str(found.top))} before you push. Without "
                "its pre-push hook, which code may not add, Git LFS uploads no file's content."
            )


def _has_hook(repository: Repository) -> bool:
    # The last is our own, which turns hooks off.
    named = ask_git(repository.top, "config", "--path", "--get-all", "core.hooksPath").splitlines()
    hooks = repository.top / named[-2] if named[1:] else repository.common_dir / "hooks"
    # Husky's hooks, in `_`, call those in the folder above.
    for folder in (hooks, hooks.parent) if hooks.name == "_" else (hooks,):
        with suppress(OSError, RuntimeError):
            hook = (folder / "pre-push").resolve()
            with open_regular(hook.parent, hook) as file:
                if b"lfs" in file.read(_LARGEST_HOOK_BYTES):
                    return True
    return False
