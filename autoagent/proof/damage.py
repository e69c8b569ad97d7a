"""The doubt about tables and documents that lack something which no step asked to remove."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import PurePosixPath

from autoagent.core.errors import CommandError
from autoagent.core.events import Compared
from autoagent.core.prompts import render
from autoagent.core.records import FileChange, FileState
from autoagent.documents.comparing import Comparison, compare, is_comparable
from autoagent.documents.comparing.findings import MAX_TABLE_BYTES, in_words
from autoagent.documents.delimited import is_delimited
from autoagent.engine.state import RunState
from autoagent.proof.evidence import Evidence
from autoagent.proof.goal_words import is_reason
from autoagent.proof.time_limit import time_for_files
from autoagent.snapshots.ranks import is_clutter
from autoagent.snapshots.store import Snapshots

_FILES_NAMED = 10


def damage_doubts(evidence: Evidence) -> list[str]:
    damaged = damaged_files(evidence)
    found = [
        (path, lost) for path, lost in damaged.items() if not _is_meant(evidence, path, damaged)
    ]
    said = [render("damage.doubt", file=path, lost=lost) for path, lost in found[:_FILES_NAMED]]
    more = len(found) - _FILES_NAMED
    return said + ([render("damage.more", count=more)] if more > 0 else [])


def damaged_files(evidence: Evidence) -> dict[str, str]:
    """Each with what it has lost, in words."""
    lost = {path: event.lost for path, event in latest(evidence.run.state).items()}
    with time_for_files(evidence.run):
        lost |= _after_kills(evidence)
    changes = evidence.changes
    return {
        path: text
        for path, text in lost.items()
        if text and path in changes and changes[path].after
    }


def _is_meant(evidence: Evidence, path: str, damaged: Collection[str]) -> bool:
    """Some models fill in every argument. So `meant` must name the file, or answer our doubt."""
    state = evidence.run.state
    if (event := latest(state).get(path)) is None or not event.lost:
        return False  # The summary would have no other word of the loss.
    since = next(
        e.step for e in state.compared if e.path == path and {*e.unasked} >= {*event.unasked}
    )
    heard = [j.claim for j in evidence.judged if any(path in doubt for doubt in j.doubts)]
    under_way = [call.started for call in list(state.calls.values())]
    for started in (*(call.started for call in evidence.calls), *under_way):
        step, meant = started.step, str(started.args.get("meant") or "").strip()
        if is_reason(meant) and step >= since and started.frame not in state.reviewers:
            named = [name for name in damaged if PurePosixPath(name).name in meant]
            kinds = (key.partition("/")[0] for key in event.unasked)
            is_told = any(claim < step for claim in heard) or any(kind in meant for kind in kinds)
            if path in named or (not named and is_told):
                return True
    return False


def _after_kills(evidence: Evidence) -> Iterator[tuple[str, str]]:
    """A step that was cut off has not been checked."""
    snapshots = evidence.run.workplace.services.get(Snapshots)
    for call in evidence.calls:
        for change in call.result.changes if call.result.status == "unknown" else ():
            now = evidence.changes.get(change.path)
            if now and now.before and is_document_change(now) and call.started.executes:
                from autoagent.documents.comparing.intent import unasked

                with suppress(CommandError):
                    own, whole = (
                        compared(snapshots, c.path, c.before, c.after).losses for c in (change, now)
                    )
                    losses = (whole[key] for key in own if key in whole)
                    if harm := unasked(losses, call.text, has_failed=True):
                        yield change.path, in_words(harm)


def latest(state: RunState) -> dict[str, Compared]:
    return {event.path: event for event in state.compared if not event.put_back}


def is_document_change(change: FileChange) -> bool:
    before, after = change.before, change.after
    return (
        is_comparable(change.path)
        and not is_clutter(change.path)
        and bool(after and after.kind == "file")
        and (not before or (before.kind == "file" and before.digest != (after or before).digest))
    )


def compared(
    snapshots: Snapshots, path: str, before: FileState | None, after: FileState | None
) -> Comparison:
    old, new = (content_of(snapshots, path, s) if s else None for s in (before, after))
    return compare(path, old, new)


def content_of(snapshots: Snapshots, path: str, state: FileState | None) -> bytes:
    """Of a large CSV file, only a little more than is compared."""
    data = bytearray()
    with suppress(OSError):
        if state and state.kind == "file":
            for part in snapshots.blobs.parts(state.digest):
                data += part
                if is_delimited(path) and len(data) > MAX_TABLE_BYTES:
                    break
            return bytes(data)
    raise CommandError(f'"{path}" is too large for the snapshots.')
