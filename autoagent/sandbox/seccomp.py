"""The system call filter that closes what namespaces and Landlock leave open."""

import errno
import os
import platform
import socket
import struct
from collections.abc import Iterable

# Each call's number on x86-64 and on ARM64, which lacks the oldest calls.
_NUMBERS: dict[str, tuple[int, int | None]] = {
    "add_key": (248, 217), "request_key": (249, 218), "keyctl": (250, 219),
    "socket": (41, 198), "socketpair": (53, 199), "io_uring_setup": (425, 425),
    "bind": (49, 200), "listen": (50, 201), "connect": (42, 203),
    "sendto": (44, 206), "sendmsg": (46, 211), "sendmmsg": (307, 269),
    "seccomp": (317, 277), "ioctl": (16, 29), "fcntl": (72, 25), "prlimit64": (302, 261),
    "chmod": (90, None), "fchmod": (91, 52), "fchmodat": (268, 53), "fchmodat2": (452, 452),
    "chown": (92, None), "fchown": (93, 55), "lchown": (94, None), "fchownat": (260, 54),
    "utime": (132, None), "utimes": (235, None), "futimesat": (261, None), "utimensat": (280, 88),
    "setxattr": (188, 5), "lsetxattr": (189, 6), "fsetxattr": (190, 7), "setxattrat": (463, 463),
    "removexattr": (197, 14), "lremovexattr": (198, 15), "fremovexattr": (199, 16),
    "removexattrat": (466, 466), "file_setattr": (469, 469),
    "shmget": (29, 194), "shmat": (30, 196), "shmctl": (31, 195), "semget": (64, 190),
    "semop": (65, 193), "semctl": (66, 191), "semtimedop": (220, 192), "msgget": (68, 186),
    "msgsnd": (69, 189), "msgrcv": (70, 188), "msgctl": (71, 187), "mq_unlink": (241, 181),
    "kill": (62, 129), "tkill": (200, 130), "tgkill": (234, 131), "rt_sigqueueinfo": (129, 138),
    "rt_tgsigqueueinfo": (297, 240), "pidfd_send_signal": (424, 424),
    "open": (2, None), "creat": (85, None), "openat": (257, 56), "openat2": (437, 437),
    "truncate": (76, 45), "unlink": (87, None), "rmdir": (84, None), "unlinkat": (263, 35),
    "mkdir": (83, None), "mkdirat": (258, 34), "mknod": (133, None), "mknodat": (259, 33),
    "symlink": (88, None), "symlinkat": (266, 36), "link": (86, None), "linkat": (265, 37),
    "rename": (82, None), "renameat": (264, 38), "renameat2": (316, 276), "prctl": (157, 167),
    "mount": (165, 40), "pivot_root": (155, 41), "chroot": (161, 51), "open_tree": (428, 428),
    "move_mount": (429, 429), "fsopen": (430, 430), "open_tree_attr": (467, 467),
    "open_by_handle_at": (304, 265),
}  # fmt: skip
_ARCHITECTURES = {"x86_64": (0, 0xC000003E), "aarch64": (1, 0xC00000B7)}

LOAD, _AND, IF_EQUAL, _IF_AT_LEAST, RETURN = 0x20, 0x54, 0x15, 0x35, 0x06
_ALLOW, ASK_SUPERVISOR, _FAIL = 0x7FFF0000, 0x7FC00000, 0x00050000
_DENY, _ABSENT = _FAIL | errno.EACCES, _FAIL | errno.ENOSYS
_X32_CALLS = 0x40000000
_AF_NETLINK = 16
_INTERNET = (socket.AF_INET, socket.AF_INET6)
_FAST_OPEN = 0x20000000
_SET_FILE_FLAGS = (0x40086602, 0x401C5820)  # FS_IOC_SETFLAGS, FS_IOC_FSSETXATTR
_SET_SIGNAL_OWNER = (0x8901, 0x8902)  # FIOSETOWN, SIOCSPGRP
_F_SETOWN = (8, 15)
_PR_SET_DUMPABLE, _O_PATH = 4, 0o10000000
_ON_FILES = """
    creat truncate chmod fchmod fchmodat utimensat unlink rmdir unlinkat mkdir mkdirat mknod mknodat
    symlink symlinkat link linkat rename renameat renameat2
"""
_RENAMING_PATHS = "mount pivot_root chroot open_tree move_mount fsopen open_tree_attr"
_Action = int | list[bytes]
"""A verdict, or instructions that end in one."""


