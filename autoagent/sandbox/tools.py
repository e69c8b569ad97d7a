"""The variables, settings and small wrappers that fit everyday tools to the sandbox."""

import json
import os
import re
import shlex
import shutil
import sys
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from autoagent.workspace.git import Repository, ask_git

FIXED_VARIABLES = {
    "LANG": "en_US.UTF-8" if sys.platform == "darwin" else "C.UTF-8",
    "TERM": "dumb",
    "NO_COLOR": "1",
    "PAGER": "cat",
    "GIT_EDITOR": "true",
    "GIT_TERMINAL_PROMPT": "0",
    "MPLBACKEND": "Agg",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_ROOT_USER_ACTION": "ignore",
    "NPM_CONFIG_UPDATE_NOTIFIER": "false",
    "UV_LINK_MODE": "copy",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONUNBUFFERED": "1",
    "PYTHONUTF8": "1",
    # One thread a core, each with its buffers, would use up the memory limit on a large machine.
    "OPENBLAS_NUM_THREADS": str(min(os.cpu_count() or 1, 8)),
}
GIT_IDENTITY_VARIABLES = tuple(
    f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
)
_GIT_DEFAULTS = {"user.name": "autoagent", "user.email": "autoagent@localhost"}
_USERS_GIT_SETTINGS = (
    r"^(user\.(name|email)|core\.(autocrlf|eol|excludesfile)|init\.defaultbranch)$"
)


def write_git_settings(
    folder: Path, root: Path, repository: Repository | None, hidden: Iterable[Path], user_home: Path
) -> None:
    """The user's identity and ignore list, and none of their settings that run or log in."""
    # Asked in the workspace, since an identity may hold for some folders only.
    rows = ask_git(
        root, "config", "--global", "--includes", "-z", "--get-regexp", _USERS_GIT_SETTINGS
    )
    found = _GIT_DEFAULTS | dict(row.partition("\n")[::2] for row in rows.split("\0") if row)
    own_list = found.get("core.excludesfile", "~/.config/git/ignore")
    patterns = ""
    with suppress(OSError):
        patterns = Path(re.sub("^~", lambda _: str(user_home), own_list)).read_text(
            errors="replace"
        )
    top = repository.top if repository else root
    # Git cannot add a hidden file, and would fail over it.
    for path in (path for path in hidden if top in path.parents):
        patterns += f"\n/{ignore_literal(str(path.relative_to(top)))}"
    (folder / "gitignore").write_bytes(os.fsencode(patterns + "\n"))
    found |= {"core.excludesfile": str(folder / "gitignore"), "safe.directory": "*", "gc.auto": "0"}
    lines = (
        "[{}]\n{} = {}\n".format(*key.split("."), json.dumps(value, ensure_ascii=False))
        for key, value in found.items()
    )
    (folder / "gitconfig").write_bytes(os.fsencode("".join(lines)))


def ignore_literal(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)


def write_pip(folder: Path, python: Path) -> None:
    """An environment made by uv has no pip, and ours would install into the wrong one."""
    target = '${VIRTUAL_ENV:+--python "$VIRTUAL_ENV/bin/python"}'
    for name in ("pip", "pip3"):
        write_script(folder / name, f'exec {shlex.quote(str(python))} -P -m pip {target} "$@"')


def write_script(file: Path, body: str) -> None:
    file.write_bytes(os.fsencode(f"#!/bin/sh\n{body}\n"))
    file.chmod(0o755)


def users_path(shell: Mapping[str, str]) -> list[str]:
    folders = f"{shell.get('PATH', '')}:/usr/local/bin:{os.defpath}".split(":")
    return [folder for folder in dict.fromkeys(folders) if os.path.isabs(folder)]


def bash() -> str:
    return shutil.which("bash", path=os.defpath) or "/bin/sh"
