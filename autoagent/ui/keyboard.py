"""Input at a terminal that no question asked for: typed early, or during a run."""

import codecs
import os
import re
import select
import signal
import sys
import termios
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

_PASTE_GAP_SECONDS = 0.1
_LOCAL_MODES = 3
_KEY_CODES = re.compile(r"\x1b(?:\[[0-9;]*[~A-Za-z]|O.)?")


def discard_typed() -> None:
    with suppress(termios.error, OSError):
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


@contextmanager
def listening(on_line: Callable[[str], None], on_typing: Callable[[str], None]) -> Iterator[None]:
    """Take lines from the keyboard. `on_typing` must show them: a spinner would erase an echo."""
    if not (sys.stdin and sys.stdin.isatty() and _is_in_front()):
        yield
        return
    terminal, over = sys.stdin.fileno(), threading.Event()
    usual, raw = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
    raw[_LOCAL_MODES] &= ~(termios.ICANON | termios.ECHO)
    # Sent to the background, a process that touches its terminal would be stopped.
    stops = {n: signal.signal(n, signal.SIG_IGN) for n in (signal.SIGTTIN, signal.SIGTTOU)}
    termios.tcsetattr(terminal, termios.TCSANOW, raw)
    reader = threading.Thread(target=_read, args=(terminal, over, on_line, on_typing), daemon=True)
    reader.start()
    try:
        yield
    finally:
        over.set()
        reader.join(1)
        with suppress(termios.error):
            if _is_in_front():
                termios.tcsetattr(terminal, termios.TCSANOW, usual)
        for number, handler in stops.items():
            signal.signal(number, handler)


def _is_in_front() -> bool:
    with suppress(OSError):
        return os.tcgetpgrp(sys.stdin.fileno()) == os.getpgrp()
    return False


def _read(
    terminal: int,
    over: threading.Event,
    on_line: Callable[[str], None],
    on_typing: Callable[[str], None],
) -> None:
    decoder, text = codecs.getincrementaldecoder(sys.stdin.encoding)("replace"), ""
    while not over.is_set():
        if not _is_in_front():
            over.wait(0.5)
        elif select.select([terminal], [], [], _PASTE_GAP_SECONDS)[0]:
            with suppress(OSError):
                if not (data := os.read(terminal, 1 << 16)):
                    return
                for key in _KEY_CODES.sub("", decoder.decode(data)).replace("\r", "\n"):
                    text = text[:-1] if key in "\b\x7f" else "" if key == "\x15" else text + key
                on_typing(text)
        elif text.endswith("\n"):  # Only after a pause, so that a paste is one message.
            if text.strip():
                on_line(text)
            on_typing(text := "")
