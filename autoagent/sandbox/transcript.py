"""What a program printed, kept within bounds and made ready to read."""

import re
from collections.abc import Mapping

from autoagent.core.decoding import decode, from_system
from autoagent.core.text import without_cut_words
from autoagent.sandbox import limits
from autoagent.sandbox.screen import final_screen

_CONTINUING, _LEADING = bytes(range(0x80, 0xC0)), bytes(range(0xC0, 0x100))
_PID_IN_CRASH_REPORT = re.compile(r"^(\S+: line \d+:) +\d+ (?=[A-Z])", re.M)
_REDRAWN_FRAME = re.compile(rb"\r[^\r\n]*(?=\r[^\r\n])")
_FRAMES_KEPT_BYTES = 100_000
_LONGEST_FRAME_BYTES = 2_000


class Transcript:
    """All of the output, or both ends."""

    def __init__(self, names: Mapping[str, str]) -> None:
        """`names` has a variable to show for each of the sandbox's own folders."""
        self._names = names
        self._head, self._tail = bytearray(), bytearray()
        self.size = 0

    def add(self, data: bytes) -> None:
        if self.size > _FRAMES_KEPT_BYTES and b"\r" in data:
            # A long progress bar must not push out what was printed around it.
            end = self._tail or self._head
            last = bytes(end[-_LONGEST_FRAME_BYTES:])
            del end[-_LONGEST_FRAME_BYTES:]
            self.size -= len(last)
            data = _REDRAWN_FRAME.sub(b"", last + data)
        half = limits.KEPT_OUTPUT_BYTES // 2
        room = half - len(self._head)
        self._head += data[:room]
        self._tail += data[room:]
        del self._tail[:-half]
        self.size += len(data)

    def text(self, *, keep_end: bool = False) -> str:
        """Free of what differs between identical runs, which would hide a loop."""
        missing = self.size - len(self._head) - len(self._tail)
        # Half a character at a cut would make the whole look like another encoding.
        head = self._head[:-4] + self._head[-4:].rstrip(_CONTINUING).rstrip(_LEADING)
        tail = self._tail.lstrip(_CONTINUING)
        sides = without_cut_words(head.decode("latin-1"), tail.decode("latin-1"))
        head, tail = (bytearray(side, "latin-1") for side in sides)
        if self.size > limits.OUTPUT_BYTES and not keep_end:
            kept = head + b"\n[...]"
        elif missing:
            kept = head + f"\n[... {missing:,} bytes left out ...]\n".encode() + tail
        else:
            kept = self._head + self._tail
        decoded = decode(bytes(kept))
        text = decoded.note + final_screen(decoded.text).replace("\0", "\ufffd")
        for folder, name in self._names.items():
            text = text.replace(from_system(folder), name)
        return _PID_IN_CRASH_REPORT.sub(r"\1 ", text)
