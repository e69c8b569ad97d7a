"""Runs cells in one lasting namespace. A cell that waits for the agent runs its children's."""

import ast
import builtins
import importlib
import io
import linecache
import os
import re
import sys
import zlib
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, TextIO

from . import tracebacks
from .agent import Agent, Finished, SubtaskError, objection
from .channel import Channel, CommandError, Message

_ADDRESS = re.compile(r" at 0x[0-9a-f]+(?=[>,;:])")
_SHOWN_NAMES = 12
_LONGEST_VALUE = 1_000_000


class Kernel:
    def __init__(self, largest_message: int) -> None:
        self.channel = Channel(self._handle, largest_message)
        self._agent = Agent(self.channel)
        self._workspace = os.getcwd()
        self._noted_folder = self._workspace
        self._output = os.dup(1)
        self._streams = (sys.stdout, sys.stderr)
        self._functions: set[str] = set()
        self._module_stamps: dict[str, tuple[str, object]] = {}
        self._seen_modules: set[str] = set()
        # A real `__main__`, as pickle, dataclasses and pydantic look classes up there.
        sys.modules["__main__"] = ModuleType("__main__")
        self._variables = vars(sys.modules["__main__"])
        # As built-ins, these survive a variable of the same name, and scripts see them too.
        vars(builtins).update(
            agent=self._agent, CommandError=CommandError, SubtaskError=SubtaskError, input=_input
        )
        for error in (CommandError, SubtaskError):
            error.__module__ = "builtins"

    def _handle(self, message: Message) -> Message:
        if message["op"] == "accept":
            return {"error": objection(self._agent, message["answer"])}
        if message["commands"] is not None:
            self._offer(message["commands"])
        self._forget_edited_modules()
        self._reclaim_output()
        try:
            return self._run(message["code"])
        finally:
            self._flush_files()
            self._note_folder()
            self._note_new_modules()

    def _run(self, code: str) -> Message:
        # Named by content, so that the same code gives the same text every time.
        name = f"<cell {zlib.crc32(code.encode()):08x}>"
        linecache.cache[name] = (len(code), None, [f"{line}\n" for line in code.split("\n")], name)
        try:
            tree = ast.parse(code, name)
            last = tree.body[-1] if tree.body else None
            shown = ast.Expression(last.value) if isinstance(last, ast.Expr) else None
            if shown:
                tree.body.pop()
            body = compile(tree, name, "exec")
            expression = compile(shown, name, "eval") if shown else "None"
            exec(body, self._variables)
            value = eval(expression, self._variables)
            return {"value": None if value is None else _show(value), "names": _assigned(tree)}
        except Finished:
            return {"value": "The answer was handed back."}
        except SystemExit as stop:
            return {"error": f"The code called exit({stop.code!r})." if stop.code else None}
        except BaseException as error:
            return {"error": tracebacks.describe(error, name, self._workspace)}

    def _flush_files(self) -> None:
        """Written like a script, a cell counts on its end to write out a file left open."""
        for value in list(self._variables.values()):
            if type(value) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
                with suppress(OSError, ValueError):
                    value.flush()

    def _note_folder(self) -> None:
        """After `os.chdir`, `open` and the commands would take one name for two files."""
        try:
            folder = os.getcwd()
        except OSError:
            os.chdir(folder := self._workspace)
        if folder not in (self._workspace, self._noted_folder):
            note = (
                f'\n[Python now works in "{os.path.relpath(folder, self._workspace)}". Commands '
                "such as write_to_file and execute_shell still start from the workspace.]\n"
            )
            os.write(self._output, os.fsencode(note))
        self._noted_folder = folder

    def _reclaim_output(self) -> None:
        """A cell that redirected or closed its output must not silence the next."""
        if (sys.stdout, sys.stderr) != self._streams or any(map(_is_closed, self._streams)):
            sys.stdout, sys.stderr = self._streams = (_stream(self._output), _stream(self._output))
        for number in (1, 2):
            os.dup2(self._output, number)

    def _offer(self, commands: dict[str, str]) -> None:
        for name in self._functions:
            vars(builtins).pop(name, None)
        self._functions.clear()
        for command, description in commands.items():
            name = re.sub(r"\W", "_", command)
            if not hasattr(builtins, name):
                setattr(builtins, name, self._function(command, description))
                self._functions.add(name)

    def _function(self, name: str, description: str) -> Callable[..., Any]:
        def call(*args: object, **kwargs: object) -> Any:
            self._note_new_modules()
            try:
                return self.channel.request(op="call", name=name, args=args, kwargs=kwargs)
            finally:
                self._forget_edited_modules()

        call.__name__ = call.__qualname__ = name
        call.__doc__ = description
        return call

    def _note_new_modules(self) -> None:
        for name in set(sys.modules) - self._seen_modules:
            self._seen_modules.add(name)
            module = sys.modules.get(name)
            file = vars(module).get("__file__") if type(module) is ModuleType else None
            if isinstance(file, str) and file.startswith(f"{self._workspace}/"):  # noqa: SIM102
                if file.endswith(".py") and "site-packages" not in file:
                    self._module_stamps[name] = (file, _stamp(file))

    def _forget_edited_modules(self) -> None:
        """So that `import` after an edit or an install gives what is on disk now."""
        importlib.invalidate_caches()
        stamps = self._module_stamps.copy()  # Threads may call commands at the same time.
        if any(_stamp(file) != stamp for file, stamp in stamps.values()):
            for name in stamps:
                sys.modules.pop(name, None)
                self._seen_modules.discard(name)
            self._module_stamps.clear()


def _stream(descriptor: int) -> TextIO:
    raw = io.FileIO(descriptor, "w", closefd=False)
    return io.TextIOWrapper(raw, errors="replace", write_through=True)


def _is_closed(stream: TextIO) -> bool:
    return stream.buffer is None or stream.closed  # The buffer is gone after `detach()`.


def _stamp(file: str) -> object:
    try:
        status = os.stat(file)
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _show(value: object) -> str:
    text = value if isinstance(value, str) and value else _ADDRESS.sub("", repr(value))
    if len(text) > _LONGEST_VALUE:
        return f"{text[:_LONGEST_VALUE]}\n[… {len(text) - _LONGEST_VALUE:,} characters left out]"
    return text


def _assigned(tree: ast.Module) -> list[str]:
    names = []
    for statement in tree.body:
        if isinstance(statement, ast.FunctionDef | ast.ClassDef):
            names.append(statement.name)
        elif isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign):
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            nodes = (node for target in targets for node in ast.walk(target))
            names += [n.id for n in nodes if isinstance(n, ast.Name) and type(n.ctx) is ast.Store]
    return list(dict.fromkeys(names))[:_SHOWN_NAMES]


def _input(prompt: object = "") -> str:
    raise EOFError("input() cannot be used, as nobody can type here. Put the value in the code.")


def _fork_pools() -> None:
    """Only a fork has the functions that cells define. Code can still choose another method."""
    if sys.version_info >= (3, 14) or sys.platform == "darwin":
        import multiprocessing

        # Not `set_start_method`, which could then not be called again.
        default: Any = vars(multiprocessing.context).get("_default_context")
        default._default_context = multiprocessing.get_context("fork")


def main() -> None:
    kernel = Kernel(int(sys.argv.pop()))
    # The name is free again, for a module of the workspace.
    for name in [name for name in sys.modules if name.partition(".")[0] == __package__]:
        del sys.modules[name]
    _fork_pools()
    sys.path.insert(0, os.getcwd())
    kernel.channel.serve_forever()
