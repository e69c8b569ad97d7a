"""Bytes to text, as people save it: the content of files, and their names."""

import codecs
import os
import re
from contextlib import suppress
from dataclasses import dataclass

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line

UNREADABLE = "\N{REPLACEMENT CHARACTER}"
_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
_TEXT_BYTES = b"\t\n\f\r" + bytes(range(0x20, 0x100))


@dataclass(frozen=True)
class Decoded:
    text: str
    """With its own line ends, and without the byte order mark."""
    encoding: str
    bom: bytes
    binary: bool
    is_guess: bool
    """Nobody named the encoding, no mark shows it, and the bytes are not valid UTF-8."""
    unread: int = 0
    """How many `UNREADABLE` in the text stand for bytes that the encoding has no reading of."""

    @property
    def note(self) -> str:
        """A line to put before the text, if it was not UTF-8."""
        if not (self.is_guess or self.fits):
            return f"[{self.misfit} Each is shown as {UNREADABLE}.]\n"
        return "" if self.encoding == "utf-8" else f"[Read as {self.encoding}.]\n"

    @property
    def fits(self) -> bool:
        """The encoding reads the bytes, apart from a few stray ones."""
        if self.unread <= 1:
            return True
        beyond_ascii = len(self.text) - len(self.text.encode("ascii", "ignore"))
        return self.unread <= beyond_ascii // 10

    @property
    def misfit(self) -> str:
        return f"{self.encoding} does not fit this file: {self.unread:,} characters are unreadable."


def decode(data: bytes, encoding: str | None = None) -> Decoded:
    """Read the bytes in that encoding, or in the one that chardet finds likeliest."""
    found = encoding or ("utf-8" if _is_plain_utf8(data) else _likeliest(data))
    bom, codec = _without_mark(data, codecs.lookup(found or "utf-8").name)
    text = data[len(bom) :].decode(codec, "replace")
    if unread := text.count(UNREADABLE):  # The file may also hold that very character.
        unread -= data[len(bom) :].decode(codec, "ignore").count(UNREADABLE)
    if encoding or bom:
        return Decoded(text, codec, bom, binary=False, is_guess=False, unread=unread)
    # Many encodings read ASCII alike, and such a text is UTF-8 whichever of them chardet names.
    is_utf8 = text.encode() == data
    # chardet names none for a terminal's codes either, though they are text.
    binary = found is None and ("\0" in text or not is_utf8)
    codec = "utf-8" if is_utf8 else codec
    return Decoded(text, codec, b"", binary, is_guess=not is_utf8, unread=unread)


def _is_plain_utf8(data: bytes) -> bool:
    """Valid UTF-8 can also be UTF-16, ISO-2022 or binary, but those have control characters."""
    if len(data.translate(None, _TEXT_BYTES)) != data.count(b"\x1b["):  # A terminal's colours.
        return False
    try:
        data.decode()
    except UnicodeDecodeError:
        return False
    return True


def _likeliest(data: bytes) -> str | None:
    import chardet  # Its models take 27 MB.

    era, whole = chardet.EncodingEra.MODERN_WEB, len(data) + 1
    return chardet.detect(data, max_bytes=whole, encoding_era=era, compat_names=False)["encoding"]


def _without_mark(data: bytes, codec: str) -> tuple[bytes, str]:
    """The byte order mark, and a codec that puts none before each piece of text that is added."""
    codec = codec.removesuffix("-sig")
    orders = [f"{codec}-le", f"{codec}-be"] if codec in ("utf-16", "utf-32") else [codec]
    for order in orders if codec.startswith("utf") else ():
        if data.startswith(mark := _MARK.encode(order)):
            return mark, order
    return b"", orders[0]


def codec_for(label: str) -> str | None:
    """Python's name for an encoding, as a web page or a mail calls it."""
    import webencodings

    with suppress(LookupError):
        if found := webencodings.lookup(label):
            return codecs.lookup(found.codec_info.name).name
    return None


def named_codec(name: str) -> str:
    """Python's name for the encoding that a command was given."""
    with suppress(LookupError, ValueError):
        b"a".decode(name, "replace")  # Unlike `lookup`, this refuses codecs that are not for text.
        return name
    if codec := codec_for(name):
        return codec
    raise CommandError(
        f'There is no encoding "{one_line(name, 40)}". Try utf-8, cp1251, shift_jis or big5.'
    )


_NEEDS_ESCAPE = re.compile(r"[\udc80-\udcff]|\\(?=x(?:[89a-f][0-9a-f]|5c))")
_ESCAPE = re.compile(r"\\x([89a-f][0-9a-f]|5c)")


def to_system(text: str) -> str:
    """What Python hands to the system as `text` in UTF-8, whatever the locale.

    The command line runs in Python's UTF-8 mode, but a program that uses the library may not.
    """
    return text if text.isascii() else os.fsdecode(text.encode(errors="surrogateescape"))


def from_system(name: str) -> str:
    """The reverse of `to_system`."""
    with suppress(UnicodeEncodeError):  # Then it did not come from the system.
        return name if name.isascii() else os.fsencode(name).decode(errors="surrogateescape")
    return name


def escape_name(name: str) -> str:
    r"""A file name that can be stored and shown: a byte that is not UTF-8 becomes `\xe9`."""
    return _NEEDS_ESCAPE.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", from_system(name))


def unescape_name(text: str) -> str:
    """The name on disk that `escape_name` turned into `text`."""
    return to_system(
        _ESCAPE.sub(lambda found: bytes.fromhex(found[1]).decode(errors="surrogateescape"), text)
    )
