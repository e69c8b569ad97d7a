"""Carries matplotlib's list of fonts from job to job, as building it takes up to seconds.

The list is JSON that code wrote. The agent never parses it, and hands it only to later code of
the same workspace.
"""

import shutil
import tempfile
from contextlib import suppress
from pathlib import Path

_PATTERN = "fontlist-*.json"
_LARGEST_BYTES = 5_000_000


def lend(store: Path, folder: Path) -> None:
    folder.mkdir()
    for file in store.glob(_PATTERN):
        shutil.copyfile(file, folder / file.name)


def keep(store: Path, folder: Path) -> None:
    """Call only once the job's processes have ended, so that none can swap in a link."""
    with suppress(OSError):
        file = max(folder.glob(_PATTERN), default=None)
        if not file or (store / file.name).exists() or file.resolve() != file:
            return
        if file.is_file() and file.stat().st_size <= _LARGEST_BYTES:
            with tempfile.TemporaryDirectory(dir=store) as draft:
                shutil.copyfile(file, Path(draft, file.name)).replace(store / file.name)
