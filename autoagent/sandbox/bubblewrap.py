"""Confinement by namespaces: code gets a file system, processes and a network of its own."""

import os
import shutil
from pathlib import Path

from autoagent.sandbox import seccomp
from autoagent.sandbox.launch import LEFTOVER_NOTICE, CannotConfineError, Job, Launch
from autoagent.sandbox.view import Access

# Not the user's PATH, which may lead into the workspace.
_PLACES = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
# The sandbox vanishes with its first process, so only from inside can leftovers be seen.
# Signal 0 sends nothing, and in this namespace "every process" means the code's own.
_REPORT_LEFTOVERS = (
    'exec 3>&2 2>/dev/null; (exec "$@" 2>&3 3>&-); code=$?; '
    'kill -0 -1 && printf %s "$0"; exit $code'
)


def launch(job: Job) -> Launch:
    program = shutil.which("bwrap", path=_PLACES)
    if not program:
        raise CannotConfineError("it is not installed")
    if not seccomp.is_supported():
        raise CannotConfineError("only x86-64 and ARM64 are supported")
    argv = [program, "--die-with-parent", "--new-session"]
    argv += ["--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"]
    argv += [] if job.network else ["--unshare-net"]
    if os.geteuid() == 0:
        # Root keeps one power, which the mounts bound: to write a workspace that another owns.
        argv += ["--cap-drop", "ALL", "--cap-add", "CAP_DAC_OVERRIDE"]
    argv += _mounts(job)
    reader, writer = os.pipe()
    os.write(writer, seccomp.for_bubblewrap())
    os.close(writer)
    argv += ["--seccomp", str(reader), "--chdir", str(job.folder), "--"]
    argv += ["/bin/sh", "-c", _REPORT_LEFTOVERS, LEFTOVER_NOTICE, *job.argv]
    return Launch(argv, [reader], reports_leftovers=True)


def _mounts(job: Job) -> list[str]:
    view = job.view
    mounts: list[tuple[Path, list[object]]] = [
        (Path("/tmp"), ["--bind", job.temporary / "tmp"]),
        (Path("/proc"), ["--proc"]),
        (Path("/dev"), ["--dev"]),
        (Path("/dev/shm"), ["--bind", job.temporary / "shm"]),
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
            mounts.append((path, ["--ro-bind", "/dev/null"]))
    mounts += [(path, ["--bind", path]) for path in pinned - view.rules.keys()]
    mounts += [
        (link, ["--symlink", real])
        for link, real in view.links.items()
        if view.access(link) is Access.NONE and not any(p in view.links for p in link.parents)
    ]
    mounts.sort(key=lambda mount: mount[0].parts)
    words = [word for path, how in mounts for word in (*how, path)]
    return [str(word) for word in words + [w for path in sealed for w in ("--remount-ro", path)]]
