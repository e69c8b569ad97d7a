"""Noticing a frame that goes round in circles."""

import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Any

from autoagent.core.events import CallFinished

WARN_AT = 2
STUCK_AT = 5
LONGEST_CYCLE = 8
UNUSABLE_IN_A_ROW = 4
# What differs between two tellings of one error: durations, addresses, and our own step number.
_NOISE = re.compile(r"(?<![\d.])\d[\d.]* ?(?:ms|s|secs?|seconds)\b|0x[0-9a-f]{6,}|\(step=\d+")


class LoopDetector:
    """Counts calls that taught the model nothing, since the last new one that succeeded."""

    def __init__(self) -> None:
        self._recent: deque[tuple[int, str]] = deque(maxlen=2 * LONGEST_CYCLE)
        self.repeats = 0
        self._occurrences = 0
        self.repeated: list[str] = []
        """The names of the calls in the latest lap; empty if the last call was new."""

    def see(self, args: Mapping[str, Any], result: CallFinished) -> None:
        succeeded = result.status == "ok"
        # The same error counts whatever the arguments were.
        asked = json.dumps(args, sort_keys=True) if succeeded else ""
        answer = result.digest if succeeded else _NOISE.sub("", result.text)
        effect = tuple((c.path, c.after and c.after.digest) for c in result.changes)
        mark = hash((result.name, asked, answer, effect))
        marks = [m for m, _ in self._recent]
        self._recent.append((mark, result.name))
        self._occurrences = marks.count(mark) + 1
        if mark in marks[-LONGEST_CYCLE:]:
            self.repeats += 1
            lap = marks[::-1].index(mark) + 1
            self.repeated = [name for _, name in list(self._recent)[-lap:]]
        else:
            self.repeated = []
            if succeeded:
                self.repeats = 0

    @property
    def should_warn(self) -> bool:
        return bool(self.repeated) and self.repeats >= WARN_AT

    @property
    def is_stuck(self) -> bool:
        # Reading several files a second time is a long run of repeats, but no loop yet.
        return self.repeats >= STUCK_AT and self._occurrences >= 3
