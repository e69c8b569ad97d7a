"""Noticing a placeholder that code took from a masked text and wrote into a file."""

from collections.abc import Sequence

from autoagent.core.records import FileChange, FileState
from autoagent.engine.frame import Frame
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots

_MOST_FILES = 50
_LARGEST_FILE_BYTES = 1_000_000


def point_out_placeholders(frame: Frame, changes: Sequence[FileChange]) -> None:
    secrets = frame.run.environment.secrets
    if not (changes and secrets.has_hidden_any):
        return
    snapshots = frame.workplace.services.get(Snapshots)

    def held(state: FileState | None) -> set[str]:
        data = snapshots.content(state, _LARGEST_FILE_BYTES) or b""
        return set(secrets.placeholders_in(data.decode("latin-1")))

    for change in [change for change in changes if not is_clutter(change.path)][:_MOST_FILES]:
        if (found := held(change.after)) and (new := found - held(change.before)):
            text = f"{change.path} now holds {min(new)}, which only stands for a secret."
            frame.run.recorder.tell_user(text)
            frame.tell(
                "guidance", f"{text} If the value is needed, have code read it from its file."
            )
