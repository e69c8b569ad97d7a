"""Enters seccomp and Landlock, and answers the system calls that the filter hands over.

`files.py` makes the calls on files, and `own_sockets.py` those on Unix sockets. Under Landlock,
`loopback.py` makes those on other sockets, since Landlock does not tell one host from another. Nor
does it guard signals before Linux 6.12.
"""

import _socket
import _thread
import ctypes
import errno
import fcntl
import os
import select
import struct

from . import own_sockets
from .callers import AT_FDCWD, Caller, checked, copy_descriptor, handle_of, refusal
from .files import Files, WaitsForPipe
from .loopback import Loopback
from .process_tree import ProcessTree, libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

_PR_SET_NO_NEW_PRIVS = 38
_LANDLOCK_RESTRICT_SELF = 446
_SET_MODE_FILTER, _NEW_LISTENER, _WAIT_KILLABLE = 1, 8, 32
_RECEIVE, _SEND, _ADD_DESCRIPTOR, _SET_FLAGS = map(
    ctypes.c_ulong, (0xC0502100, 0xC0182101, 0x40182103, 0x40082104)
)
_CONTINUE, _AND_SEND, _WAKE_ON_SAME_CORE = 1, 2, 1
_CAPABILITY_VERSION, _CAP_DAC_OVERRIDE = 0x20080522, 1 << 1
_LONGEST_ADDRESS = 128
_NOFOLLOW, _AT_REMOVEDIR = 256, 512
_CHANGES = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC
# Each call on files, as the method of `Files` that makes it, with that method's arguments.
_FILE_CALLS: "dict[str, Callable[[list[int]], tuple[Any, ...]]]" = {
    "open": lambda a: ("openat", AT_FDCWD, *a[:3]),
    "creat": lambda a: ("openat", AT_FDCWD, a[0], os.O_WRONLY | os.O_CREAT | os.O_TRUNC, a[1]),
    "openat": lambda a: ("openat", *a[:4]),
    "truncate": lambda a: ("truncate", *a[:2]),
    "chmod": lambda a: ("fchmodat", AT_FDCWD, *a[:2]),
    "fchmod": lambda a: ("fchmodat", a[0], 0, a[1]),
    "fchmodat": lambda a: ("fchmodat", *a[:3]),
    "utimensat": lambda a: ("utimensat", *a[:4]),
    "unlink": lambda a: ("unlinkat", AT_FDCWD, a[0], 0),
    "rmdir": lambda a: ("unlinkat", AT_FDCWD, a[0], _AT_REMOVEDIR),
    "unlinkat": lambda a: ("unlinkat", *a[:2], a[2] & 0xFFFF),
    "mkdir": lambda a: ("mkdirat", AT_FDCWD, *a[:2]),
    "mkdirat": lambda a: ("mkdirat", *a[:3]),
    "mknod": lambda a: ("mknodat", AT_FDCWD, a[0], a[1] & 0xFFFF),
    "mknodat": lambda a: ("mknodat", *a[:2], a[2] & 0xFFFF),
    "symlink": lambda a: ("symlinkat", a[0], AT_FDCWD, a[1]),
    "symlinkat": lambda a: ("symlinkat", *a[:3]),
    "link": lambda a: ("linkat", AT_FDCWD, a[0], AT_FDCWD, a[1], 0),
    "linkat": lambda a: ("linkat", *a[:5]),
    "rename": lambda a: ("renameat2", AT_FDCWD, a[0], AT_FDCWD, a[1], 0),
    "renameat": lambda a: ("renameat2", *a[:4], 0),
    "renameat2": lambda a: ("renameat2", *a[:4], a[4] & 0xFFFF),
}
# Each call on an owner or an attribute, as the arguments of `Files.note_attributes`.
_ATTRIBUTE_CALLS: "dict[str, Callable[[list[int]], tuple[int, int, int]]]" = {
    **dict.fromkeys(("chown", "setxattr", "removexattr"), lambda a: (AT_FDCWD, a[0], 0)),
    **dict.fromkeys(("lchown", "lsetxattr", "lremovexattr"), lambda a: (AT_FDCWD, a[0], _NOFOLLOW)),
    **dict.fromkeys(("fchown", "fsetxattr", "fremovexattr"), lambda a: (a[0], 0, 0)),
    "fchownat": lambda a: (a[0], a[1], a[4]),
}


