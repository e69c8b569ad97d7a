"""One step in a window, and the turns that say it to a model in either form."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from autoagent.core.commands import Image
from autoagent.core.events import CallFinished, Replied, Told
from autoagent.core.model import ModelTurn, NativeCall, NativeResult, UserTurn
from autoagent.core.prompts import render
from autoagent.core.records import INDIRECT_TOOL, ToolCall
from autoagent.core.text import encodable, one_line
from autoagent.window.tokens import Tokens

MESSAGE_OVERHEAD = 5
IMAGE_TOKENS = 1_500
LASTING_NOTES = ("task", "feedback")
"""The kinds that stay with a step that has lost its results. Instructions move to the digest."""
_CALL_OVERHEAD = 25
_WORTH_MASKING = 200


class Audience(NamedTuple):
    """The model that a window is written out for."""

    maker: str = ""
    native: bool = False
    """It calls tools, and does not write its commands as text."""
    image_of: Callable[[int], Image] | None = None
    """`None` if it cannot see."""


@dataclass(frozen=True)
class Turn:
    """One step: the model's reply, and what answers it."""

    profile: str
    replied: Replied
    results: tuple[CallFinished, ...] = ()
    notes: tuple[Told, ...] = ()
    masked: bool = False
    bare: bool = False
    """Its reasoning is no longer sent."""
    _sizes: list[int] = field(default_factory=list, init=False, compare=False)

    def spoken(self, audience: Audience) -> Iterator[ModelTurn | UserTurn]:
        """Each call has a result, even one that has yet to run, as in a self-call's window."""
        replied, notes = self.replied, self._notes
        is_own = replied.replay and replied.replay.maker == audience.maker and not self.bare
        replay = replied.replay if is_own and audience.native == replied.is_native else None
        outcomes = self._outcomes if audience.image_of else self._without_pictures
        if replied.only_text or not replied.calls:
            yield ModelTurn(replied.text, replay=replied.replay if is_own else None)
            is_answered = bool(notes and self.results) and not self._failed(0)
            yield UserTurn(notes if is_answered else _joined(outcomes[0], notes))
        elif audience.native:
            calls = self._calls
            if replay is None:  # Ids of nine letters and digits suit every provider.
                calls = [c._replace(id=spare_id(replied.step, i)) for i, c in enumerate(calls)]
            text = replied.text if replied.is_native else replied.thoughts.text
            yield ModelTurn(text, calls, replay)
            results = [
                NativeResult(call.id, outcomes[i], self._failed(i), self._image(i, audience))
                for i, call in enumerate(calls)
            ]
            yield UserTurn(notes, results=results)
        elif not replied.is_native:  # One text, though it may hold a move and the last word.
            yield ModelTurn(replied.text, replay=replay)
            outcomes = outcomes[:1] if self._failed(0) else outcomes
            yield UserTurn(_joined(*outcomes, notes), self._image(0, audience))
        else:
            for index, call in enumerate(replied.calls):
                after = notes if index == len(replied.calls) - 1 else ""
                yield ModelTurn(_as_text(call), replay=replay)
                yield UserTurn(_joined(outcomes[index], after), self._image(index, audience))

    @cached_property
    def _calls(self) -> list[NativeCall]:
        return list(map(_as_native, self.replied.calls))

    @cached_property
    def _notes(self) -> str:
        kept = (n.text for n in self.notes if not self.masked or n.kind in LASTING_NOTES)
        return encodable("\n\n".join(kept))

    @cached_property
    def _outcomes(self) -> list[str]:
        replied = self.replied
        if replied.problem is not None:
            unusable = render("window.unusable", problem=replied.problem)
            return [encodable(replied.problem if replied.only_text else unusable)]
        outcomes = [encodable(self._outcome(result)) for result in self.results]
        for index in range(len(outcomes), len(replied.calls)):
            is_next = index == len(self.results)
            outcomes.append(render("window.still_running" if is_next else "window.queued"))
        return outcomes

    @cached_property
    def _without_pictures(self) -> list[str]:
        """For a model that cannot see, and goes on from one that could."""
        shown = {i for i, result in enumerate(self.results) if result.has_image and not self.masked}
        return [
            _joined(text, render("window.no_picture")) if index in shown else text
            for index, text in enumerate(self._outcomes)
        ]

    def _outcome(self, result: CallFinished) -> str:
        step = self.replied.step
        if self.masked and len(result.text) > _WORTH_MASKING:
            return render("window.masked", step=step, start=one_line(result.text, 60))
        return render(f"{self.profile}.result", step=step, status=result.status, text=result.text)

    def _failed(self, index: int) -> bool:
        return index < len(self.results) and self.results[index].status != "ok"

    def _image(self, index: int, audience: Audience) -> Image | None:
        if self.masked or index >= len(self.results) or not self.results[index].has_image:
            return None
        return audience.image_of(self.results[index].call) if audience.image_of else None

    def call_line(self, index: int) -> str:
        call = self.replied.calls[index]
        values = (one_line(json.dumps(v, ensure_ascii=False), 60) for v in call.args.values())
        return one_line(f"{call.name}({', '.join(values)})", 110)

    @cached_property
    def ledger_lines(self) -> list[str]:
        lines = [self.call_line(index) for index in range(len(self.replied.calls))]
        for index, result in enumerate(self.results):
            lines[index] += f" -> {result.status}: {one_line(result.text, 40)}"
        return [f"{self.replied.step}. {line}" for line in lines or [render("window.no_call")]]

    def size(self, tokens: Tokens) -> int:
        return sum(self._sizes or self.sizes(tokens))

    def sizes(self, tokens: Tokens) -> list[int]:
        """Of the reply, of its reasoning, and of what answers it."""
        if not self._sizes:
            replied = self.replied
            said = tokens.count(replied.text) + MESSAGE_OVERHEAD
            for call in self._calls if replied.is_native else ():
                said += tokens.count(call.name + call.arguments) + _CALL_OVERHEAD
            reasoning = 0
            if replied.replay and replied.replay.opaque and not self.bare:
                # It may be encrypted, so only the server can count it.
                usage = replied.usage
                reasoning = usage.reasoning_tokens or max(usage.output_tokens - said, 0)
            answer = tokens.count(_joined(*self._outcomes, self._notes)) + MESSAGE_OVERHEAD
            images = 0 if self.masked else sum(result.has_image for result in self.results)
            images += len(self.pictures)
            self._sizes[:] = said, reasoning, answer + IMAGE_TOKENS * images
        return self._sizes

    @cached_property
    def pictures(self) -> list[int]:
        return [] if self.masked else pictures_in(self.notes)


def pictures_in(notes: tuple[Told, ...]) -> list[int]:
    """Those that the user attached."""
    return [note.picture for note in notes if note.picture and note.picture < 0]


def spare_id(step: int, index: int) -> str:
    return f"c{step:05}{index:03}"


def _as_native(call: ToolCall) -> NativeCall:
    name, args = call.name, call.args
    if call.indirect:
        name, args = INDIRECT_TOOL, {"name": name, "args": args}
    arguments = encodable(json.dumps(args, ensure_ascii=False, separators=(",", ":")))
    # A name that the model made up may be one that no server takes back.
    return NativeCall(call.id, re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "_", arguments)


def _as_text(call: ToolCall) -> str:
    command = {"command": {"name": call.name, "args": call.args}}
    return encodable(json.dumps(command, ensure_ascii=False))


def _joined(*texts: str) -> str:
    return "\n\n".join(filter(None, texts))
