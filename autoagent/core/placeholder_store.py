"""What lets a later process know this one's placeholders. It holds no value of the user's."""

import os
import tempfile
from contextlib import suppress
from functools import cached_property
from pathlib import Path

_KEY_BYTES = 32


class PlaceholderStore:
    """With no folder, or one that cannot be written, it lasts only as long as the process."""

    def __init__(self, folder: Path | None) -> None:
        self.folder = folder

    @cached_property
    def key(self) -> bytes:
        """For the digests in placeholders."""
        key = os.urandom(_KEY_BYTES)
        with suppress(OSError):
            file = self._file("key-v1")
            if not file.exists():
                # Linked into place, so that two processes that start together get the same one.
                with tempfile.NamedTemporaryFile(dir=file.parent) as draft, suppress(OSError):
                    draft.write(key)
                    draft.flush()
                    os.link(draft.name, file)
            return file.read_bytes() or key
        return key

    def has_name(self, placeholder: str) -> bool:
        """Whether it has stood for the value of a variable, which may no longer be set."""
        return placeholder in self._names

    def add_name(self, placeholder: str) -> None:
        if placeholder not in self._names:
            self._names.add(placeholder)
            with suppress(OSError), open(self._file("names-v1"), "a", opener=_private) as file:
                file.write(f"{placeholder}\n")

    @cached_property
    def _names(self) -> set[str]:
        with suppress(OSError):
            return set(self._file("names-v1").read_text("ascii", "replace").split())
        return set()

    def _file(self, name: str) -> Path:
        if self.folder is None:
            raise FileNotFoundError(name)
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return self.folder / name


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, 0o600)
