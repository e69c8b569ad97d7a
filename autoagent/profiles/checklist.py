"""What a task asks for and how far it has come, judged from its words, its calls and the disk."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.profile import PastCall, Situation
from autoagent.core.prompts import prompt_data
from autoagent.sandbox.workspace import Workspace

_FILES_CONSIDERED = 200
_FOLLOWED_AT_MOST = 3
_URL = re.compile(r"https?://[^\s<>\"'`)\]，。]+")
_TEST = re.compile(r"(test_.*|.*_test|tests?|check.*)\.py")
_RUNS = ("execute_python_code", "execute_python_file", "execute_shell")


def is_test(name: str) -> bool:
    return bool(_TEST.fullmatch(PurePosixPath(name).name))


def urls_in(text: str) -> list[str]:
    return list(dict.fromkeys(url.rstrip(".,;:!?") for url in _URL.findall(text)))


class Checklist:
    def __init__(self, situation: Situation, workspace: Workspace) -> None:
        self.task = situation.task
        self.history = list(situation.history)
        self._workspace = workspace
        self.files = workspace.listing(_FILES_CONSIDERED)

    def asks(self, cue: str) -> bool:
        return bool(re.search(prompt_data("small")["cues"][cue], self.orders, re.I))

    def calls(self, *names: str) -> list[PastCall]:
        return [call for call in self.history if call.result.name in names]

    @cached_property
    def changed(self) -> list[str]:
        """The files that this task has changed, in order."""
        changes = (change for call in self.history for change in call.result.changes)
        states = ((c.path, c.after or c.before) for c in changes)
        return [path for path, state in states if state and state.kind == "file"]

    @cached_property
    def _made(self) -> set[str]:
        return {c.path for call in self.history for c in call.result.changes if not c.before}

    def _existed(self, name: str) -> bool:
        if name in self.changed:
            return name not in self._made
        try:
            return self._workspace.resolve(name).is_file()
        except (CommandError, OSError):
            return False

    def _named(self, text: str) -> list[str]:
        """The files that a text names, by their paths if they are in a folder."""
        known = [*self.files, *self.changed]
        spelled_out = [
            f for f in known if re.search(rf"(?<![\w./-]){re.escape(f)}(?![\w/-]|\.\w)", text)
        ]
        found = []
        for name in file_names(text):
            within = [f for f in known if f.endswith((f"/{name}", f" {name}"))]
            found.append(name if name in known or len(within) != 1 else within[0])
        return list(dict.fromkeys([*found, *spelled_out]))

    def _new_files(self, text: str) -> list[str]:
        source = prompt_data("small")["cues"]["source"]
        return [
            name
            for name in self._named(text)
            if not self._existed(name) and not re.search(source, text[: text.find(name)], re.I)
        ]

    @cached_property
    def _delegated(self) -> list[str]:
        """What has been read, if the task names no result itself and so leaves that to a file."""
        own_words = re.search(prompt_data("small")["cues"]["change"], self.task, re.I)
        if self._new_files(self.task) or own_words:
            return []
        read = (c for c in self.calls("read_file") if c.result.status == "ok")
        return [call.result.text.strip() for call in read]

    @cached_property
    def orders(self) -> str:
        """The task; or the latest text that it leads to, if that names a file to make."""
        return next((t for t in reversed(self._delegated) if self._new_files(t)), self.task)

    @cached_property
    def outputs(self) -> list[str]:
        return self._new_files(self.orders)

    @cached_property
    def missing(self) -> list[str]:
        return [name for name in self.outputs if name not in self.changed]

    @cached_property
    def inputs(self) -> list[str]:
        """The files to read: those that the task names, then those that they point to."""
        named = [name for name in self._named(self.task) if name not in self.outputs]
        for text in self._delegated or [c.result.text for c in self.calls("read_file")]:
            further = [name for name in self._named(text) if self._existed(name)]
            modules = re.findall(r"^(?:from|import) (\w+)", text, re.M)
            further += [f"{module}.py" for module in modules if self._existed(f"{module}.py")]
            named += further if len(further) <= _FOLLOWED_AT_MOST else []
        return list(dict.fromkeys(named))

    @cached_property
    def unread(self) -> list[str]:
        tried = {str(call.args.get("file")) for call in self.calls("read_file")}
        return [name for name in self.inputs if name not in tried and name not in self.changed]

    @cached_property
    def unvisited(self) -> list[str]:
        visited = {str(call.args.get("url")) for call in self.history}
        return [url for url in urls_in(f"{self.task} {self.orders}") if url not in visited]

    @cached_property
    def editable(self) -> list[str]:
        """A small model will rewrite a test to make it pass, so tests stay out of its reach."""
        names = [name for name in self.inputs if self._existed(name)]
        return [name for name in names if self.asks("tests") or not is_test(name)]

    @cached_property
    def _since_last_write(self) -> list[PastCall]:
        writes = [
            i for i, c in enumerate(self.history) if c.result.changes and c.result.name not in _RUNS
        ]
        return self.history[writes[-1] + 1 :] if writes else self.history

    @cached_property
    def untested(self) -> str | None:
        """The script to run, if Python has been written since the last run."""
        written = [name for name in self.changed if name.endswith(".py") and name in self.files]
        if not written or any(call.result.name in _RUNS for call in self._since_last_write):
            return None
        return next((name for name in self.inputs if is_test(name)), written[-1])

    @cached_property
    def failing(self) -> bool:
        """The latest script run or attempt to finish failed, and nothing was written since."""
        judged = ("execute_python_file", "task_complete")
        verdicts = [call for call in self._since_last_write if call.result.name in judged]
        return bool(verdicts) and verdicts[-1].result.status == "error"
