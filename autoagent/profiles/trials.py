"""Small models run code that they mean to save, and save code that they never run."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any, NamedTuple

from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.profile import PastCall, Situation
from autoagent.core.prompts import render
from autoagent.core.records import Decision
from autoagent.documents.syntax import problem_with, statements
from autoagent.models.replies.moves import DONE, RUN, SAVE
from autoagent.profiles.moves import FILES_CONSIDERED, WRITES, failed_script, missing_files
from autoagent.profiles.previews import MAX_BYTES
from autoagent.profiles.python_files import (
    can_stand_for,
    completed,
    is_new_version,
    is_program,
    needs_a_user,
    only_defines,
    only_leaves_out,
    shares_a_definition,
)
from autoagent.workspace.paths import Workspace
from autoagent.workspace.textfiles import with_line_ends

_FILES_READ, _TESTS_CALLED, _MOST_TESTS = 20, 5, 2


class Test(NamedTuple):
    module: str
    script: str
    """It runs the user's own tests or examples. If there are none, the model writes one."""


class Trials:
    def __init__(self, workspace: Workspace, files: Sequence[str]) -> None:
        self._workspace, self._files = workspace, files
        self._scripts = [name for name in files if name.endswith(".py")][:_FILES_READ]

    def meant(self, decision: Decision, situation: Situation) -> Decision:
        """A script that is plainly a file's text is saved. Part of a file replaces only that."""
        file, code, args, history = None, "", decision.args, situation.history
        with suppress(RecursionError):
            if decision.name == SAVE:
                file, code = args.get("file"), args.get("text", "")
            elif decision.name == RUN:
                code, named = _script(args), file_names(decision.thoughts.text)
                file = self._mended(code, named) or self._created(code, named)
                if not file and (only_defines(code) or needs_a_user(code)):  # No use as a script.
                    missing = missing_files(situation, self._workspace, self._files)
                    file = self._created(code, missing)
            elif decision.name == DONE and (code := _only_run(history)):
                file = self._created(code, file_names(str(args.get("reason"))))
            if isinstance(file, str) and isinstance(code, str) and code and file.endswith(".py"):
                saved, may_remove = self._text(file), decision.name == SAVE
                if failed_script(history) or not (may_remove and only_leaves_out(code, saved)):
                    code = completed(code, saved)
                args = {"file": file, "text": code}
                return decision.model_copy(update={"name": SAVE, "args": args})
        return decision

    def unsaved(self, history: Sequence[PastCall]) -> str | None:
        """The file of which the last move ran a new version, in memory only."""
        with suppress(RecursionError):
            if code := _only_run(history):
                return next((f for f in self._scripts if is_new_version(code, self._text(f))), None)
        return None

    def test(self, history: Sequence[PastCall]) -> Test | None:
        """For the module that the last move saved."""
        saves = [call.result.changes for call in history if call.result.name in WRITES]
        if not saves or history[-1].result.name not in WRITES or len(saves) > _MOST_TESTS:
            return None
        for file in (c.path for c in saves[-1] if re.fullmatch(r"[A-Za-z_]\w*\.py", c.path)):
            module, text = file.removesuffix(".py"), self._text(file)
            if script := self._tests_of(module):
                return Test(module, script)
            # To import any other file would be to run it, which nobody has asked for.
            if only_defines(text):
                has_examples = bool(re.search(r"(?m)^\s+>>> ", text))
                return Test(module, has_examples * render("small.doctest", module=module))
        return None

    def _mended(self, code: str, named: Sequence[str]) -> str | None:
        if only_defines(code):
            older = [f for f in self._scripts if shares_a_definition(code, self._text(f))]
            planned = [f for f in self._scripts if f in named and not self._is_broken(f)]
            found = [f for f in older if f in named] or older or planned
        else:
            found = [f for f in self._scripts if f in named and is_new_version(code, self._text(f))]
        if len(found) != 1 or _names(code, found[0]):
            return None
        return found[0] if can_stand_for(code, self._text(found[0])) else None

    def _created(self, code: str, names: Sequence[str]) -> str | None:
        named = [name for name in names if name.endswith(".py")]
        if len(named) != 1 or _names(code, named[0]) or not is_program(code):
            return None
        may_exist = any(f"/{file}".endswith(f"/{named[0]}") for file in self._files)
        return None if may_exist or len(self._files) >= FILES_CONSIDERED else named[0]

    def _tests_of(self, module: str) -> str:
        """Plain test functions, or a script of them: the sandbox may have no test runner."""
        usual = (f"test_{module}.py", "test.py", "tests.py")
        for file in (f for name in usual for f in self._files if PurePosixPath(f).name == name):
            text = self._text(file)
            if "pytest" in text or not _names(text, f"{module}.py"):
                continue
            names = [
                node.name
                for node in statements(text)
                if isinstance(node, ast.FunctionDef) and node.name.startswith("test")
                if not (node.args.args or node.decorator_list)
            ]
            if names or not (only_defines(text) or needs_a_user(text) or "unittest" in text):
                return render("small.tests", file=file, names=names[:_TESTS_CALLED])
        return ""

    def _is_broken(self, file: str) -> bool:
        return bool(problem_with(file, self._text(file).encode()))

    def _text(self, file: str) -> str:
        try:
            text = decode(self._workspace.read_bytes(file, MAX_BYTES)).text
        except CommandError:
            return ""
        return self._workspace.secrets.mask(with_line_ends(text, "\n"))


def _script(args: Mapping[str, Any]) -> str:
    return f"{args.get('code', '')}".rstrip() + "\n"


def _only_run(history: Sequence[PastCall]) -> str:
    """The last move's script, if it ran and changed nothing."""
    if history and (last := history[-1].result).name == RUN and last.status == "ok":
        return "" if last.changes else _script(history[-1].args)
    return ""


def _names(code: str, file: str) -> bool:
    """Then it writes that file or uses it, and is not its text."""
    path = PurePosixPath(file)
    stem, name = re.escape(path.stem), re.escape(path.name)
    return bool(re.search(rf"""(?:import|from) (?:\w+\.)*{stem}\b|["'/]{name}["']""", code))
