"""Confinement on macOS, by a profile for `sandbox-exec`."""

import os

from autoagent.sandbox.launch import CannotConfineError, Launch, Plan
from autoagent.sandbox.view import Access

_PROGRAM = "/usr/bin/sandbox-exec"
_BASE = """(version 1)
(deny default)
(allow process-exec process-fork file-read-metadata ipc-posix-sem)
(allow signal process-info* (target same-sandbox))
(allow sysctl-read)
(deny sysctl-read (sysctl-name-prefix "kern.proc"))
(allow mach-lookup (global-name "com.apple.system.opendirectoryd.libinfo"))
(allow file-read* (literal "/") (literal "/dev/random") (literal "/dev/urandom")
  (subpath "/System/Volumes/Preboot/Cryptexes") (subpath "/private/var/select"))
(allow file-read* file-write-data (literal "/dev/null") (literal "/dev/zero") (subpath "/dev/fd"))
(allow file-read* file-write-data (literal "/dev/tty"))
(allow file-ioctl (literal "/dev/tty") (regex #"^/dev/ttys[0-9]+$"))
"""
_NETWORK = """(allow network-outbound (remote ip) (literal "/private/var/run/mDNSResponder"))
(allow network-bind network-inbound (local ip))
(allow mach-lookup (global-name "com.apple.trustd.agent"))
"""
# Of two rules that match, the later one holds.
_RULES = {
    Access.NONE: "(deny file-read* file-write* (subpath {0}))",
    Access.READ: "(allow file-read* (subpath {0})) (deny file-write* (subpath {0}))",
    Access.WRITE: "(allow file-read* file-write* (subpath {0}))",
}


def launch(plan: Plan) -> Launch:
    if not os.path.exists(_PROGRAM):
        raise CannotConfineError(f"{_PROGRAM} is missing")
    rules = [(path, _RULES[access]) for path, access, _ in plan.view.changes()]
    rules += [(path, _RULES[Access.READ]) for path in plan.view.absent]
    for path, _, around in plan.view.changes():
        if around is Access.WRITE:  # Renaming a folder above it would free a guarded file.
            rules += [(p, "(deny file-write-unlink (literal {0}))") for p in path.parents]
    # Paths go in as parameters, so that no name is ever read as part of the profile.
    lines = [rule.format(f'(param "P{n}")') for n, (_, rule) in enumerate(rules)]
    if plan.proxy_port:
        lines.append(f'(allow network-outbound (remote ip "localhost:{plan.proxy_port}"))')
    profile = _BASE + (_NETWORK if plan.network else "") + "\n".join(lines)
    parameters = [f"-DP{n}={path}" for n, (path, _) in enumerate(rules)]
    return Launch(around_program=[_PROGRAM, "-p", profile, *parameters, "--"])
