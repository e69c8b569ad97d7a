"""E-mail as its headers and its text. Attachments are read as an archive's members are."""

import email.policy
import re
from collections.abc import Iterator
from email.message import EmailMessage
from typing import Any

import webencodings

from autoagent.core.decoding import decode
from autoagent.documents import limits
from autoagent.documents.marks import aside

_HEADERS = ("From", "To", "Cc", "Bcc", "Reply-To", "Date", "Subject")
# A mailbox starts each message with "From", a sender and a time, and then its headers. Not all
# programs escape a sentence that starts with that word, so all of this is asked for.
_NEXT_MESSAGE = re.compile(
    rb"^From (?:\S*|(?:\S+@\S+|-|.{1,200}? (?:Mon|Tue|Wed|Thu|Fri|Sat|Sun),?)"
    rb" .{0,40}\d:\d\d.*)\r?\n"
    rb"(?=(?:(?:[!-9;-~]+:|[ \t]).*\n){0,200}?(?i:From|Date|Subject|Received|Message-ID):)",
    re.MULTILINE,
)
_ESCAPED = re.compile(rb"^>(>*From )", re.MULTILINE)


def mail_lines(data: bytes, name: str) -> Iterator[str]:
    texts, taken = _message_texts(data), set[str]()
    for number, message in enumerate(map(_parsed, texts), 1):
        if len(texts) > 1:
            yield f"## Message {number}\n"
        yield from (f"{key}: {text}" for key in _HEADERS for text in message.get_all(key, ()))
        yield ""
        for part, is_text in _parts(message):
            if is_text:
                yield f"{_text(part).strip()}\n"
            else:
                path = f"{name}/{_new_name(part, taken)}"
                yield aside("Attachment, which read_file opens", path) + "\n"


def attachments(data: bytes) -> Iterator[tuple[str, bytes]]:
    taken: set[str] = set()
    for message in map(_parsed, _message_texts(data)):
        for part in (part for part, is_text in _parts(message) if not is_text):
            is_mail = part.get_content_maintype() == "message"
            content = part.get_payload(0).as_bytes() if is_mail else part.get_payload(decode=True)
            yield _new_name(part, taken), content


def _new_name(part: Any, taken: set[str]) -> str:
    is_mail = part.get_content_maintype() == "message"
    name = part.get_filename() or ("message.eml" if is_mail else "attachment")
    name = " ".join(name.replace("/", "_").split())
    while name in taken:
        name = f"{len(taken) + 1}-{name}"
    taken.add(name)
    return name


def _message_texts(data: bytes) -> list[bytes]:
    data = data.removeprefix(b"\xef\xbb\xbf").lstrip(b"\r\n")
    if not re.match(rb"From (?!\s*:)", data):
        return [data]
    texts = _NEXT_MESSAGE.split(data.partition(b"\n")[2], limits.MAX_MESSAGES)
    if len(texts) > limits.MAX_MESSAGES:
        raise limits.past_limit(limits.MAX_MESSAGES, "messages")
    return [_ESCAPED.sub(rb"\1", text) for text in texts]


def _parsed(text: bytes) -> EmailMessage:
    return email.message_from_bytes(text, policy=email.policy.default)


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
