"""Asking the user about each command, at a terminal or through a pipe."""

import json
import re
from collections.abc import Callable

from autoagent.core.commands import Effect
from autoagent.core.errors import Halt
from autoagent.core.text import count_of
from autoagent.engine.policy import ALWAYS, Answer, Approval
from autoagent.ui.screen import Screen

_SEVERAL = re.compile(r"y(?:es)?\s*-\s*(\d{1,9})")
_SHORT_ARGUMENTS = 70
_DIFF_STYLES = {"+": "green", "-": "red", "@": "cyan"}


class Prompt:
    def __init__(self, screen: Screen) -> None:
        self._screen = screen
        self._prepaid = 0
        self._always: set[str] = set()
        self.takes_over: Callable[[str], bool] = lambda answer: False
        """Sees each answer first, and says whether that was meant for it. It may raise `Halt`."""

    def __call__(self, approval: Approval) -> Answer:
        if not approval.warning:
            if approval.name in self._always:
                return True
            if self._prepaid:
                self._prepaid -= 1
                return True
        with self._screen.question():
            return self._ask(approval)

    def end_turn(self) -> None:
        """`y -N` was for the job in hand."""
        self._prepaid = 0

    def _ask(self, approval: Approval) -> Answer:
        brief = _brief(approval)
        self._show(approval, arguments=not (brief or _diff_says_all(approval)))
        while True:
            self._screen.line((_choices(approval), "dim"))
            answer = self._screen.ask(f"Run {approval.name}{brief}? ")
            if answer and self.takes_over(answer):
                continue
            word = "n" if answer is None else answer.lower()
            if word in ("n", "no"):
                why = (
                    "The answers ended; use -c to run unasked."
                    if answer is None
                    else "You stopped the run."
                )
                raise Halt("stopped", why)
            if word == "k":
                if approval.warning or approval.kind == approval.name:
                    continue  # It was not offered, and may only mean "ok".
                return ALWAYS
            if word == "a":
                self._always.add(approval.name)
            elif (several := _SEVERAL.fullmatch(word)) and int(several[1]):
                self._prepaid = int(several[1]) - 1
            elif not word or re.fullmatch(r"y\s*(-\S*|\d+)", word):
                continue  # A slip of the keys is not feedback.
            return word in ("y", "yes", "a") or bool(_SEVERAL.fullmatch(word)) or answer or ""

    def _show(self, approval: Approval, *, arguments: bool) -> None:
        """It counts on nothing shown earlier: the step may be far up, or from another process."""
        line = self._screen.line
        if approval.from_code:
            line((f"The agent's code wants to call {approval.name}.", "bold"))
        if approval.diff:
            for row in approval.diff.rstrip("\n").split("\n"):
                line((row, _DIFF_STYLES.get(row[:1], "")), margin="  ")
        for name, value in approval.args.items() if arguments else ():
            text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            line((f"{name} ({count_of(text.count(chr(10)) + 1, 'line')}):", "dim"))
            line(text, margin="  ")
        if approval.warning:
            line((approval.warning, "bold red"))


def _choices(approval: Approval) -> str:
    always = f"a = always {approval.name}, "
    if approval.kind != approval.name:
        kind = "this very line" if approval.kind.startswith("exactly") else approval.kind
        always = f"k = always {kind}, a = always any shell command, "
    return f"y = run, y -N = run N, {'' if approval.warning else always}n = stop, or type feedback"


def _diff_says_all(approval: Approval) -> bool:
    """Code may do much that is in no diff."""
    return bool(approval.diff) and approval.effect is Effect.WRITE


def _brief(approval: Approval) -> str:
    """The exact arguments, if they fit in the question itself and no diff stands for them."""
    values = approval.args.values()
    if (
        _diff_says_all(approval)
        or not values
        or any("\n" in v for v in values if isinstance(v, str))
    ):
        return ""
    text = ", ".join(f"{n}={json.dumps(v, ensure_ascii=False)}" for n, v in approval.args.items())
    return f"({text})" if len(text) <= _SHORT_ARGUMENTS else ""
