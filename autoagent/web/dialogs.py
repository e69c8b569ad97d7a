"""A page's dialogs. One that asks something is dismissed, unless the model has read it."""

import asyncio
import re
import time
from contextlib import suppress
from typing import NamedTuple

from playwright.async_api import Dialog, Error

from autoagent.core.errors import CommandError
from autoagent.core.text import listed, one_line
from autoagent.web.deadline import POLL_SECONDS

MAX_SHOWN = 5
MAX_CHARACTERS = 1_000
_MAX_WAIT_SECONDS = 30
_CLOCK = re.compile(r"\d?\d:\d\d:\d\d(\.\d+)?|\b1\d{9}(\d{3})?\b")

Reader = tuple[int, int] | None
"""The frame and step of a model's own call. What returns to code is read by nobody."""


class _Question(NamedTuple):
    kind: str
    message: str
    url: str
    parts: list[str]
    """Words and numbers by turns. A number that differs each time is left empty."""
    delay: float

    def is_like(self, other: "_Question") -> bool:
        return (self.kind, self.url, self.parts[::2]) == (other.kind, other.url, other.parts[::2])

    def covers(self, other: "_Question") -> bool:
        pairs = zip(self.parts, other.parts, strict=False)
        return self.is_like(other) and all(own in ("", part) for own, part in pairs)


class Dialogs:
    def __init__(self) -> None:
        self.held_page = False
        """In this step, the page asked whether it should be left, and was not."""
        self._notes: list[str] = []
        self._unread: list[_Question] = []
        self._waiting: _Question | None = None
        self._shown_at: dict[int, int] = {}
        """For each frame that was shown all that `accept` would do, at which step."""
        self._sent: list[str] = []
        self._began = time.monotonic()
        self._agreed: list[tuple[_Question, str]] = []
        """With a prompt's answer. A step may ask several in a row, and asks each anew."""
        self._accepting: list[tuple[_Question, str]] = []

    @property
    def asker(self) -> str:
        question = self._unread[0] if self._unread else self._waiting
        return question.url if question else ""

    def note_sent(self, request: str) -> None:
        if len(self._sent) < 100:
            self._sent.append(one_line(request, 150))

    async def answer(self, dialog: Dialog) -> None:
        parts = re.split(r"(\d+)", _CLOCK.sub("0", dialog.message))
        url, delay = dialog.page.url if dialog.page else "", time.monotonic() - self._began
        question = _Question(dialog.type, dialog.message, url, parts, delay)
        said = f'"{one_line(dialog.message, MAX_CHARACTERS)}"'
        if dialog.type == "beforeunload":
            said = "whether to leave it, which may lose what was entered"
        agreed = next((pair for pair in self._accepting if pair[0].covers(question)), None)
        with suppress(Error):
            if dialog.type == "alert":
                self._note(f"The page said {said}.")
                await dialog.accept()
            elif agreed:
                self._accepting.remove(agreed)
                self._note(f"The page asked {said}, and got OK.")
                await dialog.accept(agreed[1] or dialog.default_value)
            else:
                # A changed number may be a price, so it is shown once before it is let vary.
                if like := next((q for q, _ in self._accepting if q.is_like(question)), None):
                    parts[:] = [a * (a == b) for a, b in zip(parts, like.parts, strict=True)]
                self._accepting = []
                self.held_page |= dialog.type == "beforeunload"
                answer = ", with text as the answer" if dialog.type == "prompt" else ""
                cure = f'To agree, use action="accept"{answer}: it repeats the step.'
                if self._note(f"The page asked {said}, and got Cancel. {cure}"):
                    self._unread.append(question)
                await dialog.dismiss()

    def take_notes(self, reader: Reader) -> list[str]:
        if self._unread:
            self._waiting, self._unread = self._unread[0], []
            self._shown_at = dict([reader]) if reader and not self._sent else {}
        notes, self._notes = self._notes, []
        return notes

    def accept_shown(self, text: str, reader: Reader) -> None:
        """Answer OK, once, if the first question that was dismissed comes again."""
        if reader is None:
            raise CommandError("Code cannot accept a page's question. Call use_browser yourself.")
        if self._unread:
            self.take_notes(None)
        if not (question := self._waiting):
            raise CommandError("No question of the page waits. Do the step that raises it first.")
        frame, step = reader
        if step <= self._shown_at.setdefault(frame, step):
            asked = one_line(question.message, MAX_CHARACTERS) or "Leave the page?"
            why = f'Read the question first, and accept in a later step: "{asked}"'
            if self._sent:
                why += (
                    f" The page has already sent {listed(list(dict.fromkeys(self._sent)), 10)}. "
                    "Accepting repeats the step, so accept only if that may be sent twice."
                )
            raise CommandError(why)
        self._begin([*self._agreed, (question, text)])

    async def wait_for_agreed(self) -> None:
        """A question that came late will come late again."""
        delay = max((question.delay for question, _ in self._accepting), default=0)
        end = self._began + min(delay + 1, _MAX_WAIT_SECONDS)
        while self._accepting and time.monotonic() < end:
            await asyncio.sleep(POLL_SECONDS)

    def forget(self) -> None:
        """Another step has begun, which `accept` must not repeat for an earlier one's question."""
        self._begin([])

    def _begin(self, agreed: list[tuple[_Question, str]]) -> None:
        self._agreed, self._accepting, self._waiting = agreed, list(agreed), None
        self._unread, self._sent, self._began = [], [], time.monotonic()
        self.held_page = False

    def _note(self, text: str) -> bool:
        has_room = len(self._notes) < MAX_SHOWN + len(self._agreed)
        if has_room:
            self._notes.append(text)
        return has_room
