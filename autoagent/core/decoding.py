"""Bytes to text, as people save it: the content of files, and their names."""

import codecs
import os
import re
from dataclasses import dataclass

# Without cp1250, cp1251 and Big5, for which chardet takes many short Western lines.
_CANDIDATES = (
    *("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"),
    *("cp1252", "cp1254", "gb18030", "cp932", "euc_jis_2004", "cp949"),
)
# chardet takes a terminal's codes for binary data, and weighs only the start of a long text.
_TERMINAL_CODES = bytes.maketrans(b"\a\b\x1a\x1b", b"    ")
_LONG_ASCII = re.compile(rb"(?<![\t-\r -~])(?:[\t-\r -~]{1000})++")
# These codecs would put a byte order mark before each piece of text that is added.
_AFTER_MARK = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
}


@dataclass(frozen=True)
class Decoded:
    text: str
    """With its own line ends, and without the byte order mark."""
    encoding: str
    bom: bytes
    binary: bool

    @property
    def note(self) -> str:
        """A line to put before the text, if it was not UTF-8."""
        return "" if self.encoding == "utf-8" else f"[Read as {self.encoding}.]\n"


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Read the bytes in that encoding, or in the one that chardet finds likeliest."""
    import chardet

    encoding = (
        encoding
        or chardet.detect(
            _LONG_ASCII.sub(b" " * 1000, data.translate(_TERMINAL_CODES)),
            max_bytes=len(data) + 1,
            include_encodings=("ascii", *_CANDIDATES),
            compat_names=False,
        )["encoding"]
    )
    codec = codecs.lookup(encoding or "utf-8").name.replace("ascii", "utf-8")
    mark = data[: len("".encode(codec))]
    mark, codec = (mark, _AFTER_MARK[mark]) if mark in _AFTER_MARK else (b"", codec)
    return Decoded(data[len(mark) :].decode(codec, "replace"), codec, mark, encoding is None)


_NEEDS_ESCAPE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def escape_name(name: str) -> str:
    r"""A file name that can be stored and shown: a byte that is not UTF-8 becomes `\xe9`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def unescape_name(text: str) -> str:
    """The name on disk that `escape_name` turned into `text`."""
    return _ESCAPE.sub(lambda found: os.fsdecode(bytes.fromhex(found[1])), text)
