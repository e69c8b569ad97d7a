"""What a task asks for and how far it has come, judged from its words, its calls and the disk."""

import re
from functools import cached_property
from pathlib import PurePosixPath

from autoagent.core.decoding import decode
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.profile import PastCall, Situation
from autoagent.profiles import wording
from autoagent.profiles.briefing import Briefing

_FILES_CONSIDERED = 200
_FOLLOWED_AT_MOST = 3
_TEST = re.compile(r"(test_.*|.*_test|tests?|check.*)\.py")
_HEADING = re.compile(r"(def|class) .*:")
_EDITABLE_BYTES = 20_000
_REWRITABLE_BYTES = 2_000
_UNCALLED = re.compile(r"^def (\w+)\(\):", re.M)
_EXCEPTION = re.compile(r"^(\w+Error)\b", re.M)
_RUNS = ("execute_python_code", "execute_python_file", "execute_shell")


def is_test(name: str) -> bool:
    return bool(_TEST.fullmatch(PurePosixPath(name).name))


class Checklist:
    def __init__(self, situation: Situation, briefing: Briefing) -> None:
        self.task = situation.task
        self.history = list(situation.history)
        self._checked = bool(briefing.settings.check)
        self.is_alone = briefing.settings.team is None and not situation.read_only
        self._workspace = briefing.workspace
        self._environment = briefing.services.get(Environment)
        self.files = self._workspace.listing(_FILES_CONSIDERED)

    def asks(self, cue: str) -> bool:
        return wording.has(cue, self._prose)

    @cached_property
    def _prose(self) -> str:
        """The orders without their files' names: "sum.txt" asks for no sum."""
        return re.sub(r"\b[A-Za-z0-9_-]{1,100}(\.[a-z]{2,5})\b", r"x\1", self.orders)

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
        return [n for n in self._named(text) if not self._existed(n) and wording.asks_for(n, text)]

    @cached_property
    def _delegated(self) -> list[str]:
        """What has been read, if the user names no result and leaves the job to a file."""
        own_words = self._new_files(self.task) or wording.has("fix", self.task)
        if own_words or not wording.has("delegates", self.task):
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

    def filled_by(self, calls: list[PastCall]) -> bool:
        """Whether those calls put something into every file that the task asks for."""
        filled = {c.path for call in calls for c in call.result.changes if c.after and c.after.size}
        return bool(self.outputs) and filled.issuperset(self.outputs)

    @cached_property
    def _named_inputs(self) -> list[str]:
        return [
            name
            for name in self._named(self.task)
            if name not in self.outputs
            and (self._existed(name) or not wording.forbids(name, self.task))
        ]

    @cached_property
    def _found_tests(self) -> list[str]:
        """If the task wants tests to pass and names no file, their imports lead to the code."""
        if self._named_inputs or self.outputs or not wording.has("passing", self.task):
            return []
        return [name for name in self.files if is_test(name)][:_FOLLOWED_AT_MOST]

    @cached_property
    def inputs(self) -> list[str]:
        """The files to read: those that the task names, then those that they point to."""
        named = [*self._named_inputs, *self._found_tests]
        for text in self._delegated or [c.result.text for c in self.calls("read_file")]:
            further = [name for name in self._named(text) if self._existed(name)]
            modules = re.findall(r"^(?:from|import) (\w+)", text, re.M)
            further += [f"{module}.py" for module in modules if self._existed(f"{module}.py")]
            named += further if len(further) <= _FOLLOWED_AT_MOST else []
        return list(dict.fromkeys(named))

    @cached_property
    def unread(self) -> list[str]:
        tried = {str(value) for call in self.calls("read_file") for value in call.args.values()}
        return [name for name in self.inputs if name not in tried and name not in self.changed]

    @cached_property
    def unvisited(self) -> list[str]:
        """The pages that the task names, then links on them whose words the task uses."""
        wanted = wording.urls_in(f"{self.task} {self.orders}")
        pages = self.calls("browse_website")
        if len(pages) <= len(wanted):
            wanted += wording.links_about(self.orders, " ".join(p.result.text for p in pages))[:1]
        visited = {str(call.args.get("url")) for call in self.history}
        return [url for url in wanted if url not in visited]

    @cached_property
    def editable(self) -> list[str]:
        """A small model will rewrite a test to make it pass, so tests stay out of its reach."""
        names = [name for name in self.inputs if self._existed(name)]
        names = [name for name in names if not wording.forbids(name, self.orders)]
        return [name for name in names if self.asks("tests") or not is_test(name)]

    @cached_property
    def wants_change(self) -> bool:
        """The job is to alter files that are there, not to make or to answer something."""
        if self.outputs or not self.editable or wording.only_inquires(self.orders):
            return False
        mending = self.asks("change") or self.asks("passing")
        return mending or (self.asks("program") and self.asks("save"))

    def is_short(self, name: str) -> bool:
        """Whether one reply can hold the whole file. A rewrite of a longer one would lose text."""
        try:
            return self._workspace.resolve(name).stat().st_size <= _REWRITABLE_BYTES
        except (CommandError, OSError):
            return True

    @cached_property
    def _since_last_write(self) -> list[PastCall]:
        writes = [
            i for i, c in enumerate(self.history) if c.result.changes and c.result.name not in _RUNS
        ]
        return self.history[writes[-1] + 1 :] if writes else self.history

    def text_of(self, name: str) -> str:
        try:
            data = self._workspace.read_bytes(name, _EDITABLE_BYTES)
        except CommandError:
            return ""
        return self._environment.redact(decode(data).text)

    def calls_to_add(self, script: str) -> list[str]:
        """The lines that would call one of a silent script's functions."""
        text = self.text_of(script)
        shape = "{}()\n" if "print(" in text else "print({}())\n"
        return [
            shape.format(name) for name in _UNCALLED.findall(text) if text.count(f"{name}(") == 1
        ]

    def lines_to_edit(self, name: str) -> list[str]:
        """The lines that an edit can name, less headings and those that were tried in vain."""
        text = self.text_of(name)
        tried = {call.args.get("old") for call in self.calls("edit_file")}
        lines = [
            line
            for line in map(str.strip, text.splitlines())
            if line and text.count(line) == 1 and line not in tried
            if not _HEADING.fullmatch(line) or "rename" in self.orders.lower()
        ]
        traceback = self._verdict.result.text.splitlines() if self._verdict else []
        return [line for line in lines if line in map(str.strip, traceback)] or lines

    @property
    def unreproduced(self) -> str | None:
        """A script that is said to crash, before it has been run: its traceback names the line."""
        scripts = [name for name in self.editable if name.endswith(".py")]
        if not scripts or self.changed or self.calls(*_RUNS) or not self.asks("crashes"):
            return None
        return next(filter(is_test, self.inputs), scripts[0])

    @property
    def unreadable(self) -> bool:
        """Every file or page that it tried to read has failed, so an answer would be made up."""
        looks = self.calls("read_file", "browse_website")
        return bool(looks) and all(call.result.status == "error" for call in looks)

    @cached_property
    def untested(self) -> str | None:
        """The script to run, if Python has been written since the last run."""
        written = [name for name in self.changed if name.endswith(".py") and name in self.files]
        if not written or any(call.result.name in _RUNS for call in self._since_last_write):
            return None
        # Run as a script, a test in a folder cannot import the code above it.
        in_folders = [name for name in self._found_tests if "/" in name]
        tests = [name for name in self.inputs if is_test(name) and name not in in_folders]
        runnable = [n for n in written if not wording.has("needs_input", self.text_of(n))]
        return next(iter(tests + runnable[-1:]), None)

    @cached_property
    def _verdict(self) -> PastCall | None:
        judged = ["execute_python_file"] + ["task_complete"] * self._checked
        return next((c for c in reversed(self._since_last_write) if c.result.name in judged), None)

    @property
    def failing(self) -> bool:
        """The latest script run or `--check` failed, and nothing was written since."""
        return self._verdict is not None and self._verdict.result.status == "error"

    @property
    def exception(self) -> str | None:
        """The name of the exception behind that failure."""
        found = _EXCEPTION.findall(self._verdict.result.text) if self._verdict else []
        return found[-1] if found and self.failing else None

    @property
    def silent_script(self) -> str | None:
        """A new script that was asked to print, and printed nothing."""
        if self._verdict and self._verdict.result.silent:
            script = str(self._verdict.args.get("file"))
            if script in self.outputs and self.asks("prints") and "function" not in self.orders:
                return script
        return None
