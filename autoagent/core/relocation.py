"""A copy's paths beside those of the user's folder that it stands for."""

import os
import re
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Relocation:
    copy: Path
    original: Path
    """The workspace; or the repository's top, if the workspace is a subfolder."""
    at_own_path: bool
    """The sandbox shows the copy at `original`, so paths in files and commands need no change."""
    borrowed: Path
    """A link to the user's git folder, through which the copy's git reads their objects."""

    def inside(self, path: Path) -> Path:
        """The copy's path for one of the user's. Any other stays as it is."""
        return _moved(path, self.original, self.copy)

    def outside(self, path: Path) -> Path:
        return _moved(path, self.copy, self.original)

    def shown(self, path: Path) -> Path:
        """As code sees it."""
        return self.outside(path) if self.at_own_path else path


def _moved(path: Path, old: Path, new: Path) -> Path:
    return new / path.relative_to(old) if path.is_relative_to(old) else path


def mention_of(folder: str | Path) -> str:
    """A pattern for the folder's path in a text, which passes over longer names."""
    return rf"(?:(?<![\w./~-])|(?<=://)){re.escape(str(folder))}(?![\w-]|\.\w)"


def repointed(data: bytes, old: Path, new: Path) -> bytes:
    return re.sub(os.fsencode(mention_of(old)), lambda _: os.fsencode(new), data)
