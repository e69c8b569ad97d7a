"""Confinement by Landlock and seccomp, which need neither a program nor a privilege."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from autoagent.sandbox import seccomp
from autoagent.sandbox.launch import CannotConfineError, Launch, Plan
from autoagent.sandbox.view import Access, View

_GUARDS_TRUNCATION, _GUARDS_SIGNALS = 3, 6
_DEVICES = ("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom")
# Each program has a session of its own, so this is its own terminal or none.
_TERMINAL = "/dev/tty"
# The rest of /proc would show the command lines of the user's other programs.
_MACHINE_FACTS = ("/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg")


def launch(plan: Plan) -> Launch:
    from landlockpy import AccessFS, AccessNet, Ruleset, Scope, abi_version

    abi = abi_version()
    if abi < _GUARDS_TRUNCATION:
        raise CannotConfineError("it needs Linux 6.2 or later, with Landlock switched on")
    if not seccomp.is_supported():
        raise CannotConfineError("only x86-64 and ARM64 are supported")
    hidden = plan.view.paths(Access.NONE)
    writable = [path for path, access in plan.view.rules.items() if access is Access.WRITE]
    for path in hidden:
        if any(path.is_relative_to(folder) for folder in writable):
            raise CannotConfineError(
                f"it cannot hide {path} inside the workspace (move it out, or use another -w)"
            )

    read_file = AccessFS.READ_FILE | AccessFS.EXECUTE
    never = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV
    scope = Scope.SIGNAL if abi >= _GUARDS_SIGNALS else Scope.NONE
    with Ruleset(handled_net=AccessNet.NONE, scoped=scope) as rules:
        grants = [(path, rules.handled_fs & ~never) for path in writable]
        grants += [(Path(path), AccessFS.READ_FILE | AccessFS.WRITE_FILE) for path in _DEVICES]
        on_terminal = AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.IOCTL_DEV
        grants += [(Path(_TERMINAL), on_terminal & rules.handled_fs)]
        grants += [(Path(path), AccessFS.READ_FILE) for path in _MACHINE_FACTS]
        for path, whole in _readable(plan.view, hidden):
            listing = AccessFS.READ_DIR if os.path.isdir(path) else AccessFS.NONE
            grants.append((path, listing | read_file if whole else listing))
        for path, rights in grants:
            with suppress(FileNotFoundError, PermissionError):
                rules.allow_path(path, rights)
        ruleset = os.dup(rules.fileno())
    program = seccomp.for_landlock(internet=plan.network, guard_signals=not scope)
    broker = {
        "ruleset": ruleset,
        "program": program,
        "calls": seccomp.call_numbers(),
        "writable": [str(path) for path in writable],
        "listeners": str(plan.listeners),
        "proxy_port": plan.proxy_port,
    }
    return Launch(descriptors=[ruleset], landlock=broker)


def has_loopback() -> bool:
    """Whether a supervisor may borrow its program's sockets. Some containers forbid that."""
    from autoagent.sandbox.guest.broker import copy_descriptor

    with suppress(OSError), open(os.devnull) as file:
        os.close(copy_descriptor(os.getpid(), file.fileno()))
        return True
    return False


def _readable(view: View, hidden: list[Path]) -> Iterator[tuple[Path, bool]]:
    """Paths to grant: whole, or only to be listed.

    Landlock cannot take back part of a grant, so a folder that holds something hidden is granted
    entry by entry.
    """
    pending = view.paths(Access.READ)
    for path in pending:
        inside = [secret for secret in hidden if path in secret.parents]
        if not inside:
            yield path, True
            continue
        if not any(secret.is_dir() for secret in inside):
            yield path, False
        with suppress(OSError):
            pending += [p for p in path.iterdir() if p not in hidden and not p.is_symlink()]
