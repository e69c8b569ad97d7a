"""A page's dialogs. One that asks something is dismissed, unless the model has read it."""

from contextlib import suppress
from typing import NamedTuple

from playwright.async_api import Dialog, Error

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line

MAX_SHOWN = 5
MAX_CHARACTERS = 1_000


class _Question(NamedTuple):
    kind: str
    message: str
    url: str


class Dialogs:
    def __init__(self) -> None:
        self.held_page = False
        """In this step, the page asked whether it should be left, and was not."""
        self._notes: list[str] = []
        self._unread: list[_Question] = []
        self._shown: list[_Question] = []
        self._shown_at = 0
        self._agreed: list[tuple[_Question, str]] = []
        """With a prompt's answer. A step may ask several in a row, and asks each anew."""
        self._accepting: list[tuple[_Question, str]] = []

    @property
    def asker(self) -> str:
        return self._shown[0].url if self._shown else ""

    async def answer(self, dialog: Dialog) -> None:
        question = _Question(dialog.type, dialog.message, dialog.page.url if dialog.page else "")
        said = f'"{one_line(dialog.message, MAX_CHARACTERS)}"'
        if dialog.type == "beforeunload":
            said = "whether to leave it, which may lose what was entered"
        agreed = next((pair for pair in self._accepting if pair[0] == question), None)
        with suppress(Error):
            if dialog.type == "alert":
                self._note(f"The page said {said}.")
                await dialog.accept()
            elif agreed:
                self._accepting.remove(agreed)
                self._note(f"The page asked {said}, and got OK.")
                await dialog.accept(agreed[1] or dialog.default_value)
            else:
                self.held_page |= dialog.type == "beforeunload"
                answer = ", with text as the answer" if dialog.type == "prompt" else ""
                cure = f'To agree, use action="accept"{answer}: it repeats the step.'
                if self._note(f"The page asked {said}, and got Cancel. {cure}"):
                    self._unread.append(question)
                await dialog.dismiss()

    def take_notes(self, step: int) -> list[str]:
        if self._unread:
            self._shown, self._unread, self._shown_at = self._unread, [], step
        notes, self._notes = self._notes, []
        return notes

    def accept_shown(self, text: str, step: int) -> None:
        """Answer OK, once, if the first question that was dismissed comes again."""
        if not self._shown:
            raise CommandError("No question of the page waits. Do the step that raises it first.")
        if step <= self._shown_at:
            asked = one_line(self._shown[0].message, MAX_CHARACTERS) or "Leave the page?"
            raise CommandError(f'Read the question first, and accept in a later step: "{asked}"')
        self._agreed.append((self._shown[0], text))
        self._accepting, self._shown = list(self._agreed), []

    def stop_accepting(self) -> None:
        self._accepting, self.held_page = [], False

    def forget(self) -> None:
        """Another step has begun, which `accept` must not repeat for an earlier one's question."""
        self._agreed, self._shown, self._unread = [], [], []

    def _note(self, text: str) -> bool:
        has_room = len(self._notes) < MAX_SHOWN + len(self._agreed)
        if has_room:
            self._notes.append(text)
        return has_room
