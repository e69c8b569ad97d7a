"""Working in UTF-8 in every locale. Only the user's own terminal is spoken to in the locale's."""

import codecs
import io
import locale
import os
import re
import sys
from contextlib import suppress
from pathlib import Path

# A path, up to the end of its first part that is not UTF-8.
_ODD_PATH = re.compile(r"(?:--[\w-]+=)?(.*?[\udc80-\udcff][^/]*)", re.S)


def use_utf8() -> None:
    """Call this first: Python's UTF-8 mode can only be had by starting again."""
    if sys.getfilesystemencoding() != "utf-8" and "utf8" not in sys._xoptions:
        with suppress(OSError):
            # Under EUC-JP, say, Python cannot turn each of its arguments back into bytes.
            words = Path("/proc/self/cmdline").read_bytes().split(b"\0")[:-1]
            words = words[len(words) - len(sys.orig_argv) + 1 :]
            os.environ["PYTHONUTF8"] = "1"  # For the Python programs that we start.
            os.execv(sys.executable, [os.fsencode(sys.executable), b"-X", b"utf8", *words])
    spoken = _terminal_encoding()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            encoding = spoken if spoken != "utf-8" and stream.isatty() else None
            stream.reconfigure(encoding=encoding, errors="replace")


def arguments() -> list[str]:
    """The command line's words as text. One that names an existing file keeps its bytes."""
    return [_as_typed(word) for word in sys.argv[1:]]


def _as_typed(word: str) -> str:
    if not (odd := _ODD_PATH.match(word)) or os.path.lexists(os.path.expanduser(odd[1])):
        return word
    return os.fsencode(word).decode(_terminal_encoding(), "surrogateescape")


def _terminal_encoding() -> str:
    """The C locale says nothing of the terminal, which today is most likely UTF-8."""
    with suppress(LookupError):
        return codecs.lookup(locale.getencoding()).name.replace("ascii", "utf-8")
    return "utf-8"
