"""Those who must hear of a change to the workspace, and who may refuse it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path


def _ignore(_: Path) -> None:
    pass


@dataclass
class Watchers:
    """The layers above fill these in. The first two refuse by raising `CommandError`."""

    keep_for_undo: Callable[[Path], None] = _ignore
    """Stores a file that the snapshots passed over."""
    refuse_unsaved: Callable[[Path], None] = _ignore
    """For a file that has unsaved changes in the user's editor, or a folder that holds one."""
    before_write: Callable[[Path], None] = _ignore
    """Hears of each file that the run is about to replace or delete."""
    before_touch: Callable[[Path], None] = _ignore
    """Hears of each path that joins `touched_by_code`."""
    files_of_peers: dict[str, str] = field(default_factory=dict)
    """What the present call must leave to the members who work beside it, with their names."""
    written_by_code: set[Path] = field(default_factory=set)
    """Files that the sandbox's guard has seen code write. It sees that of every workbook."""
    touched_by_code: set[Path] | None = None
    """If it is a set when the sandbox starts, the guard adds each path that code changes."""

    def touch(self, path: Path) -> None:
        if (touched := self.touched_by_code) is not None:
            touched.add(path)
            self.before_touch(path)
