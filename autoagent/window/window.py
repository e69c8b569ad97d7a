"""A frame's prompt, folded from its events. It grows only at its end, until it is compacted."""

from collections import deque
from collections.abc import Sequence
from copy import copy
from dataclasses import replace

from autoagent.core.events import Adapted, Briefed, CallFinished, Compacted, Event, Replied, Told
from autoagent.core.model import SIGNATURES, ModelTurn, UserTurn
from autoagent.core.prompts import render
from autoagent.core.text import encodable
from autoagent.window.tokens import Tokens
from autoagent.window.turns import (
    IMAGE_TOKENS,
    LASTING_NOTES,
    MESSAGE_OVERHEAD,
    Audience,
    Turn,
    pictures_in,
)

LEDGER_LINES = 60
PINNED_NOTES = 30


class Window:
    def __init__(self, profile: str, preamble: Sequence[str]) -> None:
        self.profile = profile
        self.preamble = preamble
        self.opening = ""
        self.picture: int | None = None
        """The call whose picture is shown with the opening."""
        self.digest = ""
        self.early_notes: tuple[Told, ...] = ()
        """Notes that came while the window held no step."""
        self.turns: list[Turn] = []
        self.ledger: deque[str] = deque(maxlen=LEDGER_LINES)
        self.pinned: deque[Told] = deque(maxlen=PINNED_NOTES)
        """Tasks and feedback from steps that have left."""
        self.instructions: dict[str, Told] = {}
        """By file, the latest last. They hold however long ago they were given."""
        self.plan = ""
        self.handover = ""
        self.is_edited = False
        """Since the newest reply, it has changed in another way than by growing."""
        self._head_size = ("", 0)

    def fork(self) -> "Window":
        """A child's window: the same prefix, so that the server's cache still serves it."""
        child = copy(self)
        child.turns = copy(self.turns)
        child.ledger = copy(self.ledger)
        child.pinned = copy(self.pinned)
        child.instructions = copy(self.instructions)
        return child

    def apply(self, event: Event) -> None:
        self.is_edited |= isinstance(event, Compacted | Briefed | Adapted)
        if isinstance(event, Told) and event.kind == "instructions":
            self.instructions.pop(key := event.file or event.text, None)
            self.instructions[key] = event
        match event:
            case Replied():
                self.is_edited = False
                self.turns.append(Turn(self.profile, event))
                if event.decision and event.decision.thoughts.plan:
                    self.plan = event.decision.thoughts.plan
            case CallFinished(from_code=False):
                self.turns[-1] = replace(self.turns[-1], results=(*self.turns[-1].results, event))
            case Adapted() if SIGNATURES in event.refused:
                self.turns = [replace(turn, bare=True) for turn in self.turns]
            case Told() if not self.opening:
                self.opening, self.picture = event.text, event.picture
            case Told() if not self.turns:
                self.early_notes += (event,)
            case Told():
                self.turns[-1] = replace(self.turns[-1], notes=(*self.turns[-1].notes, event))
            case Compacted():
                self._compact(event)
            case Briefed():
                self.profile, self.preamble = event.profile, event.preamble
                self.opening, self._head_size = event.opening or self.opening, ("", 0)
                self.turns = [replace(turn, profile=event.profile) for turn in self.turns]

    def _compact(self, event: Compacted) -> None:
        self.handover = event.handover
        first_whole = len(self.turns) - event.whole
        first_kept = first_whole - event.masked
        leaving = self.turns[:first_kept]
        self.pinned.extend(self.notes_to_pin(leaving))
        self.ledger.extend(line for turn in leaving[-LEDGER_LINES:] for line in turn.ledger_lines)
        masked = [replace(turn, masked=True) for turn in self.turns[first_kept:first_whole]]
        self.turns = masked + self.turns[first_whole:]
        if event.bare:
            self.turns = [replace(turn, bare=True) for turn in self.turns]
        self.digest, self.early_notes = event.digest, ()

    def notes_to_pin(self, leaving: Sequence[Turn]) -> list[Told]:
        notes = [*self.early_notes, *(note for turn in leaving for note in turn.notes)]
        return [note for note in notes if note.kind in LASTING_NOTES]

    @property
    def newest_notes(self) -> tuple[Told, ...]:
        return self.turns[-1].notes if self.turns else self.early_notes

    @property
    def _first_turn(self) -> str:
        parts = (self.opening, self.digest, *(note.text for note in self.early_notes))
        return encodable("\n\n".join(part for part in parts if part))

    def fixed_size(self, tokens: Tokens) -> int:
        """The part that no compaction removes."""
        return sum(tokens.count(t) + MESSAGE_OVERHEAD for t in (*self.preamble, self.opening))

    def size(self, tokens: Tokens) -> int:
        if self._head_size[0] != (first := self._first_turn):
            head = sum(tokens.count(t) + MESSAGE_OVERHEAD for t in (*self.preamble, first))
            self._head_size = (first, head)
        picture = IMAGE_TOKENS * (bool(self.picture) + len(pictures_in(self.early_notes)))
        return self._head_size[1] + picture + sum(turn.size(tokens) for turn in self.turns)

    def spoken(self, audience: Audience) -> list[UserTurn | ModelTurn]:
        """All that follows the system message."""
        first = [*self.preamble[1:], self._first_turn]
        head = [ModelTurn(text) if i % 2 else UserTurn(text) for i, text in enumerate(first)]
        if self.picture and audience.image_of:
            head[-1] = UserTurn(first[-1], audience.image_of(self.picture))
        elif self.picture:
            head[-1] = UserTurn(f"{first[-1]}\n\n{render('window.no_picture')}")
        _attach(head, pictures_in(self.early_notes), audience)
        for turn in self.turns:
            head += turn.spoken(audience)
            _attach(head, turn.pictures, audience)
        return head


def _attach(turns: list[UserTurn | ModelTurn], pictures: list[int], audience: Audience) -> None:
    if not pictures or not isinstance(last := turns[-1], UserTurn):
        return
    if audience.image_of:
        turns[-1] = last._replace(pictures=[*map(audience.image_of, pictures)])
    else:
        turns[-1] = last._replace(text=f"{last.text}\n\n{render('window.no_picture')}")
