"""A frame's prompt, folded from its events. It grows only at its end, until it is compacted."""

import json
from base64 import b64encode
from collections import deque
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property

from autoagent.core.commands import Image
from autoagent.core.events import Briefed, CallFinished, Compacted, Event, Replied, Told
from autoagent.core.model import Message
from autoagent.core.prompts import render
from autoagent.core.text import encodable, one_line
from autoagent.memory.tokens import Tokens

MESSAGE_OVERHEAD = 5
IMAGE_TOKENS = 1_500
LEDGER_LINES = 60
PINNED_NOTES = 30
_WORTH_MASKING = 200


@dataclass(frozen=True)
class Turn:
    """One step: the model's reply, and the user turn that answers it."""

    profile: str
    replied: Replied
    result: CallFinished | None = None
    notes: tuple[Told, ...] = ()
    masked: bool = False
    _size: list[int] = field(default_factory=list, init=False, compare=False)

    @cached_property
    def answer(self) -> str:
        notes = [n.text for n in self.notes if not self.masked or n.kind in ("task", "feedback")]
        return encodable("\n\n".join([self._outcome(), *notes]))

    def _outcome(self) -> str:
        step, result = self.replied.step, self.result
        if self.replied.problem is not None:
            return render("window.unusable", problem=self.replied.problem)
        if result is None:
            return render("window.still_running")
        if self.masked and len(result.text) > _WORTH_MASKING:
            return render("window.masked", step=step, start=one_line(result.text, 60))
        return render(f"{self.profile}.result", step=step, status=result.status, text=result.text)

    @property
    def image(self) -> int | None:
        """The call whose picture goes with the answer."""
        return (
            self.result.call if self.result and self.result.has_image and not self.masked else None
        )

    @property
    def call_line(self) -> str:
        if (decision := self.replied.decision) is None:
            return render("window.no_call")
        values = (one_line(json.dumps(v, ensure_ascii=False), 60) for v in decision.args.values())
        return one_line(f"{decision.name}({', '.join(values)})", 110)

    @cached_property
    def ledger_line(self) -> str:
        result = (
            f" -> {self.result.status}: {one_line(self.result.text, 40)}" if self.result else ""
        )
        return f"{self.replied.step}. {self.call_line}{result}"

    def size(self, tokens: Tokens) -> int:
        if not self._size:
            text = tokens.count(self.replied.text) + tokens.count(self.answer)
            self._size.append(text + 2 * MESSAGE_OVERHEAD + IMAGE_TOKENS * (self.image is not None))
        return self._size[0]


class Window:
    def __init__(self, profile: str, preamble: Sequence[str]) -> None:
        self.profile = profile
        self.preamble = preamble
        self.opening = ""
        self.digest = ""
        self.early_notes: tuple[Told, ...] = ()
        """Notes that came while the window held no step."""
        self.turns: list[Turn] = []
        self.ledger: deque[str] = deque(maxlen=LEDGER_LINES)
        self.pinned: deque[Told] = deque(maxlen=PINNED_NOTES)
        """Tasks and feedback from steps that have left."""
        self.plan = ""
        self._head_size = ("", 0)

    def fork(self) -> "Window":
        """A child's window: the same prefix, so that the server's cache still serves it."""
        child = copy(self)
        child.turns = copy(self.turns)
        child.ledger = copy(self.ledger)
        child.pinned = copy(self.pinned)
        return child

    def apply(self, event: Event) -> None:
        match event:
            case Replied():
                self.turns.append(Turn(self.profile, event))
                if event.decision and event.decision.thoughts.plan:
                    self.plan = event.decision.thoughts.plan
            case CallFinished(from_code=False):
                self.turns[-1] = replace(self.turns[-1], result=event)
            case Told() if not self.opening:
                self.opening = event.text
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
        first_whole = len(self.turns) - event.whole
        first_kept = first_whole - event.masked
        leaving = self.turns[:first_kept]
        self.pinned.extend(self.notes_to_pin(leaving))
        self.ledger.extend(turn.ledger_line for turn in leaving[-LEDGER_LINES:])
        masked = [replace(turn, masked=True) for turn in self.turns[first_kept:first_whole]]
        self.turns = masked + self.turns[first_whole:]
        self.digest, self.early_notes = event.digest, ()

    def notes_to_pin(self, leaving: Sequence[Turn]) -> list[Told]:
        notes = [*self.early_notes, *(note for turn in leaving for note in turn.notes)]
        return [note for note in notes if note.kind in ("task", "feedback")]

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
        return self._head_size[1] + sum(turn.size(tokens) for turn in self.turns)

    def messages(self, image_of: Callable[[int], Image]) -> list[Message]:
        system, *examples = self.preamble
        messages: list[Message] = [{"role": "system", "content": system}]
        for index, text in enumerate([*examples, self._first_turn]):
            messages.append({"role": "assistant" if index % 2 else "user", "content": text})
        for turn in self.turns:
            content: object = turn.answer
            if turn.image is not None:
                image = image_of(turn.image)
                url = f"data:{image.media_type};base64,{b64encode(image.data).decode()}"
                content = [
                    {"type": "text", "text": turn.answer},
                    {"type": "image_url", "image_url": {"url": url}},
                ]
            messages.append({"role": "assistant", "content": turn.replied.text})
            messages.append({"role": "user", "content": content})
        return messages
