"""Addresses that the run cites, though it did not read them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from urllib.parse import unquote

from autoagent.core import events as ev
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.links import addresses_in
from autoagent.proof.claims.passages import HIDDEN, Link, Passage
from autoagent.proof.claims.reading import Reading
from autoagent.proof.claims.vocabulary import SOURCES
from autoagent.proof.evidence import MAX_FILE_BYTES, Evidence

MAX_INPUT_BYTES = 100_000_000
_OWN_MACHINE = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0|\[::1)\b")
_TRACKING = re.compile(r"[?&]utm_\w+=[^&]*")
_FETCHES = re.compile(
    r"^.*(?:curl|wget|clone|get\(|urlopen|urlretrieve|read_\w+\(|url\w*\s*=).*", re.M | re.I
)


def key_of(address: str) -> str:
    """The same for two spellings of one page's address, or of a file's name."""
    if "://" not in address:
        return unquote(address.partition("#")[0]).removeprefix("./")
    host, _, rest = address.partition("://")[2].partition("#")[0].partition("/")
    rest = _TRACKING.sub("", unquote(rest).replace("&amp;", "&"))
    return f"{host.lower().removeprefix('www.')}/{rest}".rstrip("/").removesuffix(".git")


def unread_addresses(
    evidence: Evidence, reading: Reading, passages: Iterable[Passage], old: Iterable[Passage]
) -> list[str]:
    """`old` is what the changed files held before."""
    links: dict[str, str] = {}
    cited: set[str] = set()
    for passage in passages:
        for link in (link for link in passage.links if re.match(r"(?i)https?://", link.address)):
            links.setdefault(key := key_of(link.address), link.address)
            cited |= {key} if _is_citation(passage, link) else set()
    settings = evidence.run.settings
    if not settings.allow_hosts:  # Then these can only say where to find a server.
        links = {key: address for key, address in links.items() if not _OWN_MACHINE.match(key)}
    _drop(links, _opened(evidence))
    clones = [
        key_of(s)
        for c in evidence.calls
        if c.result.name == "clone_repository"
        for s in c.result.sources
    ]
    links = {k: a for k, a in links.items() if not any(k.startswith(f"{c}/") for c in clones)}
    failed = {key: links.pop(key) for key in _failed(evidence) if key in links and key in cited}
    _drop(links, (link.address for passage in old for link in passage.links))
    _drop(links, addresses_in("\n".join(reading.given)))
    if links:
        # What was only seen may be passed on, but not cited.
        cited &= {key_of(address) for address in addresses_in(reading.typed.text)}
        met = _met(evidence, reading)
        _drop(links, (a for a, is_web in met if not (is_web and key_of(a) in cited)))
    _drop(links, _in_inputs(evidence))
    return [*failed.values(), *links.values()]


def _drop(links: dict[str, str], known: Iterable[str]) -> None:
    for key in map(key_of, known if links else ()):
        links.pop(key, None)
        links.pop(key.partition("/")[0], None)  # A page stands for its site.
        if not links:
            return


def _is_citation(passage: Passage, link: Link) -> bool:
    """A link may also just point the way, as in a list of downloads."""
    header = passage.header.text if passage.header else ""
    before = passage.text[max(link.offset - 40, 0) : link.offset]
    if passage.kind == "entry" or SOURCES.search(f"{passage.heading} {header} {before}"):
        return True
    if passage.prose[link.offset : link.offset + 1] == HIDDEN and not link.is_bare:
        return True
    if passage.kind == "cell":
        return bool(re.search(r"\d", passage.prose)) and not link.is_bare
    if link.is_bare:
        return before.rstrip().endswith(("(", "[", "（", "<"))
    return link.offset > 0 or (passage.kind != "item" and passage.text.rstrip()[-1:] in ".。")


def _opened(evidence: Evidence) -> Iterator[str]:
    settings = evidence.run.settings
    yield from evidence.run.state.sources
    is_open = settings.allow_network or settings.no_sandbox or settings.allow_domains
    for call in (call for call in evidence.calls if call.result.status == "ok"):
        command = evidence.run.registry.find(call.result.name)
        is_foreign = command is not None and not command.is_built_in
        if is_foreign or (is_open and call.started.executes and not call.result.changes):
            yield from addresses_in(call.text)
        elif is_open and call.started.executes:
            yield from addresses_in(" ".join(_FETCHES.findall(call.text)))


def _failed(evidence: Evidence) -> Iterator[str]:
    for call in evidence.calls:
        if call.result.status == "error" and (address := call.started.args.get("url")):
            yield key_of(str(address))


def _met(evidence: Evidence, reading: Reading) -> Iterator[tuple[str, bool]]:
    """Those in a result before the model had written them itself, and whether it was a page's."""
    calls: dict[int, Sequence[str]] = {}
    for call in evidence.calls:
        if call.result.name != "task_complete":
            calls[call.result.call] = (*call.result.links, *addresses_in(reading.whole(call)))
    written: set[str] = set()
    on_pages: set[str] = set()
    for event in evidence.events:
        if isinstance(event, ev.Replied):
            text = json.dumps(event.model_dump(), ensure_ascii=False)
            written.update(map(key_of, addresses_in(text)))
        elif isinstance(event, ev.Told) and event.frame == ev.ROOT and event.kind == "task":
            yield from ((address, False) for address in addresses_in(event.text))
        elif isinstance(event, ev.CallFinished):
            met = [
                address for address in calls.get(event.call, ()) if key_of(address) not in written
            ]
            if event.sources or event.name == "google":
                on_pages.update(met)
            yield from ((address, address in on_pages) for address in met)


def _in_inputs(evidence: Evidence) -> Iterator[str]:
    """Code may have copied an address from one of the user's files, and never printed it."""
    from autoagent.documents import document_text, is_document

    def addresses(data: bytes, path: str) -> list[str]:
        with suppress(CommandError):
            text = document_text(data, path) if is_document(data, path) else decode(data).text
            return addresses_in(text)
        return []

    for path, change in evidence.changes.items():
        yield from addresses(evidence.content(change.before) or b"", path)
    room = MAX_INPUT_BYTES
    for path in evidence.workspace.listing(2_000):
        if path not in evidence.run.state.changes and room > 0:
            with suppress(CommandError):
                room -= len(data := evidence.workspace.read_bytes(path, MAX_FILE_BYTES))
                yield from addresses(data, path)
