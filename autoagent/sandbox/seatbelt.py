"""Confinement on macOS, by a profile for `sandbox-exec`."""

import os
from pathlib import Path

from autoagent.sandbox.launch import CannotConfineError, Launch, Plan
from autoagent.sandbox.view import Access

_PROGRAM = "/usr/bin/sandbox-exec"
# Listed, since one with no name of its own gives the variables of the user's other processes.
_SYSCTL_PREFIXES = """
    hw. machdep.cpu. vm. net.routetable. sysctl. security.mac.lockdown_mode kern.os kern.sysv.
    kern.ipc. kern.max kern.argmax kern.boottime kern.hostname kern.hv_ kern.iossupportversion
    kern.ngroups kern.secure_kernel kern.usrstack kern.version
"""
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
; The default does not cover process-info.
(deny process-info*)
(allow process-info* (target self))
(allow signal process-info* (target same-sandbox))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo")
  (global-name "com.apple.system.opendirectoryd.membership")
  (global-name "com.apple.bsd.dirhelper"))
(allow file-read* (literal "/") (literal "/dev") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/private/var/select")
  (literal "/private/var/db/xcode_select_link"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
; The terminal that we gave it, and those that it makes. Never one of the user's.
(allow pseudo-tty)
(allow file-read* file-write* file-ioctl
  (literal "/dev/tty") (literal "/dev/ptmx") (literal (param "TERMINAL"))
  (require-all (regex #"^/dev/ttys[0-9]+$") (extension "com.apple.sandbox.pty")))
; Apple's bash keeps here-documents there, whatever TMPDIR says, if it may write the folder.
(allow file-write-data (literal "/private/var/tmp"))
(allow file-read* file-write*
  (require-all (regex #"^/private/var/tmp/sh-thd[-.][0-9A-Za-z]+$") (vnode-type REGULAR-FILE)))
; For process pools.
(allow ipc-posix-shm (ipc-posix-name-prefix "/psm_"))
(allow system-socket (socket-domain AF_UNIX))
"""
# trustd checks certificates, and fetches the addresses that one names. Code could make one up,
# and so send data to any host. It is therefore open only when the whole network is.
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow system-socket)
(allow mach-lookup (global-name "com.apple.trustd.agent") (global-name "com.apple.dnssd.service")
  (global-name "com.apple.SystemConfiguration.configd")
  (global-name "com.apple.SystemConfiguration.DNSConfiguration"))
"""
# Of two rules that match, the later one holds.
_RULES = {
    Access.NONE: "(deny file-read* file-write* (subpath {0}))",
    Access.READ: "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))",
    Access.WRITE: "(allow file-read* file-write* (subpath {0}))",
}
_PINNED = "(deny file-write-unlink (literal {0}))"
_OWN_SOCKETS = (
    "(allow network-bind network-inbound (local unix-socket (subpath {0})))"
    " (allow network-outbound (remote unix-socket (subpath {0})))"
)


def launch(plan: Plan) -> Launch:
    if not os.path.exists(_PROGRAM):
        raise CannotConfineError(f"{_PROGRAM} is missing")
    rules = [(path, _RULES[access]) for path, access, _ in plan.view.changes()]
    rules += [(path, _RULES[Access.READ]) for path in plan.view.absent]
    # Renaming a folder above it would free a guarded file.
    guarded = [path for path, _, around in plan.view.changes() if around is Access.WRITE]
    above: set[Path] = {folder for path in guarded for folder in path.parents}
    rules += [(folder, _PINNED) for folder in sorted(above)]
    rules += [(plan.temporary, _OWN_SOCKETS)] if plan.temporary else []
    # Paths go in as parameters, so that no name is ever read as part of the profile.
    lines = [rule.format(f'(param "P{n}")') for n, (_, rule) in enumerate(rules)]
    sysctls = " ".join(f'(sysctl-name-prefix "{prefix}")' for prefix in _SYSCTL_PREFIXES.split())
    lines.append(f"(allow sysctl-read {sysctls})")
    if plan.proxy_port:
        lines.append(f'(allow network-outbound (remote ip "localhost:{plan.proxy_port}"))')
    profile = _BASE + (_NETWORK if plan.network else "") + "\n".join(lines)
    words = [_PROGRAM, "-p", profile, *(f"-DP{n}={path}" for n, (path, _) in enumerate(rules))]
    return Launch(around_program=lambda terminal: [*words, f"-DTERMINAL={terminal}", "--"])
