"""Addresses that the run cites, though nothing that it was given or shown holds them."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import PurePosixPath
from urllib.parse import unquote

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.links import addresses_in
from autoagent.core.records import FileState
from autoagent.proof.evidence import MAX_FILE_BYTES, Evidence

MAX_DOCUMENTS = 50
MAX_INPUT_BYTES = 100_000_000
_PROSE = frozenset({".md", ".markdown", ".txt", ".rst", ".tex", ".html", ".htm"})
_DOCUMENTS = frozenset({".docx", ".pdf", ".pptx", ".odt"})
# Code, and the scripts and styles that a page loads, cite nothing.
_NO_CITATION = re.compile(r"^ *```.*?^ *```|<(?!a\s|https?:)[^<>]{,2000}>", re.M | re.S | re.I)
_OWN_MACHINE = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1)\b")


def unread_addresses(evidence: Evidence, answer: str) -> list[str]:
    cited = {_key(address): address for address in _cited(evidence, answer)}
    if not evidence.run.settings.allow_hosts:  # Then these can only say where to find a server.
        cited = {key: address for key, address in cited.items() if not _OWN_MACHINE.match(key)}
    for known in (_shown(evidence), _in_inputs(evidence)):
        for key in map(_key, known if cited else ()):
            cited.pop(key, None)
            cited.pop(key.partition("/")[0], None)  # A page stands for its site.
            if not cited:
                return []
    return list(cited.values())


def _key(address: str) -> str:
    host, _, rest = address.partition("://")[2].partition("#")[0].partition("/")
    return f"{host.lower().removeprefix('www.')}/{unquote(rest)}".replace("&amp;", "&").rstrip("/")


def _cited(evidence: Evidence, answer: str) -> Iterator[str]:
    yield from addresses_in(_NO_CITATION.sub(" ", answer))
    kinds = _PROSE | _DOCUMENTS
    paths = [p for p in evidence.changes if PurePosixPath(p).suffix.lower() in kinds]
    for path in [p for p in paths if "requirements" not in p][:MAX_DOCUMENTS]:
        text = _text_of(evidence, path, evidence.changes[path].after)
        yield from addresses_in(_NO_CITATION.sub(" ", text))


def _text_of(evidence: Evidence, path: str, state: FileState | None) -> str:
    return _readable(evidence.content(state) or b"", path)


def _readable(data: bytes, path: str) -> str:
    from autoagent.documents import document_text, is_document

    with suppress(CommandError):
        return document_text(data, path) if is_document(data, path) else decode(data).text
    return ""


def _shown(evidence: Evidence) -> Iterator[str]:
    """What it read, was told, or met in a result before it had written the address itself."""
    run, settings = evidence.run, evidence.run.settings
    yield from run.state.sources
    yield from addresses_in(" ".join([*settings.goals, *settings.constraints, *settings.resources]))
    if settings.allow_network or settings.no_sandbox or settings.allow_domains:
        fetched = (c for c in evidence.calls if c.started.executes and c.result.status == "ok")
        yield from (address for call in fetched for address in addresses_in(call.text))
    written: set[str] = set()
    for event in evidence.events:
        match event:
            case ev.Replied():
                text = json.dumps(event.model_dump(), ensure_ascii=False)
                written.update(map(_key, addresses_in(text)))
            case ev.Told(kind="task" | "feedback", frame=ev.ROOT) | ev.Posted(author="user"):
                yield from addresses_in(event.text)
            case ev.CallFinished() if event.name != "task_complete":
                whole = None if event.from_code else run.recorder.journal.result_of(event.step)
                met = (*event.links, *addresses_in(whole or ""), *addresses_in(event.text))
                yield from (address for address in met if _key(address) not in written)


def _in_inputs(evidence: Evidence) -> Iterator[str]:
    """Code may have copied an address from one of the user's files, and never printed it."""
    for path, change in evidence.changes.items():
        yield from addresses_in(_text_of(evidence, path, change.before))
    room = MAX_INPUT_BYTES
    for path in evidence.workspace.listing(2_000):
        if path not in evidence.run.state.changes and room > 0:
            with suppress(CommandError):
                room -= len(data := evidence.workspace.read_bytes(path, MAX_FILE_BYTES))
                yield from addresses_in(_readable(data, path))
