"""When a model is told that `agent.map` takes files."""

from collections.abc import Iterable

_MANY = 8
# What a model must read for itself. Code does better on tables and data.
_DOCUMENTS = tuple(
    f".{suffix}"
    for kind in (
        "pdf docx doc odt rtf pptx ppt odp xlsx xls ods eml msg",
        "txt md html htm",
        "png jpg jpeg tif tiff webp",
    )
    for suffix in kind.split()
)


def are_many_documents(paths: Iterable[str]) -> bool:
    return sum(path.lower().endswith(_DOCUMENTS) for path in paths) >= _MANY