def is_supported() -> bool:
    return platform.machine() in _ARCHITECTURES and struct.calcsize("P") == 8


def call_numbers() -> dict[str, int]:
    column = _ARCHITECTURES[platform.machine()][0]
    return {name: n for name, row in _NUMBERS.items() if (n := row[column]) is not None}


def for_bubblewrap(*, unix_sockets: bool, own_sockets: bool) -> bytes:
    """Internet sockets are safe here: without `--allow-network` they reach only each other.

    `unix_sockets` opens all of those. With `own_sockets`, the supervisor must judge each use.
    """
    program = _common()
    families = [*_INTERNET, _AF_NETLINK, *([socket.AF_UNIX] if unix_sockets else [])]
    program.by_argument("socket", 0, families, _ALLOW, _unix_streams(own_sockets))
    return program.finish()


def for_files(*, own_sockets: bool) -> bytes:
    """Beside bubblewrap's own filter, which cannot have a supervisor."""
    program = _hand_over_files(_Program())
    program.always(_ABSENT, "setxattrat", "removexattrat")
    program.always(ASK_SUPERVISOR, *(n for n in _NUMBERS if "chown" in n or n.endswith("xattr")))
    if own_sockets:
        program.always(ASK_SUPERVISOR, "bind", "connect")
    return program.finish()


def for_landlock(*, internet: bool, own_sockets: bool, guard_signals: bool) -> bytes:
    program, unix = _hand_over_files(_common()), _unix_streams(own_sockets)
    if internet:
        program.by_argument("socket", 0, [*_INTERNET, _AF_NETLINK], _ALLOW, unix)
        if own_sockets:
            program.always(ASK_SUPERVISOR, "bind", "connect")
    else:
        # Only TCP, whose every use starts with a call that the supervisor sees, and route lists.
        protocol = _choice(2, [0, socket.IPPROTO_TCP], _ALLOW, _DENY)
        tcp = _choice(1, [socket.SOCK_STREAM], protocol, _DENY, mask=0xF)
        routes = _choice(0, [_AF_NETLINK], _choice(2, [0], _ALLOW, _DENY), unix)
        program.by_argument("socket", 0, _INTERNET, tcp, routes)
        program.always(ASK_SUPERVISOR, "bind", "listen", "connect")
        for name, flags in (("sendto", 3), ("sendmsg", 2), ("sendmmsg", 3)):
            program.by_argument(name, flags, [0], _ALLOW, _DENY, mask=_FAST_OPEN)
    program.always(_ABSENT, "file_setattr")
    # Succeeds and does nothing, or `tar` and `cp -p` would fail.
    program.always(_FAIL | 0, *(name for name in _NUMBERS if "chown" in name))
    program.always(_FAIL | errno.ENOTSUP, *(name for name in _NUMBERS if "xattr" in name))
    program.always(_DENY, *(name for name in _NUMBERS if name[:3] in ("shm", "sem", "msg", "mq_")))
    program.by_argument("prlimit64", 0, [0], _ALLOW, _DENY)
    program.by_argument("ioctl", 1, _SET_FILE_FLAGS + _SET_SIGNAL_OWNER, _DENY, _ALLOW)
    if guard_signals:
        program.always(ASK_SUPERVISOR, "kill", "tkill", "tgkill")
        program.always(_ABSENT, "rt_sigqueueinfo", "rt_tgsigqueueinfo", "pidfd_send_signal")
        program.by_argument("fcntl", 1, _F_SETOWN, _DENY, _ALLOW)
    return program.finish()


