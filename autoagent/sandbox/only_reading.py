"""Holding a program to reading, so that it may run unasked.

It runs in the usual sandbox, behind one more filter: a system call that is not known to be harmless
goes to its supervisor, which ends the program before the call is made. So a program that ends by
itself did what it would have done with a yes, and one that was ended did nothing.
"""

import platform
import socket
import struct
from functools import cache

from autoagent.sandbox.seccomp import ASK_SUPERVISOR, IF_EQUAL, LOAD, RETURN, call_numbers

# So that git and Python leave their caches alone, which changes no result.
VARIABLES = {"GIT_OPTIONAL_LOCKS": "0", "PYTHONDONTWRITEBYTECODE": "1"}

# Each with its number on x86-64, and on ARM64 if it has one. They act on the process itself, or on
# descriptors that it holds. The sandbox's own filter still hands each `open` to the supervisor.
_HARMLESS = """
    read:0:63 pread64:17:67 readv:19:65 preadv:295:69 preadv2:327:286 write:1:64 writev:20:66
    pwrite64:18:68 lseek:8:62 close:3:57 close_range:436:436 dup:32:23 dup2:33 dup3:292:24 pipe:22
    pipe2:293:59 sendfile:40:71 splice:275:76 copy_file_range:326:285 fadvise64:221:223
    readahead:187:213 stat:4 lstat:6 fstat:5:80 newfstatat:262:79 statx:332:291 statfs:137:43
    fstatfs:138:44 access:21 faccessat:269:48 faccessat2:439:439 readlink:89 readlinkat:267:78
    getdents:78 getdents64:217:61 getcwd:79:17 chdir:80:49 fchdir:81:50 umask:95:166 getxattr:191:8
    lgetxattr:192:9 fgetxattr:193:10 listxattr:194:11 llistxattr:195:12 flistxattr:196:13 mmap:9:222
    munmap:11:215 mremap:25:216 mprotect:10:226 madvise:28:233 mincore:27:232 brk:12:214
    membarrier:324:283 get_mempolicy:239:236 fork:57 vfork:58 clone:56:220 clone3:435:435
    execve:59:221 execveat:322:281 exit:60:93 exit_group:231:94 wait4:61:260 waitid:247:95
    pidfd_open:434:434 set_tid_address:218:96 set_robust_list:273:99 rseq:334:293 arch_prctl:158
    prctl:157:167 futex:202:98 setpgid:109:154 getpgid:121:155 getpgrp:111 getsid:124:156
    rt_sigaction:13:134 rt_sigprocmask:14:135 rt_sigreturn:15:139 rt_sigsuspend:130:133
    rt_sigtimedwait:128:137 sigaltstack:131:132 restart_syscall:219:128 alarm:37 setitimer:38:103
    timer_create:222:107 timer_settime:223:110 timer_delete:226:111 poll:7 ppoll:271:73 select:23
    pselect6:270:72 epoll_create1:291:20 epoll_ctl:233:21 epoll_wait:232 epoll_pwait:281:22
    eventfd2:290:19 socketpair:53:199 getsockname:51:204 getpeername:52:205 recvfrom:45:207
    nanosleep:35:101 clock_nanosleep:230:115 sched_yield:24:124 getpid:39:172 getppid:110:173
    gettid:186:178 getuid:102:174 geteuid:107:175 getgid:104:176 getegid:108:177 getgroups:115:158
    getresuid:118:148 getresgid:120:150 getrlimit:97:163 getrusage:98:165 getpriority:140:141
    getrandom:318:278 getcpu:309:168 sched_getaffinity:204:123 sched_getparam:143:121
    sched_getscheduler:145:120 capget:125:90 sysinfo:99:179 uname:63:160 times:100:153 time:201
    gettimeofday:96:169 clock_gettime:228:113 clock_getres:229:114 open:2 openat:257:56
    openat2:437:437 io_uring_setup:425:425 sendmsg:46:211 pkey_alloc:330:289 mbind:237:235
    set_mempolicy:238:237
"""
# These are harmless if the argument at that index has one of the values.
_HARMLESS_WITH: dict[str, tuple[int, list[int]]] = {
    # The sandbox allows only streams, which reach nothing without `connect`.
    "socket": (0, [socket.AF_UNIX]),
    "prlimit64": (0, [0]),
    # Copying a descriptor, its flags, and a pipe's size.
    "fcntl": (1, [0, 1, 2, 3, 4, 1030, 1031, 1032]),
    # Asking about a terminal or what waits to be read, and a descriptor's flags.
    "ioctl": (1, [0x5401, 0x802C542A, 0x540F, 0x5413, 0x541B, 0x5421, 0x5450, 0x5451]),
}
_GO_TO = 0x05


class NeedsMoreError(Exception):
    """The program wanted more than to read, and was ended before it had any effect."""


@cache
def first_filter() -> bytes:
    """BPF that stands before the sandbox's own, and goes on to that with what is harmless."""
    column, numbers = 1 if platform.machine() == "x86_64" else 2, call_numbers()
    ask, allow = (RETURN, 0, ASK_SUPERVISOR), (_GO_TO, 0, 0)
    code = [(LOAD, 0, 0)]
    for row in (entry.split(":") for entry in _HARMLESS.split()):
        if column < len(row):
            code += [(IF_EQUAL, 1, int(row[column])), allow]
    for name, (index, values) in _HARMLESS_WITH.items():
        tests = [step for value in values for step in ((IF_EQUAL, 1, value), allow)]
        code += [(IF_EQUAL, len(tests) + 2, numbers[name]), (LOAD, 0, 16 + 8 * index)]
        code += [*tests, ask]
    code.append(ask)
    return b"".join(
        struct.pack("HBBI", kind, 0, skip_if_false, len(code) - at if kind == _GO_TO else value)
        for at, (kind, skip_if_false, value) in enumerate(code, 1)
    )
