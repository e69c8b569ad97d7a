"""Confinement by namespaces: code gets a file system, processes and a network of its own."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from autoagent.sandbox import landlock, seccomp
from autoagent.sandbox.launch import CannotConfineError, Launch, Plan
from autoagent.sandbox.view import Access

# Not the user's PATH, which may lead into the workspace.
_PLACES = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
_INSTALLERS = {
    "apt": "apt install",
    "dnf": "dnf install",
    "pacman": "pacman -S",
    "zypper": "zypper install",
    "apk": "apk add",
}
# Kernel settings that keep it from making user namespaces: the value that does, and its cure.
_SWITCHES = {
    "kernel.apparmor_restrict_unprivileged_userns": ("1", "0"),
    "kernel.unprivileged_userns_clone": ("0", "1"),
    "user.max_user_namespaces": ("0", "15000"),
}


def cure() -> str:
    """The command that makes this method work here, as a sentence."""
    if not shutil.which("bwrap", path=_PLACES):
        found = (words for tool, words in _INSTALLERS.items() if shutil.which(tool))
        return f"To mend that: sudo {next(found, _INSTALLERS['apt'])} bubblewrap"
    for name, (closed, opened) in _SWITCHES.items():
        with suppress(OSError):
            if Path("/proc/sys", *name.split(".")).read_text().strip() == closed:
                return f"To mend that: sudo sysctl -w {name}={opened}"
    return "To mend that, unset AUTOAGENT_SANDBOX, and let bubblewrap make user namespaces."


def launch(plan: Plan) -> Launch:
    program = shutil.which("bwrap", path=_PLACES)
    if not program:
        raise CannotConfineError("it is not installed")
    if not seccomp.is_supported():
        raise CannotConfineError("only x86-64 and ARM64 are supported")
    argv = [program, "--as-pid-1", "--new-session"]
    argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    argv += [] if plan.network else ["--unshare-net"]
    if os.geteuid() == 0:
        # Root keeps one power, which the mounts bound: to write a workspace that another owns.
        argv += ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"]
    argv += _mounts(plan)
    own_sockets = bool(plan.guard) and not plan.unix_sockets and landlock.has_loopback()
    reader, writer = os.pipe()
    os.write(
        writer, seccomp.for_bubblewrap(unix_sockets=plan.unix_sockets, own_sockets=own_sockets)
    )
    os.close(writer)
    argv += ["--seccomp", str(reader), "--chdir", "/", "--"]
    if not plan.guard:
        return Launch(around_server=argv, descriptors=[reader])
    files = plan.guard.for_guest(also_writable=["/tmp", "/dev/shm", "/dev/pts"])
    calls = seccomp.for_files(own_sockets=own_sockets)
    broker = {"program": calls, "calls": seccomp.call_numbers(), "files": files}
    return Launch(argv, None, [reader], broker | {"landlock": None}, [files["line"]])


def _mounts(plan: Plan) -> list[str]:
    view = plan.view
    mounts: list[tuple[Path, list[object]]] = [
        (Path("/tmp"), ["--bind", plan.private / "tmp"]),
        (Path("/proc"), ["--proc"]),
        (Path("/dev"), ["--dev"]),
        (Path("/dev/shm"), ["--bind", plan.private / "shm"]),
    ]
    sealed = [Path("/proc"), Path("/dev")]
    if view.access(Path("/")) is Access.NONE:
        sealed.append(Path("/"))
    pinned: set[Path] = set()
    for path, access, around in view.changes():
        if around is Access.WRITE:
            # A mount point cannot be renamed, so code cannot move a guarded file from its rule.
            pinned.update(p for p in path.parents if view.access(p) is Access.WRITE)
        if access is not Access.NONE:
            mounts.append((path, ["--bind" if access is Access.WRITE else "--ro-bind", path]))
        elif path.is_dir():
            mounts.append((path, ["--tmpfs"]))
            sealed.append(path)
        else:
            mounts.append((path, ["--ro-bind", view.stand_ins.get(path, "/dev/null")]))
    mounted = {path for path, _ in mounts}
    mounts += [(path, ["--bind", path]) for path in pinned - mounted]
    mounts += [(path, ["--bind", source]) for path, source in view.moved.items()]
    mounts += [
        (link, ["--symlink", real])
        for link, real in view.links.items()
        if view.access(link) is Access.NONE and not any(p in view.links for p in link.parents)
    ]
    if moved := view.relocation:
        own = [(path, how) for path, how in mounts if path.is_relative_to(moved.copy)]
        mounts += [(moved.outside(path), how) for path, how in own]
        sealed += [moved.outside(path) for path in sealed if path.is_relative_to(moved.copy)]
        if moved.borrowed.exists():
            mounts.append((moved.borrowed, ["--ro-bind", moved.borrowed.resolve()]))
    mounts.sort(key=lambda mount: mount[0].parts)
    words = [word for path, how in mounts for word in (*how, path)]
    return [str(word) for word in words + [w for path in sealed for w in ("--remount-ro", path)]]
