"""Naming the cure when code runs into one of the sandbox's walls."""

import re
import shutil
from pathlib import Path

from autoagent.core.prompts import render
from autoagent.core.relocation import mention_of
from autoagent.core.settings import Option, Settings
from autoagent.sandbox import bubblewrap, landlock
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.network import cure_for

_NO_NETWORK = re.compile(
    r"(?:EAI_AGAIN|ENOTFOUND|Could not resolve host(?:name)?:?) (?P<host>[\w.-]+\w)"
    r"|Temporary failure in name resolution|Network is unreachable|UnknownHostException"
)
# pip asks for a name and a password, and finds nobody there.
_WANTS_LOGIN = re.compile(
    r"EOFError: EOF when|\bE401\b|ERR_PNPM_FETCH_401|401 Unauthorized|User for \S+:|got 401"
)
_GIT_SETTINGS = re.compile(r"could not (?:write|lock) config file|update of config-file failed")
_READ_ONLY = re.compile(r"Read-only file system|EROFS|Device or resource busy")
_NOT_FOUND = re.compile(r"(?<![\w.+-])([\w.+-]+): (?:command )?not found")
_PIP = re.compile(r"Could not install packages due to an OSError: \[Errno (?:13|30)\]")
_NO_TRUST = re.compile(r"OSStatus -26276")
_POOL_SOCKET = re.compile(
    r"multiprocessing/(?:forkserver|connection)\.py.*(?:\n.*){,5}\nPermissionError"
)
_UNIX_SOCKET = re.compile(
    r"(?:AF_UNIX|\.sock\b).{,300}(?:denied|EACCES)|(?:denied|EACCES)[^\n]{,300}\.sock\b", re.S
)
_DENIED = re.compile(r"denied|not permitted")
_TAIL_CHARACTERS = 20_000
HIDDEN_FOLDER_CURE = "If it needs a folder that is hidden, add that with --allow-read."


def advice(sandbox: Sandbox, settings: Settings, output: str, *, failed: bool) -> list[str]:
    """Notes for the model on what a program has just printed."""
    notes, reached = sandbox.take_notes(), sandbox.network.take_reached()
    if sandbox.method is None:
        return notes
    output, registries = output[-_TAIL_CHARACTERS:], sandbox.grants.registries
    if not notes and not settings.allow_network and (found := _NO_NETWORK.search(output)):
        cure = cure_for(found["host"] or "HOST")
        notes.append(
            "Code reaches other hosts only through the proxy in $https_proxy, which this program "
            f"did not use, and only those that the user names with {cure}."
        )
    if registries and (hosts := reached & {domain.host for domain in registries.domains}):
        known = hosts & registries.logins
        if _WANTS_LOGIN.search(output) or (failed and known):
            verb = "wants" if _WANTS_LOGIN.search(output) else "may want"
            notes.append(
                f"The registry {', '.join(sorted(known or hosts))} {verb} a login, and code never "
                f"gets the user's. They can install the package, or pass a token with "
                f"{Option('env')}."
            )
    moved = sandbox.relocation
    if (
        moved
        and not moved.at_own_path
        and _DENIED.search(output)
        and re.search(mention_of(moved.original), output)
    ):
        return [*notes, render("notices.on_a_copy", folder=moved.original)]
    # Also if the command succeeded, as it does when it is piped to `tail`.
    for name in dict.fromkeys(_NOT_FOUND.findall(output)[:3]):
        found_at = shutil.which(name, path=sandbox.search_path(confined=False))
        if found_at and not sandbox.can_read(Path(found_at)):
            cure = Option("allow_read", str(Path(found_at).parent).removesuffix("/bin"))
            notes.append(f"The user has {name}, but the sandbox hides it. They can add {cure}.")
    if not failed:
        return notes
    if _GIT_SETTINGS.search(output):
        notes.append(
            "Git's config is read-only here, since the user's own git obeys it. The rest of the "
            "command, such as a branch's new name, took effect. For one command, use "
            "git -c KEY=VALUE."
        )
    elif _NO_TRUST.search(output):
        notes.append(
            "macOS's own check of certificates is closed here. Give pip "
            f"--use-deprecated=legacy-certs. Go needs the user to add {Option('allow_network')}."
        )
    elif _POOL_SOCKET.search(output):
        notes.append('Unix sockets are closed here. Use multiprocessing.get_context("fork").')
    elif _UNIX_SOCKET.search(output):
        notes.append("A Unix socket can only be one of your own, in $TMPDIR.")
    elif _PIP.search(output):
        notes.append(
            "This Python is read-only. Run `python -m venv .venv` first, and install there."
        )
    elif _READ_ONLY.search(output):
        protected = f", but not what {Option('protect')} names" * bool(settings.protect)
        notes.append(
            f"Code may write $HOME, $TMPDIR and the workspace{protected}. "
            f"Only the user can add a folder, with {Option('allow_write')}."
        )
        if not sandbox.has_guard:
            notes.append(
                "Hard-linked files, and those too large for undo, are read-only here too. The user "
                f"can open one with {Option('allow_loss', 'PATH')}."
            )
    elif sandbox.method != "bubblewrap" and re.search(
        r"/tmp/.{,300}(denied|not permitted)|(denied|not permitted).{,300}/tmp/", output
    ):
        notes.append("/tmp is closed here. Use $TMPDIR.")
    return notes


def shortcomings(sandbox: Sandbox, settings: Settings) -> list[str]:
    """For the user, at the start: what code cannot do here, and what mends that."""
    if sandbox.method is None:
        if settings.no_sandbox:
            wide = "With --no-sandbox, code reaches every host, whatever --allow-domain names."
            return [wide] if settings.allow_domains else []
        effect = (
            "Code cannot be run"
            if settings.continuous
            else "Code will run unconfined, and each call needs your yes"
        )
        return [f"{effect}, as there is no sandbox. {sandbox.why_unconfined}"]
    notices = []
    if sandbox.git_problem:
        notices.append(
            f"Git does not start in the sandbox: {sandbox.git_problem} {HIDDEN_FOLDER_CURE}"
        )
    if sandbox.method == "landlock":
        missing = ["/tmp is closed to code"]
        if (sandbox.root / "pnpm-lock.yaml").exists():
            missing.append("code's pnpm and yours each want `pnpm install` after the other")
        if not (settings.allow_network or landlock.has_loopback()):
            missing.append("code reaches no host, not even a server of its own")
        notices.append(
            f"The sandbox is Landlock, so {'; '.join(missing)}. {bubblewrap.cure()}".strip()
        )
    elif sandbox.method == "sandbox-exec" and not settings.allow_network:
        notices.append(f"On macOS, code needs {Option('allow_network')} to start a server.")
    if sandbox.grants.writes:
        folders = ", ".join(map(str, sandbox.grants.writes))
        notices.append(f"Undo cannot take back what code writes in {folders}.")
    if sandbox.grants.registries and (hosts := sandbox.grants.registries.logins):
        notices.append(
            f"Code does not get your login for {', '.join(sorted(hosts))}. Install packages that "
            "need it before the run."
        )
    return notices
