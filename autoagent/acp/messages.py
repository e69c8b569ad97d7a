"""The blocks of an editor's prompt, as a conversation's text and attachments."""

import binascii
import os
from base64 import b64decode
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote, urlsplit

from acp import schema

from autoagent.app.attachments import Attachment
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.text import one_line, size_text
from autoagent.documents.formats import document_text, kind_of
from autoagent.documents.pictures import is_picture, picture_output
from autoagent.workspace.secret_files import is_secret_name

Block = (
    schema.TextContentBlock
    | schema.ImageContentBlock
    | schema.AudioContentBlock
    | schema.ResourceContentBlock
    | schema.EmbeddedResourceContentBlock
)

MAX_EMBEDDED_BYTES = 20_000_000


def read_prompt(blocks: Sequence[Block], workspace: Path) -> tuple[str, list[Attachment]]:
    """Each attachment is named where it stood in the text, so that "this" keeps its meaning."""
    text, attachments = "", list[Attachment]()
    for block in blocks:
        if isinstance(block, schema.TextContentBlock):
            words = block.text
        else:
            try:
                words, attachment = _read(block, workspace, len(attachments) + 1)
            except (CommandError, ValueError) as error:
                raise UsageError(f"{str(error).rstrip('.')}. Nothing was sent.") from error
            attachments += [attachment] if attachment else []
        is_apart = not text[-1:].strip() or not words[:1].strip(" \n\t.,;:!?)")
        text += words if is_apart else f" {words}"
    return text, attachments


def _read(block: Block, workspace: Path, number: int) -> tuple[str, Attachment | None]:
    match block:
        case schema.ImageContentBlock():
            name = f"[picture {number}]"
            return name, _picture(name, _bytes_of(block.data, name))
        case schema.ResourceContentBlock():
            path, name = _named(block.uri, workspace)
            # The model opens an address itself, through the gate.
            return name, Attachment(str(path)) if path else None
        case schema.EmbeddedResourceContentBlock(resource=resource):
            path, name = _named(resource.uri, workspace)
            if is_secret_name(PurePosixPath(unquote(urlsplit(resource.uri).path)).name):
                raise ValueError(f"Cannot attach {name}: it holds secrets")
            # A file that the message names, and that the workspace lacks, would raise a doubt.
            is_there = path and path.is_relative_to(workspace) and os.path.exists(path)
            words = name if is_there else f"[attachment {number}]"
            name = name if is_there else f"{words} {name}"
            if isinstance(resource, schema.TextResourceContents):
                return words, Attachment(name, resource.text)
            return words, _embedded(name, _bytes_of(resource.blob, name))
    raise ValueError("Sound cannot be attached. Save it in the workspace, and name the file")


def _named(uri: str, workspace: Path) -> tuple[Path | None, str]:
    """The local file, if it is one, and its name for the model, with any selected lines."""
    parts = urlsplit(uri)
    if not (parts.path.startswith("/") and parts.scheme in ("file", "")):
        return None, one_line(uri, 2_000)
    path = Path(os.path.realpath(unquote(parts.path, errors="surrogateescape")))
    name = path.relative_to(workspace) if path.is_relative_to(workspace) else path
    return path, f"{name} ({parts.fragment})" if parts.fragment else str(name)


def _bytes_of(encoded: str, name: str) -> bytes:
    if len(encoded) * 3 // 4 > MAX_EMBEDDED_BYTES:
        raise ValueError(f"{name} is over {size_text(MAX_EMBEDDED_BYTES)}. Attach a smaller one")
    try:
        return b64decode(encoded)
    except binascii.Error:
        raise ValueError(f"The editor sent {name} in broken Base64. Attach it again") from None


def _picture(name: str, data: bytes) -> Attachment:
    if not is_picture(data):
        raise ValueError(f"{name} is not a PNG, JPEG, GIF, WebP, BMP or TIFF picture")
    shown = picture_output(data, name, show=True)
    return Attachment(name, shown.text, shown.image)


def _embedded(name: str, data: bytes) -> Attachment:
    if is_picture(data):
        return _picture(name, data)
    if kind_of(data, name):
        return Attachment(name, document_text(data, name))
    if (decoded := decode(data)).binary:
        raise ValueError(f"{name} is no text, picture or document. Save it in the workspace")
    return Attachment(name, decoded.text)
