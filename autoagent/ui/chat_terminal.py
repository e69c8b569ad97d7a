"""A conversation's steps: shorter than a run's, as the user is there and reads the answer next."""

from autoagent.core import events as ev
from autoagent.ui.terminal import ENDINGS, Terminal, call_text


class ChatTerminal(Terminal):
    _has_replied = False

    def _show(self, event: ev.Event) -> None:
        if isinstance(event, ev.RunStarted | ev.Replied):
            self._has_replied = isinstance(event, ev.Replied)
        if isinstance(event, ev.CallStarted) and event.from_code and not self._has_replied:
            if name := event.args.get("file") or event.args.get("directory"):
                self._field(event, "Attached", str(name), "dim")
        elif not (isinstance(event, ev.CallStarted) and event.name == "background"):
            super()._show(event)

    def _header(self, event: ev.RunStarted) -> None:
        """The first lines of the conversation have said it."""

    def _step(self, event: ev.Replied) -> None:
        if event.frame != ev.ROOT or event.decision is None:
            return super()._step(event)
        thoughts, is_last = event.decision.thoughts, event.decision.name in ENDINGS
        if event.is_native and event.text and event.text != event.decision.args.get("reason"):
            self.screen.markdown(event.text)  # Beside its last call, this may be the real answer.
        elif not is_last and (said := (thoughts.speak or thoughts.text).strip()):
            self._line(event, (self._short(said), "italic"))
        return self._next_command(event)

    def _next_command(self, event: ev.Event) -> None:
        queued = self._queued.get((event.in_attempt, event.frame))
        if queued and not (event.frame == ev.ROOT and queued[0].name in ENDINGS):
            self._field(event, "Command", call_text(queued[0].name, queued[0].args, 100), "bold")
            self.screen.waiting(f"Running {queued[0].name}")
