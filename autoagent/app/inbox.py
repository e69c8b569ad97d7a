"""The run's side of its inbox: passing messages on to the model, and stopping when asked."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from autoagent.app.workers import workers_of
from autoagent.core.errors import Halt
from autoagent.core.events import ROOT, Told
from autoagent.core.prompts import render
from autoagent.engine.run import Run
from autoagent.runs.inbox import Inbox

_WATCH_SECONDS = 0.2


def has_mail(run: Run, inbox: Inbox) -> bool:
    return bool(inbox.waiting() or run.state.delivery.unheard_by(run.recorder.journal.attempt))


def hear(run: Run, inbox: Inbox, frame: int) -> None:
    """The frame that thinks next is told, and so are those that it works for."""
    # A message is for the worker, who would not get to act on one that a reviewer had taken.
    if not has_mail(run, inbox) or frame in run.state.reviewers:
        return
    with run.recorder.lock:
        frames = run.state.frames
        hearers = {frame, *({ROOT} & frames.keys())}
        hearers |= {f.id for f in frames.values() if f.opened.kind == "member" and f.has_turn}

        def tell(message: str, said: str, text: str) -> None:
            told = (
                Told(frame=h, kind="feedback", text=said, message=message) for h in sorted(hearers)
            )
            run.recorder.record(*told, *workers_of(run).on_message(text))

        for message, said in run.state.delivery.unheard_by(run.recorder.journal.attempt).items():
            tell(message, said, said)
        recorded = {told.message for told in run.recorder.journal.find(Told)}
        for message, text in inbox.waiting().items():
            if message not in recorded:  # Else a kill came between recording and removing it.
                tell(message, render("notices.hint", text=text), text)
            inbox.remove(message)


@contextmanager
def stopping_when_asked(run: Run, inbox: Inbox) -> Iterator[None]:
    owner, over, lock = threading.current_thread(), threading.Event(), threading.Lock()

    def watch() -> None:
        while not inbox.stop_mark.exists():
            if over.wait(_WATCH_SECONDS):
                return
        run.threads.stop(Halt("stopped", "You stopped the run."))
        # A wait for a silent server, or for an answer, reaches no checkpoint: interrupt it.
        interrupts = signal.getsignal(signal.SIGTERM) is signal.default_int_handler
        if not over.wait(1) and interrupts and owner is threading.main_thread() and owner.ident:
            with lock:
                if not over.is_set():
                    signal.pthread_kill(owner.ident, signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        with lock:
            over.set()
