"""What a file holds, read as its kind of file, without what two right results may differ in."""

import csv
import hashlib
import io
import json
import re
import tomllib
from collections.abc import Callable
from contextlib import suppress
from pathlib import PurePosixPath

from autoagent.core.decoding import decode
from autoagent.core.text import suffix_of
from autoagent.documents import document_text, is_document
from autoagent.documents.delimited import delimiter_of
from autoagent.documents.python_code import essence_of

# In 12.500 the point may set the thousands apart.
_DECIMAL = re.compile(r"(?<!\S)[-+$€£]?(?![1-9]\d{0,2}\.\d{3}(?!\d))\d+\.\d+(?=[%.,]?(?!\S))")
# Version 3.10 is not version 3.1.
_OF_VERSIONS = re.compile(
    r"versi[oó]n|release|python|requirements|constraints|runtime|\b(?:section|chapter|sku)|§", re.I
)


def values_of(path: str, data: bytes, *, is_new: bool = False, in_order: bool = True) -> str:
    """A digest. Run it through `bounded`."""
    decoded, suffix = decode(data), suffix_of(path)
    values: object = data
    if decoded.binary and is_document(data, path):  # Its bytes hold the time of writing.
        values = document_text(data, path, whole=True)
    elif not decoded.binary:
        values = [line.rstrip() for line in decoded.text.strip("\r\n").splitlines()]
        with suppress(ValueError, SyntaxError, csv.Error, RecursionError):
            if suffix in (".csv", ".tsv"):
                values = _table(decoded.text, is_new)
            elif reader := _READERS.get(suffix):
                values = _ordered(reader(path, decoded.text))
    if not in_order and isinstance(values, list):
        values = sorted(map(ascii, values))
    return hashlib.sha256(ascii(values).encode()).hexdigest()


def _ordered(value: object) -> object:
    """Keys have no order, and 47.0 is 47. But true is not 1, nor is "47" a number."""
    if isinstance(value, dict):
        return {key: _ordered(value[key]) for key in sorted(value, key=ascii)}
    if isinstance(value, list):
        return [_ordered(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _without_zeros(text: str) -> str:
    return _DECIMAL.sub(lambda found: found[0].rstrip("0").rstrip("."), text)


def _prose(path: str, text: str) -> object:
    lines = [re.sub(r"(?<=\S)[ \t]+", " ", line.rstrip()) for line in text.splitlines()]
    is_exact = _OF_VERSIONS.search(PurePosixPath(path).name) or _OF_VERSIONS.search(text)
    return [line if is_exact else _without_zeros(line) for line in lines if line]


def _table(text: str, is_new: bool) -> object:
    lines = io.StringIO(text, newline="").readlines()
    delimiter = delimiter_of(lines) if lines else ","
    rows = [row for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True) if row]
    exact = {n for row in rows[:1] for n, name in enumerate(row) if _OF_VERSIONS.search(name)}
    cells = [
        [cell.strip() if n in exact else _without_zeros(cell.strip()) for n, cell in enumerate(row)]
        for row in rows
    ]
    if is_new and len(cells) > 1:  # What a computed column is called is the writer's choice.
        named = zip(cells[0], cells[1], strict=False)
        cells[0] = ["" if _is_number(b) and not _is_number(a) else a.casefold() for a, b in named]
    return [delimiter, *cells]


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(r"\W*\d[\d\W]*", cell))


def _yaml(path: str, text: str) -> object:
    import yaml

    class Loader(yaml.SafeLoader):
        """A decimal stays as it is written, as it is so often a version."""

    Loader.add_constructor("tag:yaml.org,2002:float", lambda _, node: ("decimal", node.value))
    try:
        return list(yaml.load_all(text, Loader))
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


_READERS: dict[str, Callable[[str, str], object]] = {
    ".json": lambda _, text: json.loads(text),
    ".jsonl": lambda _, text: [json.loads(line) for line in text.split("\n") if line.strip()],
    ".toml": lambda _, text: tomllib.loads(text),
    ".py": lambda _, text: essence_of(text.encode()),
    **dict.fromkeys((".yaml", ".yml"), _yaml),
    **dict.fromkeys((".txt", ".md"), _prose),
}
