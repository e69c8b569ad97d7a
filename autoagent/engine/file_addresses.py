"""Looking for an address in the user's files, and in those saved from the web.

The files are searched themselves. What code printed of them could be anything.
"""

import hashlib
import os
import re
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

from autoagent.core.address_keys import key_of, keys_in
from autoagent.core.decoding import decode
from autoagent.core.errors import AutoagentError, CommandError
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.engine.recorder import Recorder
from autoagent.engine.user_files import Authors, Origin, UserFiles, walk
from autoagent.snapshots.scan import time_digest
from autoagent.snapshots.store import Snapshots
from autoagent.workspace.disk import BULKY_FOLDERS, open_regular
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.paths import MAX_READ_BYTES, Workspace

MAX_SECONDS = 20
_MAX_KEPT_CHARACTERS = 50_000_000
_REACH = 4_100
_BATCH = 1_000
_HOST = re.compile(r"(?:https?://)?(?:[^/?#]*@)?(?:www\.)?([^/?#:]*)", re.I)
_WORD = re.compile(r"\S*")


class FileAddresses:
    def __init__(self, files: UserFiles, recorder: Recorder, services: Services) -> None:
        self._files, self._recorder, self._services = files, recorder, services
        self._found: set[str] = set()
        self._searched: set[int] = set()
        self._documents: dict[bytes, str] = {}
        """Their texts, which are slow to get."""

    def holds(self, address: str, checkpoint: Callable[[], None]) -> bool:
        key, parts = key_of(address), _HOST.match(address.strip())
        if key in self._found or not (parts and parts[1]):
            return key in self._found
        deadline = time.monotonic() + MAX_SECONDS
        for name, data, origin in self._contents():
            text = self._text(name, data) if origin.gives_addresses else ""
            for words in _around(parts[1], text):
                checkpoint()
                if hash(words) not in self._searched:
                    self._found |= keys_in(words)
                    self._searched.add(hash(words))
                if key in self._found or time.monotonic() > deadline:
                    return key in self._found
        return False

    def _contents(self) -> Iterator[tuple[str, bytes, Origin]]:
        """The files as they are, then the user's as they were before a run changed them."""
        from autoagent.documents.formats import member_of

        authors, root = self._files.authors(), self._files.root
        for path, inside in self._places():
            with suppress(OSError, CommandError, ValueError):
                with open_regular(Path("/"), path) as file:
                    if os.fstat(file.fileno()).st_size > MAX_READ_BYTES:
                        continue
                    data, info = file.read(MAX_READ_BYTES), os.fstat(file.fileno())
                digests = [hashlib.sha256(data).hexdigest(), time_digest(info)]
                origin = authors(path.parent).of(digests, self._files.changed_at(path, info))
                if not path.is_relative_to(root) and _was_written(authors(root), path, info):
                    origin = Origin.UNSURE
                if origin is Origin.UNSURE and self._files.stock.holds(digests[0]):
                    origin = Origin.USER
                data = member_of(data, path.name, inside) if inside else data
                yield inside or path.name, data, origin
        snapshots, runs = self._services.get(Snapshots), authors(root)
        for original in runs.originals():
            with suppress(AutoagentError, OSError):
                data = snapshots.content(original.state, MAX_READ_BYTES) or b""
                yield original.path, data, runs.of([original.state.digest], None)

    def _places(self) -> Iterator[tuple[Path, str]]:
        """Each file, with a path inside it if the run has read that. The likeliest come first."""
        settings, workspace = self._services.get(Settings), self._services.get(Workspace)
        for name in reversed(list(self._recorder.state.given.read)):
            with suppress(CommandError, OSError):
                path = workspace.resolve(name)
                if holder := next((p for p in (path, *path.parents) if p.is_file()), None):
                    yield holder, "/".join(path.relative_to(holder).parts)
        for guide in self._services.get(Instructions).guides:
            yield (workspace.original / guide.name).resolve(), ""
        outside = (*settings.skills, *settings.allow_read, *settings.allow_write)
        for top in (workspace.root, *(Path(folder).expanduser().resolve() for folder in outside)):
            yield from ((path, "") for path, _ in walk(top, BULKY_FOLDERS))

    def _text(self, name: str, data: bytes) -> str:
        from autoagent.documents import document_text, is_document

        if is_document(data, name):
            digest = hashlib.sha256(data).digest()
            if digest not in self._documents:
                if sum(map(len, self._documents.values())) > _MAX_KEPT_CHARACTERS:
                    self._documents.clear()
                try:
                    self._documents[digest] = document_text(data, name, whole=True)
                except CommandError:  # An old Word file keeps its links as plain or wide text.
                    self._documents[digest] = data.replace(b"\0", b"").decode(errors="replace")
            return self._documents[digest]
        if data.startswith((b"\xff\xfe", b"\xfe\xff")):
            return decode(data).text
        return data.decode(errors="replace")


def _was_written(authors: Authors, path: Path, info: os.stat_result) -> bool:
    """No snapshot covers a folder of `--allow-write`, so only the time can tell."""
    return any(map(path.is_relative_to, authors.writable_at(info.st_ctime)))


def _around(host: str, text: str) -> Iterator[str]:
    """The words that name the host, in batches. A large table is not taken apart whole."""
    words: list[str] = []
    end = 0
    for found in re.finditer(re.escape(host), text, re.I):
        if found.start() >= end:
            before = re.split(r"\s", text[max(found.start() - 200, 0) : found.start()])[-1]
            after = _WORD.match(text, found.start(), found.start() + _REACH)
            assert after
            words.append(before + after[0])
            end = after.end() if len(after[0]) < _REACH else found.end()
        if len(words) == _BATCH:
            yield "\n".join(words)
            words.clear()
    yield "\n".join(words)
