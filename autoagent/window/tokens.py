"""Counting tokens: tiktoken where its vocabulary is at hand, else a cautious estimate."""

import hashlib
import os
import re
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

# The smaller vocabulary: the server's own count corrects the difference.
_ENCODING = "cl100k_base"
_VOCABULARY_URL = f"https://openaipublic.blob.core.windows.net/encodings/{_ENCODING}.tiktoken"
# Letters go about four to a token; digits, marks and other scripts are far dearer.
_PIECES = re.compile(
    r" ?[A-Z]?[a-z]{1,6}|[A-Z]{1,2}|[0-9]{1,2}|\s{1,4}|[!-/:-@\[-`{-~]{1,2}|.", re.S
)
# tiktoken takes quadratic time over a long unbroken word.
_CHUNK = 4_000
_LEAST_CORRECTION, _MOST_CORRECTION = 0.8, 4.0


def estimate(text: str) -> int:
    wide = 0 if text.isascii() else (len(text.encode(errors="replace")) - len(text)) // 4
    return _PIECES.subn("", text)[1] + wide


def _vocabulary_is_cached() -> bool:
    folder = os.environ.get("TIKTOKEN_CACHE_DIR", os.environ.get("DATA_GYM_CACHE_DIR"))
    cache = Path(tempfile.gettempdir(), "data-gym-cache") if folder is None else Path(folder)
    return (cache / hashlib.sha1(_VOCABULARY_URL.encode()).hexdigest()).is_file()


class Tokens:
    def __init__(self, *, may_download: bool = False) -> None:
        self._may_download = may_download
        self._encode: Callable[[str], list[int]] | None = None
        self.loading: threading.Thread | None = None

    def load(self) -> None:
        """Start fetching the vocabulary, in the background: its download has no time limit."""
        if self.loading is None:
            self.loading = threading.Thread(target=self._fetch, daemon=True)
            self.loading.start()

    def _fetch(self) -> None:
        if self._may_download or _vocabulary_is_cached():
            with suppress(Exception):  # Offline, the estimate serves.
                import tiktoken

                self._encode = tiktoken.get_encoding(_ENCODING).encode_ordinary

    def count(self, text: str) -> int:
        if (encode := self._encode) is None:
            return estimate(text)
        return sum(len(encode(text[i : i + _CHUNK])) for i in range(0, len(text), _CHUNK))

    def fitting(self, text: str, limit: int) -> int:
        """How many characters from the start of `text` fit in `limit` tokens."""
        if len(text) <= limit and text.isascii():  # No token is shorter than a byte.
            return len(text)
        size = min(len(text), max(limit, 0) * 8)
        while size > limit // 4 and (count := self.count(text[:size])) > limit:
            size = min(size - 1, int(size * limit / count * 0.98))
        return size

    def clip(self, text: str, limit: int, gap: str = "\n[…]\n") -> str:
        """`text`, or as much of its start and its end as fits around `gap`."""
        if self.fitting(text, limit) == len(text):
            return text
        room = limit - self.count(gap) - 2
        if room <= 0:
            return ""
        head = self.fitting(text, room * 3 // 4)
        tail = self.fitting(text[-room * 2 :][::-1], room // 4)
        while tail and self.count(text[-tail:]) > room // 4:
            tail = tail * 9 // 10
        return text[:head] + gap + text[len(text) - tail :]


def correction(counted: int, reported: int) -> float:
    """How many of the server's tokens one of ours is worth, within what is plausible."""
    return min(max(reported / max(counted, 1), _LEAST_CORRECTION), _MOST_CORRECTION)