def _unix_streams(allowed: bool) -> _Action:
    """For `socket`. A stream reaches another socket only by `connect`, unlike a datagram."""
    streams = _choice(1, [socket.SOCK_STREAM, socket.SOCK_SEQPACKET], _ALLOW, _DENY, mask=0xF)
    return _choice(0, [socket.AF_UNIX], streams, _DENY) if allowed else _DENY


def _hand_over_files(program: "_Program") -> "_Program":
    for name, flags in (("open", 1), ("openat", 2)):
        # Opening a folder, or only naming a file, gives no content. Walks stay at full speed.
        mask = os.O_DIRECTORY | os.O_CREAT
        folder = _choice(flags, [os.O_DIRECTORY], _ALLOW, ASK_SUPERVISOR, mask=mask)
        program.by_argument(name, flags, [0], folder, _ALLOW, mask=_O_PATH)
    program.always(ASK_SUPERVISOR, *_ON_FILES.split())
    # Programs fall back on the calls above.
    program.always(_ABSENT, "openat2", "fchmodat2", "utime", "utimes", "futimesat")
    # In a namespace of its own, code could give a guarded file another path.
    program.always(_FAIL | errno.EPERM, *_RENAMING_PATHS.split(), "open_by_handle_at")
    # Succeeds and does nothing: the supervisor must be able to read a call's arguments.
    program.by_argument("prctl", 0, [_PR_SET_DUMPABLE], _FAIL | 0, _ALLOW)
    return program


def _common() -> "_Program":
    program = _Program()
    # io_uring opens sockets without the call that is filtered here; keyrings hold secrets.
    program.always(_ABSENT, "io_uring_setup", "add_key", "request_key", "keyctl")
    # Half of a datagram pair could still send to any named socket.
    connected = [socket.SOCK_STREAM, socket.SOCK_SEQPACKET]
    program.by_argument("socketpair", 1, connected, _ALLOW, _DENY, mask=0xF)
    return program


def _instruction(code: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", code, skip_if_true, skip_if_false, value)


def _choice(
    index: int, values: Iterable[int], then: _Action, otherwise: _Action, mask: int = 0xFFFFFFFF
) -> list[bytes]:
    """Acts by whether an argument has one of the values."""
    yes, no = ([_instruction(RETURN, a)] if isinstance(a, int) else a for a in (then, otherwise))
    body = [_instruction(LOAD, 16 + 8 * index), _instruction(_AND, mask)]
    for value in values:
        body += [_instruction(IF_EQUAL, value, skip_if_false=len(yes)), *yes]
    return body + no


class _Program:
    """Classic BPF over `struct seccomp_data`. Calls of another architecture are refused."""

    def __init__(self) -> None:
        self._numbers = call_numbers()
        self._code = [
            _instruction(LOAD, 4),
            _instruction(IF_EQUAL, _ARCHITECTURES[platform.machine()][1], skip_if_true=1),
            _instruction(RETURN, _ABSENT),
            _instruction(LOAD, 0),
            _instruction(_IF_AT_LEAST, _X32_CALLS, skip_if_false=1),
            _instruction(RETURN, _ABSENT),
        ]

    def always(self, action: int, *names: str) -> None:
        for name in names:
            self._on(name, [_instruction(RETURN, action)])

    def by_argument(
        self,
        name: str,
        index: int,
        values: Iterable[int],
        then: _Action,
        otherwise: _Action,
        mask: int = 0xFFFFFFFF,
    ) -> None:
        self._on(name, _choice(index, values, then, otherwise, mask))

    def _on(self, name: str, body: list[bytes]) -> None:
        if name in self._numbers:
            test = _instruction(IF_EQUAL, self._numbers[name], skip_if_false=len(body))
            self._code += [test, *body]

    def finish(self) -> bytes:
        return b"".join([*self._code, _instruction(RETURN, _ALLOW)])
