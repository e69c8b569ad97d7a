"""Enters Landlock and seccomp, and decides the system calls that neither can judge alone.

Landlock does not guard a file's mode or times, nor signals before Linux 6.12. The seccomp filter
hands those calls to the supervisor, which changes a file itself, so that code cannot swap the path
after it was checked. Nor does it tell one host from another, which `loopback.py` does.
"""

import _socket
import _thread
import ctypes
import errno
import os
import struct

from .loopback import Loopback
from .process_tree import ProcessTree, libc

_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_RESTRICT_SELF = 446
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_RECEIVE, _SEND, _CONTINUE = 0xC0502100, 0xC0182101, 1
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_AT_FDCWD, _AT_SYMLINK_NOFOLLOW = -100, 0x100
_PATH_MAX = 4096
_PIDFD_GETFD, _LONGEST_ADDRESS = 438, 28


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return result


class Broker:
    def __init__(
        self,
        ruleset: int,
        program: bytes,
        calls: dict[str, int],
        writable: list[str],
        listeners: str,
        proxy_port: int | None,
    ) -> None:
        self._loopback = Loopback(listeners, proxy_port)
        self._ruleset, self._program, self._calls = ruleset, program, calls
        self._names = {number: name for name, number in calls.items()}
        self._writable = tuple(os.path.join(folder, "") for folder in writable)
        self._outer, self._inner = _socket.socketpair()
        self._listener = -1

    def confine(self) -> None:
        """Called in the child, just before it becomes the program."""
        _checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
        # Root keeps one power, which Landlock bounds: to write a workspace that another user owns.
        header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
        held = ctypes.create_string_buffer(24)
        _checked(libc.capget(header, held))
        kept = struct.unpack_from("I", held)[0] & _CAP_DAC_OVERRIDE
        _checked(libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))
        _checked(libc.syscall(_LANDLOCK_RESTRICT_SELF, self._ruleset, 0))
        os.close(self._ruleset)
        code = ctypes.create_string_buffer(self._program)
        program = struct.pack("HP", len(self._program) // 8, ctypes.addressof(code))
        flags = _NEW_LISTENER | _WAIT_KILLABLE
        listener = _checked(libc.syscall(self._calls["seccomp"], _SET_MODE_FILTER, flags, program))
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
        self._inner.sendmsg([b"."], [rights])
        os.close(listener)

    def listen(self) -> int | None:
        """The descriptor on which calls arrive; `None` if the child could not confine itself."""
        self._inner.close()
        rights = self._outer.recvmsg(1, _socket.CMSG_SPACE(4))[1]
        if not rights:
            return None
        self._listener = int(struct.unpack("i", rights[0][2])[0])
        return self._listener

    def answer(self, tree: ProcessTree) -> None:
        request = ctypes.create_string_buffer(80)
        if libc.ioctl(self._listener, ctypes.c_ulong(_RECEIVE), request) < 0:
            return  # The caller has died.
        key, pid, _, number, _, _, *args = struct.unpack("QIIiIQ6Q", request)
        call = (key, self._names[number], pid, args, tree)
        if self._names[number] == "connect":  # It may wait for a server that waits for us.
            _thread.start_new_thread(self._decide, call)
        else:
            self._decide(*call)

    def _decide(self, key: int, name: str, pid: int, args: list[int], tree: ProcessTree) -> None:
        error = flags = 0
        try:
            if "chmod" in name or name == "utimensat":
                self._change_file(name, pid, args)
            elif name in ("bind", "listen", "connect"):
                self._use_socket(name, pid, args)
            elif _is_in_tree(ctypes.c_int(args[0]).value, tree):
                flags = _CONTINUE
            else:
                error = errno.EPERM
        except (OSError, OverflowError, ValueError) as failure:
            error = getattr(failure, "errno", None) or errno.EFAULT
        reply = struct.pack("QqiI", key, 0, -error, flags)
        libc.ioctl(self._listener, ctypes.c_ulong(_SEND), reply)

    def _use_socket(self, name: str, thread: int, args: list[int]) -> None:
        with open(f"/proc/{thread}/status", "rb") as status:
            pid = int(status.read().partition(b"\nTgid:")[2].split()[0])
        sock = _socket.socket(fileno=copy_descriptor(pid, ctypes.c_int(args[0]).value))
        try:
            if name == "listen":
                self._loopback.listen(sock, ctypes.c_int(args[1]).value)
            else:
                act = self._loopback.bind if name == "bind" else self._loopback.connect
                act(sock, _memory(thread, args[1], min(args[2], _LONGEST_ADDRESS)))
        finally:
            sock.close()

    def _change_file(self, name: str, pid: int, args: list[int]) -> None:
        if name == "chmod":
            args = [_AT_FDCWD, *args]
        elif name == "fchmod":
            args = [args[0], 0, args[1]]
        follow = not (name == "utimensat" and args[3] & _AT_SYMLINK_NOFOLLOW)
        path = _path_of(pid, ctypes.c_int(args[0]).value, args[1])
        target = os.open(path, os.O_PATH | (0 if follow else os.O_NOFOLLOW))
        try:
            handle = f"/proc/self/fd/{target}"
            if not os.path.join(os.readlink(handle), "").startswith(self._writable):
                raise OSError(errno.EACCES, "")
            if name == "utimensat":
                times = _memory(pid, args[2], 32).ljust(32, b"\0") if args[2] else None
                _checked(libc.utimensat(_AT_FDCWD, handle.encode(), times, 0))
            else:
                os.chmod(handle, args[2] & 0o1777)
        finally:
            os.close(target)


def copy_descriptor(pid: int, descriptor: int) -> int:
    process = os.pidfd_open(pid)
    try:
        return _checked(libc.syscall(_PIDFD_GETFD, process, descriptor, 0))
    finally:
        os.close(process)


def _path_of(pid: int, folder: int, address: int) -> bytes:
    """A path by which the supervisor reaches the file that the caller named."""
    start = b"/proc/%d/" % pid + (b"cwd" if folder == _AT_FDCWD else b"fd/%d" % folder)
    path = _memory(pid, address, _PATH_MAX).partition(b"\0")[0] if address else b""
    if path.startswith(b"/proc/self/"):
        return b"/proc/%d/" % pid + path.removeprefix(b"/proc/self/")
    return os.path.join(start, path) if path else start


def _memory(pid: int, address: int, size: int) -> bytes:
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        return os.pread(memory.fileno(), size, address)


def _is_in_tree(target: int, tree: ProcessTree) -> bool:
    """Whether a signal's target, a process or (if negative) a group, is the sandbox's own."""
    members = tree.members()
    if target > 0:
        return any(os.path.exists(f"/proc/{pid}/task/{target}") for pid in members)
    return target == 0 or any(member.group == -target for member in members.values())
