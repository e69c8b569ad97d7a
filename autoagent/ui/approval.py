"""Asking the user about each command, at a terminal or through a pipe."""

import json
import re
import sys

from autoagent.core.errors import Halt
from autoagent.core.text import count_of
from autoagent.engine.policy import Approval
from autoagent.ui.screen import Screen

_SEVERAL = re.compile(r"y(?:es)?\s*-\s*(\d{1,9})")
_SHORT_VALUE = 55
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}
_CHOICES = "y = run, y -N = run N, a = always this command, n = stop, or type feedback"


def ask(screen: Screen, question: str) -> str | None:
    """One line from the user; `None` once their input has ended."""
    screen.settle()
    screen.stream.write(question)
    screen.stream.flush()
    try:
        line = sys.stdin.readline() if sys.stdin else ""
    except KeyboardInterrupt:
        screen.line()
        raise
    if not line.endswith("\n") or not (screen.is_terminal and sys.stdin.isatty()):
        screen.line()  # No Enter key has ended the line on this screen.
    return line.strip() if line else None


class Prompt:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._prepaid = 0
        self._always: set[str] = set()

    def __call__(self, approval: Approval) -> bool | str:
        if not approval.warning:
            if approval.name in self._always:
                return True
            if self._prepaid:
                self._prepaid -= 1
                return True
        self._screen.settle()
        self._show(approval)
        while True:
            self._screen.line((_CHOICES, "dim"))
            answer = ask(self._screen, f"Run {approval.name}? ")
            word = "n" if answer is None else answer.lower()
            if word in ("n", "no"):
                why = (
                    "The answers ended; use -c to run unasked."
                    if answer is None
                    else "You stopped the run."
                )
                raise Halt("stopped", why)
            if word == "a":
                self._always.add(approval.name)
            elif (several := _SEVERAL.fullmatch(word)) and int(several[1]):
                self._prepaid = int(several[1]) - 1
            elif not word or re.fullmatch(r"y\s*(-\S*|\d+)", word):
                continue  # A slip of the keys is not feedback.
            return word in ("y", "yes", "a") or bool(_SEVERAL.fullmatch(word)) or answer or ""

    def _show(self, approval: Approval) -> None:
        """All that the step's one-line summary left out: nobody should approve unseen text."""
        line = self._screen.line
        if approval.from_code:
            line((f"The agent's code wants to call {approval.name}.", "bold"))
        if approval.diff:
            for row in approval.diff.rstrip("\n").split("\n"):
                line((row, _DIFF_STYLES.get(row[:1], "")), margin="  ")
        for name, value in () if approval.diff else approval.args.items():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            if (
                approval.from_code
                or len(approval.args) > 3
                or len(json.dumps(value)) > _SHORT_VALUE
            ):
                line((f"{name} ({count_of(text.count(chr(10)) + 1, 'line')}):", "dim"))
                line(text, margin="  ")
        if approval.warning:
            line((approval.warning, "bold red"))
