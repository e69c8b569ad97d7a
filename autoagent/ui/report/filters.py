"""The one way by which a run's text reaches the page: without secrets, and within a budget."""

import json

from autoagent.core.environment import Environment
from autoagent.core.text import clip_middle, one_line
from autoagent.ui.plain import printable

MAX_TEXT_CHARACTERS = 4_000
MAX_ANSWER_CHARACTERS = 30_000
MAX_PAGE_CHARACTERS = 8_000_000


class Filters:
    def __init__(self, environment: Environment, entries: int, folder: str = "") -> None:
        """Paths in `folder` are given without it, as it may tell whose machine this is."""
        self._environment, self._folder = environment, folder
        self._room = MAX_PAGE_CHARACTERS
        # A long run gets shorter texts throughout, rather than none at its end.
        self._limit = min(MAX_PAGE_CHARACTERS // (2 * entries + 1), MAX_TEXT_CHARACTERS)

    def redact(self, text: str) -> str:
        text = self._environment.redact(text)
        return text.replace(f"{self._folder}/", "") if self._folder else text

    def text(self, value: object) -> str:
        if self._room <= 0:
            return "[left out, as the page is full]"
        shown = printable(clip_middle(self._plain(value), self._limit))
        self._room -= len(shown)
        return shown

    def answer(self, text: str) -> str:
        return printable(clip_middle(self.redact(text), MAX_ANSWER_CHARACTERS))

    def line(self, value: object, limit: int = 120) -> str:
        return printable(one_line(self._plain(value), limit))

    def _plain(self, value: object) -> str:
        return self.redact(
            value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        )
