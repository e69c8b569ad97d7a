"""Noticing a frame that goes round in circles."""

import json
import re
from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

from autoagent.core.events import CallFinished

WARN_AT = 2
STUCK_AT = 5
LONGEST_CYCLE = 8
UNUSABLE_IN_A_ROW = 4
POLL_SECONDS = 2
# What differs between two tellings of one error: durations, times, addresses and temporary names.
_NOISE = re.compile(
    r"(?<![\d.])\d[\d.]* ?(?:ms|s|secs?|seconds)\b|\d\d?:\d\d:\d\d[.,]?\d*|0x[0-9a-f]{6,}"
    r"|(?:\btmp|\$TMPDIR)[\w./-]+"
)
# With the same arguments, also ids and long numbers. Small counts stay, as they can show progress.
_IDS = re.compile(r"\b(?=\w{4})\w*\d\w*|\d+\.\d+")


class _Mark(NamedTuple):
    name: str
    same_call: int
    same_error: int | None

    def repeats(self, other: "_Mark") -> bool:
        has_same_error = self.same_error is not None and self.same_error == other.same_error
        return self.same_call == other.same_call or has_same_error


def _mark(args: Mapping[str, Any], result: CallFinished, executes: bool) -> _Mark:
    asked, paths = json.dumps(args, sort_keys=True), tuple(c.path for c in result.changes)
    if result.status == "ok":
        # One append again and again reports a new size each time.
        answer = "" if paths and not executes else result.digest
        return _Mark(result.name, hash((result.name, asked, answer, paths)), None)
    # A shortened result names its own step, which is no news either.
    error = _NOISE.sub("", result.text.replace(f"={result.step},", ""))
    effect = tuple((c.path, c.after and c.after.digest) for c in result.changes)
    same_call = hash((result.name, asked, _IDS.sub("", error), len(paths)))
    # Searches that each find nothing all fail alike, and yet each teaches something.
    same_error = None if result.silent else hash((result.name, error, effect))
    return _Mark(result.name, same_call, same_error)


class LoopDetector:
    """Counts calls that taught the model nothing, since the last new one that succeeded."""

    def __init__(self) -> None:
        self._recent: deque[_Mark] = deque(maxlen=2 * LONGEST_CYCLE)
        self.repeats = 0
        self._occurrences = 0
        self.repeated: list[str] = []
        """The names of the calls in the latest lap; empty if the last call was new."""

    def see(self, args: Mapping[str, Any], result: CallFinished, executes: bool) -> None:
        if result.waited >= POLL_SECONDS and (executes or result.status == "ok"):
            self._recent.clear()  # Time has passed, so it makes sense to look again.
            self.repeats, self.repeated = 0, []
            return
        mark = _mark(args, result, executes)
        matches = [mark.repeats(earlier) for earlier in reversed(self._recent)]
        self._recent.append(mark)
        self._occurrences = sum(matches) + 1
        if any(matches[:LONGEST_CYCLE]):
            self.repeats += 1
            self.repeated = [m.name for m in list(self._recent)[-matches.index(True) - 1 :]]
        else:
            self.repeated = []
            if result.status == "ok":
                self.repeats = 0

    @property
    def should_warn(self) -> bool:
        return bool(self.repeated) and self.repeats >= WARN_AT

    @property
    def is_stuck(self) -> bool:
        # Reading several files a second time is a long run of repeats, but no loop yet.
        return self.repeats >= STUCK_AT and self._occurrences >= 3