class Broker:
    files_class = Files

    def __init__(
        self,
        program: bytes,
        calls: dict[str, int],
        lock: int,
        files: "dict[str, Any]",
        landlock: "dict[str, Any] | None",
    ) -> None:
        """`lock` is a file that all supervisors of the sandbox hold in turn."""
        self._program, self._calls, self._lock, self._landlock = program, calls, lock, landlock
        self._names = {number: name for name, number in calls.items()}
        self.files = self.files_class(**files)
        self._tree = ProcessTree()
        self._outer, self._inner = _socket.socketpair()
        self._listener = -1
        self._loopback: Loopback | None = None
        if landlock:
            if not landlock["internet"]:
                self._loopback = Loopback(landlock["listeners"], landlock["proxy_port"])
            _restrict(landlock["for_supervisor"])

    def confine(self) -> None:
        """Called in the child, just before it becomes the program."""
        if self._landlock:
            # Root keeps one power, which Landlock bounds: to write a workspace that another owns.
            header = ctypes.create_string_buffer(struct.pack("Ii", _CAPABILITY_VERSION, 0))
            held = ctypes.create_string_buffer(24)
            checked(libc.capget(header, held))
            kept = struct.unpack_from("I", held)[0] & _CAP_DAC_OVERRIDE
            checked(libc.capset(header, struct.pack("6I", kept, kept, 0, 0, 0, 0)))
            _restrict(self._landlock["for_code"])
        code = ctypes.create_string_buffer(self._program)
        program = struct.pack("HP", len(self._program) // 8, ctypes.addressof(code))
        flags = _NEW_LISTENER | _WAIT_KILLABLE
        listener = checked(libc.syscall(self._calls["seccomp"], _SET_MODE_FILTER, flags, program))
        rights = (_socket.SOL_SOCKET, _socket.SCM_RIGHTS, struct.pack("i", listener))
        self._inner.sendmsg([b"."], [rights])
        os.close(listener)

    def start(self) -> None:
        """Answer calls from now on. In a thread, so that no call can hold up the limits."""
        self._inner.close()
        if rights := self._outer.recvmsg(1, _socket.CMSG_SPACE(4))[1]:
            self._listener = int(struct.unpack("i", rights[0][2])[0])
            libc.ioctl(self._listener, _SET_FLAGS, ctypes.c_ulong(_WAKE_ON_SAME_CORE))
            _thread.start_new_thread(self._serve, ())

    def _serve(self) -> None:
        poll = select.poll()
        poll.register(self._listener, select.POLLIN)
        while True:
            request = ctypes.create_string_buffer(80)
            if libc.ioctl(self._listener, _RECEIVE, request) < 0:  # The caller has died.
                if poll.poll()[0][1] & select.POLLHUP:
                    return
                continue
            key, thread, _, number, _, _, *args = struct.unpack("QIIiIQ6Q", request)
            call = (self._decide, key, Caller(thread), self._names[number], args)
            if call[3] == "connect":  # It may wait for a server that waits for us.
                _thread.start_new_thread(self._answer, call)
            else:
                self._answer(*call)

    def _answer(self, act: "Callable[..., None]", key: int, caller: Caller, *args: object) -> None:
        try:
            act(key, caller, *args)
        except Exception as failure:  # Whatever went wrong, the caller must not wait for ever.
            self._reply(key, error=getattr(failure, "errno", None) or errno.EINVAL)
        finally:
            caller.close()

    def _reply(self, key: int, value: int = 0, error: int = 0, flags: int = 0) -> None:
        libc.ioctl(self._listener, _SEND, struct.pack("QqiI", key, value, -error, flags))

    def _decide(self, key: int, caller: Caller, name: str, args: list[int]) -> None:
        if name in _FILE_CALLS:
            self._use_files(key, caller, *_FILE_CALLS[name](args))
        elif name in _ATTRIBUTE_CALLS:
            self.files.note_attributes(caller, *_ATTRIBUTE_CALLS[name](args))
            self._reply(key, flags=_CONTINUE)
        elif name in ("bind", "listen", "connect"):
            self._reply(key, flags=self._use_socket(caller, name, args))
        elif _is_in_tree(ctypes.c_int(args[0]).value, self._tree):
            self._reply(key, flags=_CONTINUE)
        else:
            raise refusal(errno.EPERM)

    def _use_files(self, key: int, caller: Caller, method: str, *args: int) -> None:
        if method == "openat":
            args = (*args[:2], flags := args[2] & 0x7FFFFFFF, args[3])
            changes = flags & _CHANGES
        else:
            changes = True
        if changes:  # Or another program could move a folder between the check and the call.
            fcntl.lockf(self._lock, fcntl.LOCK_EX)
        try:
            opened = getattr(self.files, method)(caller, *args)
        except WaitsForPipe as waiting:
            (later := Caller(caller.thread)).hold(pipe := os.dup(waiting.args[0]))
            call = (self._open_pipe, key, later, pipe, waiting.args[1])
            _thread.start_new_thread(self._answer, call)
            return
        finally:
            if changes:
                fcntl.lockf(self._lock, fcntl.LOCK_UN)
        if opened is None:
            self._reply(key)
        else:
            self._hand_over(key, opened, flags)

    def _open_pipe(self, key: int, _: Caller, pipe: int, flags: int) -> None:
        self._hand_over(key, os.open(handle_of(pipe), flags), flags)

    def _hand_over(self, key: int, opened: int, flags: int) -> None:
        # While we hold a file open for writing it cannot be run, so ours must close first.
        at_once = 0 if flags & _CHANGES else _AND_SEND
        order = struct.pack("QIIII", key, at_once, opened, 0, flags & os.O_CLOEXEC)
        try:
            number = checked(libc.ioctl(self._listener, _ADD_DESCRIPTOR, order))
        finally:
            os.close(opened)
        if not at_once:
            self._reply(key, number)

    def _use_socket(self, caller: Caller, name: str, args: list[int]) -> int:
        """Returns the flags of the reply."""
        sock = _socket.socket(fileno=copy_descriptor(caller.pid, ctypes.c_int(args[0]).value))
        try:
            is_unix, loopback = sock.family == _socket.AF_UNIX, self._loopback
            if name == "listen":
                listen = loopback.listen if loopback and not is_unix else _socket.socket.listen
                listen(sock, ctypes.c_int(args[1]).value)
                return 0
            address = caller.memory(args[1], min(args[2] & 0xFFFFFFFF, _LONGEST_ADDRESS))
            if is_unix and name == "connect":
                own_sockets.connect(sock, address, caller, self.files)
            elif is_unix:
                fcntl.lockf(self._lock, fcntl.LOCK_EX)
                try:
                    own_sockets.bind(sock, address, caller, self.files)
                finally:
                    fcntl.lockf(self._lock, fcntl.LOCK_UN)
            elif loopback:
                (loopback.bind if name == "bind" else loopback.connect)(sock, address)
            elif name == "bind":
                return _CONTINUE  # With the caller's own rights, which may be less than ours.
            else:  # Never left to the caller, which could put a Unix socket in this one's place.
                checked(libc.connect(sock.fileno(), address, len(address)))
            return 0
        finally:
            sock.close()


def _restrict(ruleset: int) -> None:
    checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    checked(libc.syscall(_LANDLOCK_RESTRICT_SELF, ruleset, 0))
    os.close(ruleset)


def _is_in_tree(target: int, tree: ProcessTree) -> bool:
    """Whether a signal's target, a process or (if negative) a group, is the sandbox's own."""
    members = tree.members()
    if target > 0:
        return any(os.path.exists(f"/proc/{pid}/task/{target}") for pid in members)
    return target == 0 or any(member.group == -target for member in members.values())
