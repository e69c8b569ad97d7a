"""Which files are tables, and which of them a name in a statement means."""

from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from autoagent.tables.names import distinct, key_of, plain_name

WORKBOOKS = (".xlsx", ".xlsm", ".xls")
SUFFIXES = (".csv", ".tsv", ".tab", ".psv", *WORKBOOKS)
LISTS = (".txt",)
"""Read as a table only when it is asked for."""


def is_table(path: str) -> bool:
    """Excel's lock files and macOS's forks only look like tables."""
    return path.lower().endswith(SUFFIXES) and not PurePosixPath(path).name.startswith(("~$", "._"))


def is_list(path: str, text: str) -> bool:
    """Five or more short lines with no gap among them, which prose seldom is."""
    lines = text.strip().splitlines()[:100] if path.lower().endswith(LISTS) else []
    return len(lines) >= 5 and all(0 < len(line.strip()) <= 100 for line in lines)


def names_of(paths: Sequence[str]) -> dict[str, str]:
    """Each file's name in SQL: its stem, or as much more as tells it from the others."""
    ways = [
        [plain_name(part) or "table" for part in (p.stem, str(p.with_suffix("")), str(p))]
        for p in map(PurePosixPath, paths)
    ]
    # A note that is named like a table must not lengthen the table's name.
    counts = Counter(
        n for path, way in zip(paths, ways, strict=True) if is_table(path) for n in {*way}
    )
    names = (
        next((name for name in way if counts[name] == is_table(path)), way[-1])
        for path, way in zip(paths, ways, strict=True)
    )
    return dict(zip(paths, distinct(names), strict=True))


def files_for(name: str, names: dict[str, str]) -> list[str]:
    """The files that fit best. A workbook also fits a name that goes on with a sheet's."""
    key = key_of(name)
    exact = [
        path for path, own in names.items() if name in (path, f"./{path}") or name.lower() == own
    ]
    if exact:
        return exact
    scores = {}
    for path, own in names.items():
        file = PurePosixPath(path)
        ways = [key_of(way) for way in (own, file.stem, file.name, path, str(file.with_suffix("")))]
        if key in ways:
            scores[path] = len(key) + is_table(path)
        elif starts := [way for way in ways if way and key.startswith(way)]:
            length = max(map(len, starts))
            if path.lower().endswith(WORKBOOKS) or key[length:].isdigit():
                scores[path] = length
    best = max(scores.values(), default=0)
    return [path for path, score in scores.items() if score == best]
