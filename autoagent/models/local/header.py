"""A model's name and window, from the start of its GGUF file.

The gguf package's reader parses the whole vocabulary first, which takes seconds.
"""

import os
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

from autoagent.core.errors import UsageError
from autoagent.core.settings import Option
from autoagent.core.text import one_line

_STRING, _ARRAY = 8, 9
_NUMBERS = dict(zip((0, 1, 2, 3, 4, 5, 6, 7, 10, 11, 12), "BbHhIif?Qqd", strict=True))


class Header(NamedTuple):
    name: str
    context_tokens: int


def read_header(path: Path) -> Header:
    try:
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise UsageError(
                    f"{path} is not a GGUF file. Give ", Option("model"), " one, or `local`."
                )
            return _parse(file, name=path.stem)
    except OSError as error:
        raise UsageError(
            f"Cannot read the model {path}: {error.strerror}. Check ", Option("model")
        ) from error
    except (struct.error, KeyError, ValueError) as error:
        raise UsageError(
            f"{path} is damaged, or is not a language model. Delete it and download it again."
        ) from error


def _parse(file: BinaryIO, name: str) -> Header:
    _version, _tensors, fields = struct.unpack("<IQQ", file.read(20))
    for _ in range(fields):
        key = _string(file)
        kind = _number(file, "I")
        if kind == _ARRAY:
            kind, length = _number(file, "I"), _number(file, "Q")
            for _ in range(length):
                _scalar(file, kind)
            continue
        value = _scalar(file, kind)
        if not key:
            break
        if key == "general.name":
            name = one_line(str(value), 80) or name
        elif key.endswith(".context_length") and int(value) > 0:
            return Header(name, int(value))
    raise ValueError("no context length")


def _scalar(file: BinaryIO, kind: int) -> str | int:
    return _string(file) if kind == _STRING else _number(file, _NUMBERS[kind])


def _number(file: BinaryIO, code: str) -> int:
    number: int = struct.unpack(f"<{code}", file.read(struct.calcsize(f"<{code}")))[0]
    return number


def _string(file: BinaryIO) -> str:
    length = _number(file, "Q")
    if length > os.fstat(file.fileno()).st_size:
        raise ValueError("a string is longer than the file")
    return file.read(length).decode(errors="replace")
