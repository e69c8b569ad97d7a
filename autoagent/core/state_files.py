"""Writing our own state. A user's file goes through `workspace.disk.replacing`."""

import os
import tempfile
from contextlib import suppress
from pathlib import Path


def write_whole(path: str | Path, data: bytes) -> None:
    """A reader finds the old content or all of the new, even after a kill. The file is private."""
    descriptor, draft = tempfile.mkstemp(dir=os.path.dirname(path))
    try:
        with open(descriptor, "wb") as file:
            file.write(data)
        os.replace(draft, path)
    except BaseException:
        with suppress(OSError):
            os.unlink(draft)
        raise
