"""Seeing a system call as its caller meant it: the caller's memory, and where its paths lead."""

import ctypes
import errno
import os
import stat
import struct
import sys

from .process_tree import libc

AT_FDCWD = -100
_PATH_MAX = 4096
_MOST_LINKS = 40
_OPENAT2, _RESOLVE_NO_MAGICLINKS = 437, 2
_PIDFD_OPEN, _PIDFD_GETFD = 434, 438
if sys.platform == "linux":  # Conda's Python 3.11.0 lacks it, and landlockpy needs it too.
    vars(os).setdefault("O_PATH", 0o10000000)


def checked(result: int) -> int:
    if result < 0:
        raise refusal(ctypes.get_errno())
    return result


def refusal(number: int = errno.EACCES) -> OSError:
    return OSError(number, os.strerror(number))


def open_process(pid: int) -> int:
    """By the system call, since conda's Python has no `os.pidfd_open`."""
    return checked(libc.syscall(_PIDFD_OPEN, pid, 0))


def copy_descriptor(pid: int, descriptor: int) -> int:
    process = open_process(pid)
    try:
        return checked(libc.syscall(_PIDFD_GETFD, process, descriptor, 0))
    finally:
        os.close(process)


def handle_of(descriptor: int) -> bytes:
    """A path to exactly that file, whatever happens to its name."""
    return b"/proc/self/fd/%d" % descriptor


def real_path(descriptor: int) -> bytes:
    return os.readlink(handle_of(descriptor))


def refuse_if_ours(path: bytes) -> None:
    """The kernel lets a process open its own memory and descriptors. Code must not get ours."""
    if path.startswith(b"/proc/"):
        pid = path.split(b"/")[2]
        if pid.isdigit() and os.path.exists(b"/proc/self/task/" + pid):
            raise refusal()


class Caller:
    """The thread that waits in a call. Close it, which closes all that it has found."""

    def __init__(self, thread: int) -> None:
        self.thread = thread
        self._held: list[int] = []

    def close(self) -> None:
        while self._held:
            os.close(self._held.pop())

    def hold(self, descriptor: int) -> int:
        self._held.append(descriptor)
        return descriptor

    def memory(self, address: int, size: int) -> bytes:
        memory = os.open(b"/proc/%d/mem" % self.thread, os.O_RDONLY)
        try:
            return os.pread(memory, size, address)
        except (OSError, OverflowError):
            raise refusal(errno.EFAULT) from None
        finally:
            os.close(memory)

    def text(self, address: int) -> bytes:
        for size in (256, _PATH_MAX):
            text, end, _ = self.memory(address, size).partition(b"\0")
            if end:
                return text
        raise refusal(errno.ENAMETOOLONG)

    def _read(self, name: bytes) -> bytes:
        return os.read(self.hold(os.open(b"/proc/%d/%s" % (self.thread, name), os.O_RDONLY)), 1024)

    def _status(self, field: bytes) -> bytes:
        return self._read(b"status").partition(b"\n%s:" % field)[2].split(None, 1)[0]

    @property
    def pid(self) -> int:
        return int(self._status(b"Tgid"))

    @property
    def words(self) -> list[bytes]:
        """The start of its command line, which it may have made up."""
        return self._read(b"cmdline").split(b"\0")

    @property
    def umask(self) -> int:
        return int(self._status(b"Umask"), 8)

    @property
    def terminal(self) -> int:
        """The device number of its controlling terminal, or 0."""
        return int(self._read(b"stat").rpartition(b")")[2].split()[4])

    def descriptor(self, number: int) -> int:
        """What one of its descriptors refers to, or its working folder."""
        number = ctypes.c_int(number).value
        name = b"cwd" if number == AT_FDCWD else b"fd/%d" % number
        try:
            return self.hold(os.open(b"/proc/%d/%s" % (self.thread, name), os.O_PATH))
        except FileNotFoundError:
            raise refusal(errno.EBADF) from None

    def find(self, folder: int, path: bytes, *, follow: bool = True) -> int:
        """A descriptor that only names the file. `folder` is a descriptor of the caller's."""
        start = AT_FDCWD if path.startswith(b"/") else self.descriptor(folder)
        if not path.startswith((b"/proc/", b"/dev/fd", b"/dev/std", b"self/")):
            flags = os.O_PATH | os.O_CLOEXEC | (0 if follow else os.O_NOFOLLOW)
            how = struct.pack("QQQ", flags, 0, _RESOLVE_NO_MAGICLINKS)
            found: int = libc.syscall(_OPENAT2, start, path, how, ctypes.c_size_t(len(how)))
            if found >= 0:
                return self.hold(found)
            if ctypes.get_errno() != errno.ELOOP:
                raise refusal(ctypes.get_errno())
        return self._walk(start, path, follow)

    def parent(self, folder: int, path: bytes) -> tuple[int, bytes]:
        """The folder that holds the path's last part, and that part with any final slash."""
        if not path:
            raise refusal(errno.ENOENT)
        above, slash, name = (bare := path.rstrip(b"/") or b"/.").rpartition(b"/")
        found = self.find(folder, above + slash) if slash else self.descriptor(folder)
        return found, name + path[len(bare) :]

    def _walk(self, here: int, path: bytes, follow: bool) -> int:
        """One part at a time, since /proc/self must mean the caller and not us."""
        parts, links = _parts(path), 0
        while parts:
            name = parts.pop()
            step = self.hold(os.open(name, os.O_PATH | os.O_NOFOLLOW, dir_fd=here))
            if not (stat.S_ISLNK(os.fstat(step).st_mode) and (parts or follow)):
                here = step
                continue
            if (links := links + 1) > _MOST_LINKS:
                raise refusal(errno.ELOOP)
            link = real_path(step)
            if link == b"/proc/self":
                parts += _parts(b"%d" % self.pid)
            elif link == b"/proc/thread-self":
                parts += _parts(b"%d/task/%d" % (self.pid, self.thread))
            elif link.startswith(b"/proc/") and link[6:7].isdigit():
                refuse_if_ours(link)
                here = self.hold(os.open(name, os.O_PATH, dir_fd=here))
            else:
                parts += _parts(os.readlink(b"", dir_fd=step))
        return here


def _parts(path: bytes) -> list[bytes]:
    """Last first. A leading slash is a part of its own, and a final one becomes a dot."""
    first, *rest = path.split(b"/")
    return [*(part or b"." for part in reversed(rest)), first or b"/"]
