"""The editor's unsaved work. We work on the disk, where the sandbox, code and undo see it."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

from autoagent.core.commands import Effect, Output
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.events import CallStatus
from autoagent.core.prompts import render
from autoagent.engine.hooks import Attempted, Hook, Scene

MAX_BYTES = 2_000_000
_RELOAD_SECONDS = 0.5


class UnsavedBuffers(Hook):
    """A file command leaves a file with unsaved changes alone, and reading it says so."""

    def __init__(self, buffer_of: Callable[[Path], str | None]) -> None:
        self._buffer_of = buffer_of
        self._saved: set[tuple[Path, bytes]] = set()
        """Texts that were on the disk. A buffer that holds one has only not been reloaded."""

    def before_call(self, scene: Scene, call: Attempted) -> None:
        if call.command.effect is Effect.WRITE and self._is_unsaved(scene, call):
            raise CommandError(render("editor.unsaved_write", file=call.args["file"]))

    def after_call(
        self, scene: Scene, call: Attempted, status: CallStatus, output: Output
    ) -> tuple[CallStatus, Output]:
        is_read = call.command.name == "read_file" and status == "ok" and not call.from_code
        if is_read and self._is_unsaved(scene, call):
            output = replace(output, text=f"{render('editor.unsaved_read')}\n{output.text}")
        return status, output

    def _is_unsaved(self, scene: Scene, call: Attempted) -> bool:
        workspace, file = scene.workplace.workspace, call.args.get("file")
        if scene.workplace.copy or not isinstance(file, str):
            return False
        with suppress(CommandError, OSError):  # The command will say what is wrong.
            path, saved = workspace.resolve(file), decode(workspace.read_bytes(file, MAX_BYTES))
            # An editor may read any other encoding in another way than we do.
            if saved.binary or not saved.encoding.startswith("utf-8"):
                return False
            self._saved.add((path, _digest(saved.text)))
            if self._differs(path):
                time.sleep(max(min(path.stat().st_mtime - time.time(), 0) + _RELOAD_SECONDS, 0))
                return self._differs(path)
        return False

    def _differs(self, path: Path) -> bool:
        text = self._buffer_of(path)
        return text is not None and (path, _digest(text)) not in self._saved


def _digest(text: str) -> bytes:
    """Editors keep a byte order mark and line ends apart from the text."""
    lines = text.removeprefix("\ufeff").rstrip("\r\n").splitlines()
    return sha256("\n".join(lines).encode(errors="replace")).digest()
