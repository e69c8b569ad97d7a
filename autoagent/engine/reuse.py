"""Whether an earlier answer to a subtask of a map still holds, judged by the disk."""

import hashlib
import os
import re
from collections.abc import Set
from contextlib import suppress
from functools import cache, cached_property
from pathlib import PurePosixPath

from autoagent.core.call import Subtask
from autoagent.core.errors import CommandError
from autoagent.core.records import Outcome
from autoagent.engine.frame import Frame
from autoagent.snapshots.ranks import is_clutter
from autoagent.workspace.disk import Walk, open_regular

_WALK_SECONDS = 2
_FILE_NAME = re.compile(r"[\w./@-]+\.\w+")
_MOST_NAMES = 20


class Reuse:
    """For one map. It looks at each file once."""

    def __init__(self, parent: Frame) -> None:
        self._parent, self._workspace = parent, parent.workplace.workspace
        self._digest, self.stamp = cache(self._digest_now), cache(self._stamp)

    def key(self, task: Subtask) -> str:
        parent, run = self._parent, self._parent.run
        # A reviewer must not be handed the answers that it is there to test.
        reviewer = parent.id if parent.id in run.state.reviewers else None
        asked = task.text, task.answer_schema, task.repeat, tuple(run.settings.constraints)
        if task.file:
            given: object = task.file, self._digest(task.file)
        else:  # It sees its caller's window, which may show the files that it names.
            made = run.state.kept_answers.made
            named = _FILE_NAME.findall(task.text)[:_MOST_NAMES]
            digests = [self._digest(name) for name in named if name not in made]
            given = parent.opened.name, parent.state.task, list(filter(None, digests))
        return _hash((reviewer, asked, given))

    def is_unchanged(self, file: str) -> bool:
        """Since its key was made. The user may save it while the map reads."""
        return self._digest_now(file) == self._digest(file)

    def answer(self, key: str, task: Subtask) -> Outcome | None:
        kept = self._parent.run.state.kept_answers.by_key.get(key)
        if not (kept and kept.outcome):
            return None
        if any(self._digest(path) != digest for path, digest in kept.read.items()):
            return None
        if kept.looked_around and not (kept.stamp and kept.stamp == self.stamp(kept.cell.made)):
            return None
        try:
            if task.accept:  # The same schema may have new validators.
                task.accept(kept.outcome.reason)
        except CommandError:
            return None
        return kept.outcome

    def _digest_now(self, file: str) -> str | None:
        """Of the file, or of the archive that holds it."""
        self._parent.run.checkpoint()
        workspace = self._workspace
        with suppress(CommandError, OSError):
            if workspace.skill_folder_of(file):
                return hashlib.sha256(workspace.read_bytes(file)).hexdigest()
            for name in (file, *PurePosixPath(file).parents):
                if os.path.isfile(path := workspace.resolve(str(name))):
                    with open_regular(workspace.root, path) as opened:
                        return hashlib.file_digest(opened, "sha256").hexdigest()
        return None

    @cached_property
    def _files(self) -> dict[str, tuple[int, int]] | None:
        files, walk = {}, Walk(self._workspace.root, _WALK_SECONDS)
        for entry in walk:
            with suppress(OSError):
                if entry.is_file() and not is_clutter(name := self._workspace.relative(entry.path)):
                    files[name] = entry.stat().st_size, entry.stat().st_mtime_ns
        return None if walk.cut_short else files

    def _stamp(self, without: Set[str] = frozenset()) -> str:
        """Empty if the workspace is too large to tell."""
        if self._files is None:
            return ""
        return _hash(sorted(item for item in self._files.items() if item[0] not in without))


def _hash(value: object) -> str:
    return hashlib.blake2b(ascii(value).encode(), digest_size=12).hexdigest()
