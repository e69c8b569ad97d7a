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
    assert plan.guard, "Only the guard can hide a file, or keep one, in a folder that code writes."
    scope = Scope.SIGNAL if abi >= _GUARDS_SIGNALS else Scope.NONE
    read_file = AccessFS.READ_FILE | AccessFS.EXECUTE
    never = AccessFS.MAKE_CHAR | AccessFS.MAKE_BLOCK | AccessFS.IOCTL_DEV
    every = AccessFS(sum(AccessFS))
    writable = [path for path, access in plan.view.rules.items() if access is Access.WRITE]
    for path in filter(Path.is_dir, plan.view.paths(Access.NONE)):
        if any(map(path.is_relative_to, writable)):
            raise CannotConfineError(f"it cannot hide {path} in a folder that code may write")
    shared_memory = [] if plan.view.can_read(Path("/dev/shm")) else [plan.private / "shm"]
    grants = [(path, every & ~never) for path in (*writable, *shared_memory)]
    grants += [(Path(path), AccessFS.READ_FILE | AccessFS.WRITE_FILE) for path in _DEVICES]
    grants += [(Path(_TERMINAL), AccessFS.READ_FILE | AccessFS.WRITE_FILE | AccessFS.IOCTL_DEV)]
    for path, whole in _readable(plan.view, plan.view.paths(Access.NONE)):
        listing = AccessFS.READ_DIR if os.path.isdir(path) else AccessFS.NONE
        grants.append((path, listing | read_file if whole else listing))

    def ruleset(scoped: Scope, *more: tuple[Path, AccessFS]) -> int:
        with Ruleset(handled_net=AccessNet.NONE, scoped=scoped) as rules:
            for path, rights in (*grants, *more):
                with suppress(FileNotFoundError, PermissionError):
                    rules.allow_path(path, rights & rules.handled_fs)
            return os.dup(rules.fileno())

    # The supervisor opens files for code, so it may have little more than code.
    processes = (Path("/proc"), AccessFS.READ_FILE | AccessFS.READ_DIR)
    for_supervisor = ruleset(Scope.NONE, processes, (plan.listeners, every & ~never))
    for_code = ruleset(scope)
    files = plan.guard.for_guest((), ["/proc", plan.listeners], _MACHINE_FACTS, shared_memory)
    broker = {
        "program": seccomp.for_landlock(
            internet=plan.network, own_sockets=has_loopback(), guard_signals=not scope
        ),
        "calls": seccomp.call_numbers(),
        "files": files,
        "landlock": {
            "for_supervisor": for_supervisor,
            "for_code": for_code,
            "internet": plan.network,
            "listeners": str(plan.listeners),
            "proxy_port": plan.proxy_port,
        },
    }
    return Launch(broker=broker, for_broker=[for_supervisor, for_code, files["line"]])


def has_loopback() -> bool:
    """Whether a supervisor may borrow its program's sockets. Some containers forbid that."""
    from autoagent.sandbox.guest.callers import copy_descriptor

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
