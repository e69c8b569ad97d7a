"""What the user says to a run that is at work: files in the run's own private folder.

Anyone who may write there is the run's owner, so no port is needed. A message's file is deleted
only once the journal holds the message.
"""

import os
import time
from contextlib import suppress
from pathlib import Path

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.state_files import write_whole
from autoagent.core.text import encodable
from autoagent.journal.runs import is_running

MAX_CHARACTERS = 10_000
_SUFFIX = ".v1.txt"


class Inbox:
    def __init__(self, run_folder: Path) -> None:
        self._run, self._folder = run_folder, run_folder / "inbox"
        self.stop_mark = self._folder / "stop"

    def send(self, text: str, environment: Environment) -> str:
        """Returns the message's id."""
        if not text.strip():
            raise UsageError("The message is empty.")
        if len(text) > MAX_CHARACTERS:
            raise UsageError(
                f"A message has at most {MAX_CHARACTERS:,} characters. "
                "Save the text in a file in the workspace, and name that."
            )
        name = f"{time.time_ns()}-{os.urandom(3).hex()}"
        text = environment.secrets.mask_variables(encodable(text.strip()))
        self._write(self._folder / f"{name}{_SUFFIX}", text)
        return name

    def ask_to_stop(self) -> None:
        self._write(self.stop_mark, "")

    def waiting(self) -> dict[str, str]:
        """By id, oldest first."""
        found = {}
        with suppress(FileNotFoundError):
            for name in sorted(os.listdir(self._folder)):
                if name.endswith(_SUFFIX):
                    with suppress(FileNotFoundError):
                        text = (self._folder / name).read_text(encoding="utf-8")
                        found[name.removesuffix(_SUFFIX)] = text
        return found

    def remove(self, message: str) -> None:
        (self._folder / f"{message}{_SUFFIX}").unlink(missing_ok=True)

    def _write(self, path: Path, text: str) -> None:
        if not is_running(self._run):
            raise AutoagentError(
                f"Run {self._run.name} is not at work, so nothing was sent. To go on with it: "
                f'autoagent resume {self._run.name} --message "..."'
            )
        try:
            self._folder.mkdir(mode=0o700, exist_ok=True)
            write_whole(path, text.encode())
        except OSError as error:
            raise AutoagentError(
                f"Cannot write to run {self._run.name}: {error.strerror}."
            ) from error
