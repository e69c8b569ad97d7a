"""The editor's unsaved work. We work on the disk, where the sandbox, code and undo see it."""

import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from encodings.aliases import aliases
from hashlib import sha256
from pathlib import Path

from autoagent.core.commands import Effect, Output
from autoagent.core.decoding import decode, escape_name, unescape_name
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.events import CallStatus
from autoagent.core.prompts import render
from autoagent.core.text import listed
from autoagent.engine.hooks import Attempted, Hook, Scene
from autoagent.snapshots.ranks import is_clutter
from autoagent.workspace.disk import BULKY_FOLDERS, open_regular

MAX_BYTES = 2_000_000
_RELOAD_SECONDS = 0.5
# Decoders differ in what they make of a byte that its encoding does not define.
_UNDEFINED = re.compile("[\x80-\x9f\ufffd]")


class UnsavedBuffers(Hook):
    """Commands and guarded code leave a file with unsaved changes alone. Reading it says so."""

    def __init__(self, root: Path, buffer_of: Callable[[Path], str | None]) -> None:
        self._root, self._buffer_of = root.resolve(), buffer_of
        self._saved: set[tuple[Path, bytes]] = set()
        """Texts that were on the disk. A buffer that holds one has only not been reloaded."""

    def before_call(self, scene: Scene, call: Attempted) -> None:
        if not scene.workplace.copy:
            scene.workplace.workspace.watchers.refuse_unsaved = self._refuse_own
        # Also now, so that the user is not asked to approve it.
        if call.command.effect is Effect.WRITE and (path := _path_of(scene, call)):
            self._refuse(path)

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        is_read = call.command.name == "read_file" and status == "ok" and not call.from_code
        if is_read and (path := _path_of(scene, call)) and self._is_unsaved(path):
            output = replace(output, text=f"{render('editor.unsaved_read')}\n{output.text}")
        return status, output

    def require_saved(self, names: Iterable[str]) -> None:
        """Before the user's own command changes these files."""
        own = sorted({name for name in names if not (is_clutter(name) or name.startswith("../"))})
        if unsaved := [name for name in own if self._is_unsaved(self._root / unescape_name(name))]:
            raise UsageError(
                f"Nothing was done: {listed(unsaved, 5)} has unsaved changes in your editor. Save "
                "or discard them, and send the command again."
            )

    def _refuse_own(self, path: Path) -> None:
        """Git and installers change thousands of files, and each question takes its time."""
        if not path.is_relative_to(self._root) or is_clutter(str(path.relative_to(self._root))):
            return
        self._refuse(path)
        with suppress(OSError):
            for name in () if path.is_symlink() else os.listdir(path):
                if name not in BULKY_FOLDERS:
                    self._refuse_own(path / name)

    def _refuse(self, path: Path) -> None:
        if self._is_unsaved(path):
            name = escape_name(str(path.relative_to(self._root)))
            raise CommandError(render("editor.unsaved_write", file=name))

    def _is_unsaved(self, path: Path) -> bool:
        with suppress(OSError, ValueError), open_regular(self._root, path) as file:
            saved = decode(data) if len(data := file.read(MAX_BYTES + 1)) <= MAX_BYTES else None
            if not saved or saved.binary:
                return False
            self._saved.add((path, _digest(saved.text)))
            if not self._differs(path):
                return False
            if saved.is_guess:  # The editor may have guessed another encoding.
                self._saved.update((path, _digest(text)) for text in _readings(data))
            time.sleep(max(min(path.stat().st_mtime - time.time(), 0) + _RELOAD_SECONDS, 0))
            return self._differs(path)
        return False

    def _differs(self, path: Path) -> bool:
        text = self._buffer_of(path)
        return text is not None and (path, _digest(text)) not in self._saved


def _readings(data: bytes) -> Iterator[str]:
    for encoding in {*aliases.values(), "koi8_u", "cp874"}:
        with suppress(LookupError, ValueError):
            yield data.decode(encoding, "replace")


def _path_of(scene: Scene, call: Attempted) -> Path | None:
    if not scene.workplace.copy and isinstance(file := call.args.get("file"), str):
        with suppress(CommandError, OSError):  # The command will say what is wrong.
            return scene.workplace.workspace.resolve(file)
    return None


def _digest(text: str) -> bytes:
    """Editors keep a byte order mark and line ends apart from the text."""
    lines = _UNDEFINED.sub("", text).removeprefix("\ufeff").rstrip("\r\n").splitlines()
    return sha256("\n".join(lines).encode(errors="replace")).digest()
