"""Lines of styled text on a stream. Nothing that passes through is read as markup."""

import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from typing import TYPE_CHECKING, TextIO

from autoagent.ui.plain import printable, start_of

if TYPE_CHECKING:
    from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
    from rich.live import Live

    from autoagent.ui.editor import Aids

Part = str | tuple[str, str]
"""Text, or text with a rich style."""


class _Waiting:
    def __init__(self, text: str, footer: Callable[[], list[str]], is_unicode: bool) -> None:
        self._text, self._footer, self._is_unicode = text, footer, is_unicode

    def __rich_console__(self, _: "Console", options: "ConsoleOptions") -> "RenderResult":
        from rich.spinner import Spinner
        from rich.text import Text

        frames = Spinner("dots" if self._is_unicode else "line").frames
        first = f"{frames[int(time.monotonic() * 10) % len(frames)]} {self._text}"
        rows = (printable(row).replace("\n", " ") for row in (first, *self._footer()))
        for row in rows:
            yield Text(start_of(row, options.max_width), "dim", no_wrap=True, overflow="ellipsis")


class Screen:
    def __init__(self, stream: TextIO | None = None) -> None:
        self.stream = stream or sys.stdout
        self.is_terminal = self.stream.isatty()
        self._live: Live | None = None
        self._lock = threading.RLock()
        self.footer: Callable[[], list[str]] = list
        """Rows that stand below the spinner, and are drawn anew with it."""
        self._drawing = False
        self._held: list[Callable[[], None]] | None = None
        """What is to be drawn once the open question is answered."""

    @cached_property
    def console(self) -> "Console":
        from rich.console import Console

        return Console(file=self.stream, markup=False, highlight=False, emoji=False)

    @property
    def width(self) -> int:
        return self.console.width if self.is_terminal else 100

    def line(self, *parts: Part, margin: str = "", hang: int = 0) -> None:
        """Print the parts after a margin. Further lines are indented by `hang`."""
        styled = [
            (printable(p), "") if isinstance(p, str) else (printable(p[0]), p[1]) for p in parts
        ]
        if not self.is_terminal:
            # A pipe has no width to wrap to, and whole lines are what grep wants.
            text = "".join(text for text, _ in styled).replace("\n", "\n" + margin + " " * hang)
            self.stream.write((margin + text).rstrip() + "\n")
            if not self._drawing:
                self.stream.flush()
            return
        from rich.text import Text

        whole = Text.assemble(*styled)
        label, body = whole[:hang], whole[hang:]
        rows = body.wrap(self.console, max(self.width - len(margin) - hang, 20), overflow="fold")
        for index, row in enumerate(rows):
            row.rstrip()
            self.console.print(Text.assemble((margin, "dim"), " " * hang if index else label, row))

    def markdown(self, text: str) -> None:
        """Rendered on a terminal, and as it is in a pipe."""
        if not self.is_terminal:
            return self.line(text)
        from autoagent.ui.markdown import rendered

        return self.console.print(rendered(text))

    def draw(self, drawing: Callable[[], None]) -> None:
        """Draw now, or after the open question. It never waits for one: callers hold locks."""
        with self._lock:
            if self._held is not None:
                self._held.append(drawing)
                return
            self._drawing = True  # Its lines then reach a pipe in one write.
            try:
                drawing()
            finally:
                self._drawing = False
                self.stream.flush()

    @contextmanager
    def question(self) -> Iterator[None]:
        """Keep the screen for this thread, and hold back what others `draw`."""
        if sys.stdin and sys.stdin.isatty():  # Now, or a quick answer would come before the editor.
            import_module("autoagent.ui.editor")
        try:
            with self._lock:
                self._held = []
                self.settle()
            yield
        finally:
            with self._lock:
                held, self._held = self._held or [], None
                for drawing in held:
                    drawing()

    def ask(self, question: str, *, pasted: bool = False, aids: "Aids | None" = None) -> str | None:
        """The user's answer, or `None` once input has ended. From a pipe, that is one line.

        What was typed before the question could be seen is dropped, unless it may be `pasted`.
        """
        self.settle()
        question = printable(question)
        if sys.stdin and sys.stdin.isatty():
            answer = self._edit(question, pasted, aids)
            return answer and answer.strip()
        self.stream.write(question)
        self.stream.flush()
        try:
            line = sys.stdin.readline() if sys.stdin else ""
        finally:
            self.line()  # No Enter key has ended the line on this screen.
        return line.strip() if line else None

    def _edit(self, question: str, pasted: bool, aids: "Aids | None") -> str | None:
        from autoagent.ui.editor import Aids, edit

        self.stream.flush()
        if self.is_terminal:
            return edit(question, self.stream, aids or Aids(), keeps_typed=pasted)
        # Output goes to a log, but the keys still come from a terminal.
        with open(os.dup(sys.stdin.fileno()), "w", encoding=sys.stdin.encoding) as terminal:
            return edit(question, terminal, aids or Aids(), keeps_typed=pasted)

    def aside(self, text: str) -> None:
        """A line that leaves the spinner turning."""
        self.line((text, "dim"))

    def waiting(self, text: str) -> None:
        if self.is_terminal:
            self._show(_Waiting(text, self.footer, not self.console.options.ascii_only))

    def progress(self, text: str, done: int, total: int) -> None:
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        row = Table.grid(padding=(0, 1))
        row.add_row(ProgressBar(total or None, done, width=20), Text(printable(text)))
        self._show(row)

    def settle(self) -> None:
        """Take the spinner or bar away."""
        with self._lock:
            if self._live:
                self._live.stop()
                self._live = None

    def _show(self, renderable: "RenderableType") -> None:
        from rich.live import Live

        with self._lock:
            if self._live is None:
                self._live = Live(
                    renderable,
                    console=self.console,
                    transient=True,
                    refresh_per_second=10,
                    redirect_stdout=False,
                    redirect_stderr=False,
                )
                self._live.start(refresh=True)
            self._live.update(renderable)
