"""What a file or a folder has beside its content and mode: its owner and extended attributes.

Access lists are among those. They are stored like a content, since a value may hold a secret.
"""

import io
import json
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

from autoagent.core.records import FileState
from autoagent.snapshots.blobs import Blobs
from autoagent.workspace.disk import ACCESS_LISTS

_OWNER = ""  # No attribute has this name.


def store(path: str, info: os.stat_result, blobs: Blobs) -> str | None:
    """The value of `FileState.metadata`."""
    if not (found := read(path, info)):
        return ""
    data = json.dumps(found, sort_keys=True).encode()
    with suppress(OSError):
        return blobs.put(io.BufferedReader(io.BytesIO(data)), len(data))[0]
    return None


def read(path: str | Path, info: os.stat_result) -> dict[str, str]:
    """By name, each value in hex. The owner is left out if it is the user."""
    owner = info.st_uid, info.st_gid
    found = {} if owner == (os.geteuid(), os.getegid()) else {_OWNER: "{}:{}".format(*owner)}
    if sys.platform == "linux":
        with suppress(OSError):
            for name in os.listxattr(path, follow_symlinks=False):
                with suppress(OSError):
                    found[name] = os.getxattr(path, name, follow_symlinks=False).hex()
    return found


def differs(one: FileState | None, other: FileState | None) -> bool:
    """Only if it is known of both."""
    values = {state and state.metadata for state in (one, other)}
    return len(values) == 2 and None not in values


def put_back(
    descriptor: int, blobs: Blobs, wanted: FileState, left: FileState | None, there: Path | None
) -> None:
    """As far as we may. Set the mode afterwards.

    `there` is the file that the run `left`, if it still exists. What the user has changed on it
    since then stays.
    """
    if (values := _load(blobs, wanted)) is None:
        return
    now, then = (read(there, there.lstat()), _load(blobs, left) or {}) if there else ({}, {})
    # The owner is first, as a new one takes rights away. An access list may forbid the rest.
    for name in sorted({*values, *ACCESS_LISTS}, key=lambda name: (name in ACCESS_LISTS, name)):
        if now.get(name) == then.get(name):
            with suppress(OSError):
                _set(descriptor, name, values.get(name))


def _set(descriptor: int, name: str, value: str | None) -> None:
    if name == _OWNER and value:
        user, group = map(int, value.split(":"))
        with suppress(OSError):  # Any member may set the group, but only root the user.
            os.fchown(descriptor, -1, group)
        os.fchown(descriptor, user, -1)
    elif sys.platform == "linux":
        if value is None:  # It came from the folder's default list.
            os.removexattr(descriptor, name)
        else:
            os.fchmod(descriptor, stat.S_IMODE(os.fstat(descriptor).st_mode) | stat.S_IWUSR)
            os.setxattr(descriptor, name, bytes.fromhex(value))


def _load(blobs: Blobs, state: FileState | None) -> dict[str, str] | None:
    if not state or state.metadata is None:
        return None
    data = blobs.read(state.metadata) if state.metadata else b"{}"
    return dict(json.loads(data)) if data else None
