"""The variables, settings and small wrappers that fit everyday tools to the sandbox."""

import os
import re
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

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
# Apple's mktemp ignores TMPDIR, unless it is given a whole template.
_MKTEMP = """flags= name=tmp
while getopts :dqut: flag; do
    case $flag in
        [dqu]) flags="$flags -$flag" ;;
        t) name=$OPTARG ;;
        *) exec /usr/bin/mktemp "$@" ;;
    esac
done
[ "$OPTIND" -le $# ] || set -- $flags "${TMPDIR:-/tmp}/$name.XXXXXXXXXX"
exec /usr/bin/mktemp "$@"
"""
GIT_IDENTITY_VARIABLES = tuple(
    f"GIT_{who}_{what}" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
)


def git_variables(folder: Path, granted: Mapping[str, str]) -> dict[str, str]:
    """Ours follow any settings that the user passed in the same way."""
    given = granted.get("GIT_CONFIG_COUNT", "")
    number = int(given) if given.isdecimal() else 0
    return {
        "GIT_CONFIG_SYSTEM": str(folder / "gitconfig"),
        "GIT_CONFIG_COUNT": str(number + 1),
        f"GIT_CONFIG_KEY_{number}": "include.path",
        f"GIT_CONFIG_VALUE_{number}": str(folder / "gitconfig-last"),
    }


def ignore_literal(path: str) -> str:
    return re.sub(r"[\\*?\[ ]", r"\\\g<0>", path)


def macos_variables(temporary: Path) -> dict[str, str]:
    return {
        # The user's own cache says what `git` and `cc` stand for, so code may not write it.
        "xcrun_db": str(temporary / "xcrun_db"),
        "TMPPREFIX": str(temporary / "zsh"),
        "OBJC_DISABLE_INITIALIZE_FORK_SAFETY": "YES",  # A cell's process pool forks.
    }


def write_wrappers(folder: Path, python: Path, *, network: bool) -> None:
    """An environment made by uv has no pip, and ours would install into the wrong one."""
    options = '${VIRTUAL_ENV:+--python "$VIRTUAL_ENV/bin/python"}'
    if sys.platform == "darwin":
        write_script(folder / "mktemp", _MKTEMP)
        # The system's check of certificates is closed, so pip must make its own.
        options += "" if network else " --use-deprecated=legacy-certs"
    for name in ("pip", "pip3"):
        write_script(folder / name, f'exec {shlex.quote(str(python))} -P -m pip {options} "$@"')


def write_script(file: Path, body: str) -> None:
    file.write_bytes(os.fsencode(f"#!/bin/sh\n{body}\n"))
    file.chmod(0o755)


def users_path(shell: Mapping[str, str]) -> list[str]:
    folders = f"{shell.get('PATH', '')}:/usr/local/bin:{os.defpath}".split(":")
    return [folder for folder in dict.fromkeys(folders) if os.path.isabs(folder)]


def bash() -> str:
    return shutil.which("bash", path=os.defpath) or "/bin/sh"
