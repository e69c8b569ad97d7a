"""Input that is already waiting at a terminal: typed too early, or pasted."""

import os
import select
import sys
import termios
from contextlib import suppress

from autoagent.core.decoding import decode

_PASTE_GAP_SECONDS = 0.1
_LOCAL_MODES = 3


def discard_typed() -> None:
    with suppress(termios.error, OSError):
        termios.tcflush(sys.stdin, termios.TCIFLUSH)


def rest_of_paste() -> str:
    """What came straight after the line that was just read, up to the next Enter."""
    data = b""
    with suppress(termios.error, OSError):
        terminal = sys.stdin.fileno()
        usual, raw = termios.tcgetattr(terminal), termios.tcgetattr(terminal)
        raw[_LOCAL_MODES] &= ~termios.ICANON  # Or a last line with no line end would stay unseen.
        termios.tcsetattr(terminal, termios.TCSANOW, raw)
        try:
            while select.select([terminal], [], [], _PASTE_GAP_SECONDS)[0]:
                if not (chunk := os.read(terminal, 1 << 16)):
                    break
                data += chunk
        finally:
            termios.tcsetattr(terminal, termios.TCSANOW, usual)
    is_whole = not data or data.endswith(b"\n")
    return decode(data, sys.stdin.encoding).text + ("" if is_whole else sys.stdin.readline())
