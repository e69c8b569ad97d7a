"""E-mail as its headers and its text. Attachments are read as an archive's members are."""

import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any

import webencodings

from autoagent.core.decoding import decode
from autoagent.documents.marks import aside

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")


def mail_lines(data: bytes, name: str) -> Iterator[str]:
    messages = _messages(data)
    names = iter(attachments(data))
    for number, message in enumerate(messages, 1):
        if len(messages) > 1:
            yield f"## Message {number}\n"
        yield from (f"{key}: {text}" for key in _HEADERS for text in message.get_all(key, ()))
        yield ""
        for part, is_text in _parts(message):
            if is_text:
                yield f"{_text(part).strip()}\n"
            else:
                yield aside("Attachment, which read_file opens", f"{name}/{next(names)}") + "\n"


def attachments(data: bytes) -> dict[str, bytes]:
    found: dict[str, bytes] = {}
    for message in _messages(data):
        for part in (part for part, is_text in _parts(message) if not is_text):
            is_mail = part.get_content_maintype() == "message"
            name = part.get_filename() or ("message.eml" if is_mail else "attachment")
            name = " ".join(name.replace("/", "_").split())
            name = f"{len(found) + 1}-{name}" if name in found else name
            found[name] = (
                part.get_payload(0).as_bytes() if is_mail else part.get_payload(decode=True)
            )
    return found


def _messages(data: bytes) -> list[EmailMessage]:
    data = data.removeprefix(b"\xef\xbb\xbf")
    # A mailbox starts each message with a line of this form.
    texts = re.split(rb"(?m)^From \S+ .*\d{4}.*\n", data)[1:] if data.startswith(b"From ") else []
    return [email.message_from_bytes(text, policy=email.policy.default) for text in texts or [data]]


def _parts(part: Any) -> Iterator[tuple[Any, bool]]:
    """Each part that is worth reading, and whether it belongs to the message's own text."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        is_text = part.get_content_subtype() in ("plain", "html") or (
            part.get_content_maintype() == "multipart"
        )
        yield part, is_text and not part.is_attachment() and not part.get_filename()
        return
    inner = list(part.iter_parts())
    if part.get_content_subtype() == "alternative":
        # The plain form has lost what is struck or raised, and often the links too.
        rich = [p for p in inner if p.get_content_type() == "text/html" or p.is_multipart()]
        others = [p for p in inner if p not in rich and p.get_content_type() != "text/plain"]
        inner = rich[-1:] + others if rich else inner
    for each in inner:
        yield from _parts(each)


def _text(part: Any) -> str:
    data = part.get_payload(decode=True) or b""
    label = part.get_content_charset("us-ascii")
    encoding = None if label == "us-ascii" else webencodings.lookup(label)
    text = str(webencodings.decode(data, encoding)[0]) if encoding else decode(data).text
    if part.get_content_subtype() != "html":
        return text.replace("\r\n", "\n")
    from autoagent.documents.html import html_text

    return html_text(text)
