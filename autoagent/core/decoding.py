"""Bytes to text, as people save it: the content of files, and their names."""

import codecs
import os
import re
from dataclasses import dataclass

_SAMPLE_BYTES = 64 * 1024
# UTF-32 comes first: its little-endian mark starts like that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
_CONTROL = re.compile(r"[\x00-\x06\x0e-\x19\x1c-\x1f]")
_WIDE = re.compile(r"[^\x00-\x7f]")
# Two accented letters in a row, as in "Größe", are also one valid Chinese character.
_INSIDE_LATIN_WORD = re.compile(
    r"(?<=[a-z])[^\0-\x7f](?![^\0-\x7f])|(?<![^\0-\x7f])[^\0-\x7f](?=[a-z])"
    r"|(?<=[A-Z])[^\0-\x7f](?=[A-Z])"
)


@dataclass(frozen=True)
class Decoded:
    text: str
    """With its own line ends, and without the byte order mark. Empty if `binary`."""
    encoding: str = "utf-8"
    bom: bytes = b""
    binary: bool = False
    doubtful: bool = False
    """No known encoding fits well, so some characters are probably wrong."""


def decode(data: bytes) -> Decoded:
    """Read UTF-8, UTF-16, UTF-32, GBK or cp1252, whichever the bytes are likeliest to be."""
    for bom, encoding in _MARKS:
        if data.startswith(bom):
            body = data[len(bom) :]
            if (text := _strictly(body, encoding)) is not None:
                return Decoded(text, encoding, bom)
            return Decoded(body.decode(encoding, "replace"), encoding, bom, doubtful=True)
    sample = data[:_SAMPLE_BYTES]
    has_nul = b"\0" in sample
    if has_nul and (decoded := _unmarked_utf16(data)):
        return decoded
    # A stray control character, even a NUL, does not make a file binary.
    is_noisy = len(_CONTROL.findall(sample.decode("latin-1"))) > len(sample) / 50
    if not (has_nul and is_noisy) and (text := _strictly(data, "utf-8")) is not None:
        return Decoded(text)
    return Decoded("", binary=True) if has_nul or is_noisy else _legacy(data)


def _strictly(data: bytes, encoding: str) -> str | None:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError:
        return None


def _unmarked_utf16(data: bytes) -> Decoded | None:
    for encoding in ("utf-16-le", "utf-16-be"):
        text = _strictly(data, encoding) or ""
        sample = text[:_SAMPLE_BYTES]
        is_partly_ascii = len(sample.encode("ascii", "ignore")) > len(sample) / 10
        if is_partly_ascii and not _CONTROL.search(sample):
            return Decoded(text, encoding)
    return None


def _telling_part(text: str) -> str:
    """A sample from where the text first leaves ASCII, which may be far into it."""
    first = _WIDE.search(text)
    start = max(first.start() - 1, 0) if first else 0
    return text[start : start + _SAMPLE_BYTES]


def _legacy(data: bytes) -> Decoded:
    for encoding in ("gbk", "gb18030"):
        if (text := _strictly(data, encoding)) and _is_chinese(_telling_part(text)):
            return Decoded(text, encoding)
    text = data.decode("utf-8", "replace")
    if text.count("\ufffd") * 2 <= len(text) - len(text.encode("ascii", "ignore")):
        return Decoded(text, doubtful=True)  # UTF-8 that was cut, or has a stray byte.
    if (western := _strictly(data, "cp1252")) is None:
        return Decoded(data.decode("latin-1"), "latin-1", doubtful=True)
    # Western words are mostly ASCII; whole words of accents are another alphabet.
    is_foreign = re.search(r"[À-ÿ]{4}", _telling_part(western)) is not None
    return Decoded(western, "cp1252", doubtful=is_foreign)


def _is_chinese(sample: str) -> bool:
    standing_free = "".join(_WIDE.findall(_INSIDE_LATIN_WORD.sub("", sample)))
    everyday_characters = len(standing_free.encode("gb2312", "ignore")) // 2
    return everyday_characters * 2 >= len(_WIDE.findall(sample))


_NEEDS_ESCAPE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def escape_name(name: str) -> str:
    r"""A file name that can be stored and shown: a byte that is not UTF-8 becomes `\xe9`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def unescape_name(text: str) -> str:
    """The name on disk that `escape_name` turned into `text`."""
    return _ESCAPE.sub(lambda found: os.fsdecode(bytes.fromhex(found[1])), text)
