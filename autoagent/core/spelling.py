"""File names on a disk that ignores case, or how accents are composed, as a Mac's does.

One file then has many spellings. Our rules and records use the one that its folder lists.
"""

import os
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from functools import reduce
from itertools import islice
from pathlib import Path
from unicodedata import normalize

_TRIED_NAMES = 20


def folded(name: str) -> str:
    """The same for all spellings of a name."""
    return name.lower() if name.isascii() else normalize("NFC", normalize("NFD", name).casefold())


def on_disk(path: Path, top: Path = Path("/")) -> Path:
    """The absolute `path`, with each part beneath `top` that exists spelled as it is listed."""
    return Path(reduce(_as_listed, path.relative_to(top).parts, str(top)))


def real_path(path: str | Path) -> Path:
    """As `Path.resolve`, which leaves the spelling as it was typed."""
    return on_disk(Path(os.path.realpath(path)))


def ignores_case(folder: Path) -> bool:
    """Judged by a name that is there, so that nothing is written."""
    inside: list[Path] = []
    with suppress(OSError), os.scandir(folder) as entries:
        inside = [Path(entry.path) for entry in islice(entries, _TRIED_NAMES)]
    for path in (*inside, folder, *folder.parents):
        if path.name.isascii() and (other := path.name.swapcase()) != path.name:
            return Path(_as_listed(str(path.parent), other)) == path
    return False


def twins(paths: Iterable[Path]) -> set[Path]:
    """Those that differ from another only in spelling, as after `mv readme.md README.md`."""
    keys = {path: folded(str(path)) for path in paths}
    counts = Counter(keys.values())
    return {path for path, key in keys.items() if counts[key] > 1}


def is_misspelled(path: Path) -> bool:
    """Whether its last part leads to an entry that is listed under another name."""
    return Path(_as_listed(str(path.parent), path.name)) != path


def _as_listed(folder: str, name: str) -> str:
    """In plain strings: this runs for each part of each path, and `Path` is slow."""
    inside = os.path.join(folder, "")
    # Listing a folder can be slow, and is needless unless another spelling is found there too.
    others = {name.upper(), name.lower(), normalize("NFC", name), normalize("NFD", name)} - {name}
    if any(os.path.lexists(inside + n) for n in others) and os.path.lexists(inside + name):
        with suppress(OSError):
            if name not in (listed := os.listdir(folder)):
                key = folded(name)
                return inside + next((entry for entry in listed if folded(entry) == key), name)
    return inside + name
