"""Shrinking a window that is full or dear, in one step and with no model call."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from autoagent.core.events import Compacted, Told
from autoagent.core.prompts import render
from autoagent.window.tokens import Tokens
from autoagent.window.turns import Turn
from autoagent.window.window import LEDGER_LINES, Window

# Shares of the room that the fixed part leaves.
_WHOLE, _MASKED, _NEWEST_AT_MOST = 0.3, 0.08, 0.6
_TASK, _NOTES, _GUIDES, _PLAN, _REMINDERS, _LEDGER = 0.6, 0.15, 0.25, 0.06, 0.05, 0.1
_OWN_NOTES, _FILES, _CHECK, _HANDOVER = 0.08, 0.03, 0.03, 0.08

# Even cached, old results are paid for at every step, and hiding all but the last ten does
# as well as keeping them (Lindenbauer et al. 2025, arXiv 2508.21433).
RECENT_STEPS = 10
STALE_TOKENS = 8_000
_CACHED_PRICE = 0.1
# Of the recent steps' size, when the aim is a smaller bill.
_MASKED_IF_STALE = 0.05


def is_stale(window: Window, tokens: Tokens) -> bool:
    """Whether old steps have by now cost as much as sending the recent ones again, uncached."""
    older = [turn.size(tokens) for turn in window.turns[:-RECENT_STEPS] if not turn.masked]
    if sum(older) <= STALE_TOKENS:
        return False
    paid = sum(size * times for times, size in enumerate(reversed(older), 1)) * _CACHED_PRICE
    return paid > sum(turn.size(tokens) for turn in window.turns[-RECENT_STEPS:])


class Lasting(NamedTuple):
    """What stays in the window however long the run is, each within its share of the room."""

    reminders: Sequence[str] = ()
    notes: Sequence[str] = ()
    """That this run chose to remember, oldest first."""
    files: Sequence[str] = ()
    check: str = ""
    handover: str = ""


def compact(
    window: Window,
    frame: int,
    budget: int,
    tokens: Tokens,
    lasting: Lasting = Lasting(),  # noqa: B008
) -> Compacted:
    """The compaction after which the window takes at most `budget` tokens.

    The caller has checked that the window's fixed part fits.
    """
    room = budget - window.fixed_size(tokens) - 2
    turns = window.turns
    # Long reasoning must not push out the results that the model has yet to read.
    bare = any(t.sizes(tokens)[1] and t.size(tokens) > room * _NEWEST_AT_MOST for t in turns[-1:])
    if bare:
        turns = [replace(turn, bare=True) for turn in turns]
    recent = [turn.size(tokens) for turn in reversed(turns[-RECENT_STEPS:])]
    for_whole, for_masked = room * _WHOLE, room * _MASKED
    if window.size(tokens) <= budget and is_stale(window, tokens):
        for_whole, for_masked = room * _NEWEST_AT_MOST, sum(recent) * _MASKED_IF_STALE
    whole = _how_many(recent, for_whole)
    if not whole and turns and turns[-1].size(tokens) <= room * _NEWEST_AT_MOST:
        whole = 1
    older = turns[: len(turns) - whole]
    masked_sizes = (replace(turn, masked=True).size(tokens) for turn in reversed(older))
    masked = _how_many(masked_sizes, for_masked)

    leaving = older[: len(older) - masked]
    kept = [replace(t, masked=True) for t in older[len(leaving) :]] + turns[len(older) :]
    free = room - sum(turn.size(tokens) for turn in kept)
    guides = _instructions(window, turns[len(older) :], int(min(room * _GUIDES, free / 2)), tokens)
    digest = _digest(window, leaving, lasting, guides, room, tokens)
    digest = tokens.clip(digest, free)
    return Compacted(
        frame=frame, whole=whole, masked=masked, digest=digest, bare=bare, handover=lasting.handover
    )


def _instructions(window: Window, whole: Sequence[Turn], room: int, tokens: Tokens) -> list[str]:
    """Those that no whole step shows. The latest get the room, and the rest are named."""
    shown = [note for turn in whole for note in turn.notes]
    kept: list[str] = []
    left: list[str] = []
    for note in (note for note in reversed(window.instructions.values()) if note not in shown):
        text = note.later or note.text
        if not kept:
            text = tokens.clip(text, room, f"\n{render('instructions.cut', file=note.file)}\n")
        if text and (size := tokens.count(text)) <= room:
            kept.insert(0, text)
            room -= size
        elif note.file:
            left.append(note.file)
    return [*kept, render("instructions.left", files=left)] if left else kept


def _digest(
    window: Window,
    leaving: Sequence[Turn],
    lasting: Lasting,
    guides: Sequence[str],
    room: int,
    tokens: Tokens,
) -> str:
    def newest(texts: Sequence[str], share: float) -> Sequence[str]:
        count = _how_many((tokens.count(t) + 2 for t in reversed(texts)), room * share)
        return texts[len(texts) - count :]

    def clipped(notes: Iterable[Told], share: float) -> list[str]:
        return [tokens.clip(note.text, int(room * share) - 2) for note in notes]

    notes = [*window.pinned, *window.notes_to_pin(leaving)]
    task = [note for note in notes if note.kind == "task"][-1:]
    feedback = newest(clipped((n for n in notes if n.kind == "feedback"), _NOTES), _NOTES)
    earlier = [note for note in notes if note.kind == "task"][:-1]
    ledger = [*window.ledger, *(line for t in leaving for line in t.ledger_lines)][-LEDGER_LINES:]
    kept = newest(
        [tokens.clip(note, int(room * _OWN_NOTES) - 2) for note in lasting.notes], _OWN_NOTES
    )
    files = newest(lasting.files, _FILES)
    reminders = [note for note in lasting.reminders if note not in kept]
    return render(
        "window.digest",
        notes=kept,
        older_notes=len(lasting.notes) - len(kept),
        files=files,
        more_files=len(lasting.files) - len(files),
        check=tokens.clip(lasting.check, int(room * _CHECK)),
        handover=tokens.clip(lasting.handover, int(room * _HANDOVER)),
        earlier_tasks=newest(clipped(earlier, _REMINDERS), _REMINDERS),
        feedback=[*guides, *feedback],
        ledger=newest(ledger, _LEDGER),
        reminders=newest(reminders[::-1], _REMINDERS)[::-1],
        plan=tokens.clip(window.plan, int(room * _PLAN)),
        task=clipped(task, _TASK),
    )


def _how_many(sizes: Iterable[int], limit: float) -> int:
    """How many of the sizes, taken in order, fit in `limit`."""
    count = 0
    for size in sizes:
        limit -= size
        if limit < 0:
            break
        count += 1
    return count
