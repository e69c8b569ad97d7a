"""Running cells for frames, and serving what their code asks of the agent."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from itertools import zip_longest

from autoagent.core.call import Call, Subtask
from autoagent.core.commands import Command, Output
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.services import Service
from autoagent.core.text import clip_middle, count_of
from autoagent.sandbox import limits
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.kernel import (
    CallCommand,
    Done,
    Finish,
    Kernel,
    MapSubtasks,
    Request,
    RunSubtask,
    encode,
)
from autoagent.sandbox.process import StoppedError, Timer

_VARIABLES_LOST = "Python has restarted: variables and imports are gone, files remain."
_ORPHANED_ANSWER_CHARACTERS = 4_000


class Kernels(Service):
    """One kernel for each scope of frames, started when first needed."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox = sandbox
        self._lock = threading.Lock()
        self._kernels: dict[int, Kernel] = {}
        self._lost_unseen: set[int] = set()

    def run(self, call: Call, code: str, seconds: float) -> Output:
        """Run a cell. Raises `CommandError` with its output and traceback if it fails."""
        kernel, notice = self._kernel_for(call)
        if kernel.cells >= limits.NESTED_CELLS:
            raise CommandError(f"Cells may be nested {limits.NESTED_CELLS} deep at most.")
        cell = _Cell(kernel, call, seconds)
        kernel.cells += 1
        try:
            done = cell.run(code)
        except StoppedError as stop:
            self._discard(call.kernel_scope, kernel)
            ending = f"The code {stop}. {_VARIABLES_LOST}"
            raise CommandError(_lines(cell.printed(), ending, cell.orphaned())) from None
        except BaseException:
            self._lost_unseen.add(call.kernel_scope)
            self._discard(call.kernel_scope, kernel)
            raise
        finally:
            kernel.cells -= 1
        if done.error is not None:
            raise CommandError(_lines(notice, cell.printed(), done.error))
        output = _lines(cell.printed(), done.value)
        names = f" It set {', '.join(done.names)}." if done.names else ""
        silence = f"The code ran and printed nothing.{names} Use print() to see a value."
        return Output(_lines(notice, output or silence), value=output, silent=not output)

    def close(self) -> None:
        for scope, kernel in list(self._kernels.items()):
            self._discard(scope, kernel)

    def _kernel_for(self, call: Call) -> tuple[Kernel, str | None]:
        """Only one thread works in a scope at a time, so a slow start holds up no other."""
        scope = call.kernel_scope
        kernel = self._kernels.get(scope)
        if kernel and kernel.is_alive:
            return kernel, None
        self._end(scope)
        notice = f"[{_VARIABLES_LOST}]" if scope in self._lost_unseen else None
        self._lost_unseen.discard(scope)
        kernel = Kernel(self._sandbox, read_only=call.read_only)
        with self._lock:
            self._kernels[scope] = kernel
        call.at_frame_end(partial(self._end, scope))
        return kernel, notice

    def _end(self, scope: int) -> None:
        if kernel := self._kernels.get(scope):
            self._lost_unseen.add(scope)
            self._discard(scope, kernel)

    def _discard(self, scope: int, kernel: Kernel) -> None:
        with self._lock:
            if self._kernels.get(scope) is kernel:
                del self._kernels[scope]
        kernel.close()


class _Cell:
    def __init__(self, kernel: Kernel, call: Call, seconds: float) -> None:
        self._kernel, self._call, self._seconds = kernel, call, seconds
        self._transcript = kernel.transcript()
        self._commands = tuple(call.commands())
        self._undelivered: Sequence[Outcome] = ()
        self._mapped: Counter[tuple[str, str | None, str | None]] = Counter()
        """How often each subtask has been in a map that succeeded."""
        # The children of `agent.map` bring their answers from several threads.
        self._asking = threading.Lock()

    def printed(self) -> str:
        return self._transcript.text().rstrip()

    def orphaned(self) -> str:
        """The answers that arrived when the cell was no longer there to take them."""
        answers = [o.reason for o in self._undelivered if o.status == "completed"]
        limit = _ORPHANED_ANSWER_CHARACTERS
        return _lines(*(f"A subtask answered: {clip_middle(text, limit)}" for text in answers))

    def run(self, code: str) -> Done:
        timer = Timer(self._seconds, self._call.checkpoint)
        message = encode(op="cell", code=code, commands=self._new_functions())
        for _ in range(limits.CALLS_PER_CELL + 1):
            request = self._kernel.exchange(message, timer, self._transcript)
            self._undelivered = ()
            if isinstance(request, Done):
                return request
            message = _reply(partial(self._serve, request))
        raise StoppedError(f"was stopped after {limits.CALLS_PER_CELL:,} calls to commands")

    def _new_functions(self) -> dict[str, str] | None:
        if self._kernel.offered == self._commands:
            return None
        self._kernel.offered = self._commands
        return {name: c.manual for c in self._commands for name in (c.name, *c.aliases)}

    def _serve(self, request: Request) -> object:
        match request:
            case CallCommand():
                return self._call.dispatch(request.name, _arguments(request, self._commands))
            case RunSubtask():
                return self._run_subtask(request)
            case MapSubtasks():
                return self._map_subtasks(request)
            case Finish():
                self._finish(request)
                return None

    def _run_subtask(self, request: RunSubtask) -> object:
        text, schema = request.task, request.answer_schema
        if request.object_type:
            text = render("code.object_task", task=text, type=request.object_type)
        task = self._subtask(text, schema, checked=bool(schema or request.object_type))
        self._kernel.subtasks += 1
        try:
            outcome = self._call.run_child(task)
        finally:
            self._kernel.subtasks -= 1
        self._undelivered = [outcome]
        return outcome.model_dump()

    def _map_subtasks(self, request: MapSubtasks) -> object:
        if len(request.tasks) > limits.TASKS_PER_MAP:
            raise CommandError(
                f"agent.map takes at most {limits.TASKS_PER_MAP} tasks, not {len(request.tasks):,}."
                " Call it for one part after another."
            )
        schema, asked, tasks = request.answer_schema, self._mapped.copy(), []
        for text, file in zip_longest(request.tasks, (request.files or [])[: len(request.tasks)]):
            task = self._subtask(text, schema, checked=bool(schema))
            tasks.append(replace(task, file=file, repeat=asked[text, schema, file]))
            asked[text, schema, file] += 1
        self._undelivered = self._call.map_children(tasks) if tasks else []
        # After a failure, the same map is a retry. After a success, it asks for new answers.
        if all(outcome.status == "completed" for outcome in self._undelivered):
            self._mapped = asked
        return [outcome.model_dump() for outcome in self._undelivered]

    def _subtask(self, text: str, schema: str | None, *, checked: bool) -> Subtask:
        if not text.strip():
            raise CommandError("A task cannot be empty. Say what the subtask must do.")
        return Subtask(text, schema, self._accept if checked else None)

    def _accept(self, answer: str) -> None:
        """The type exists only in the kernel, so the kernel judges the answer."""
        timer = Timer(self._seconds, self._call.checkpoint)
        message = encode(op="accept", answer=answer)
        with self._asking:
            try:
                while not isinstance(
                    verdict := self._kernel.exchange(message, timer, self._transcript), Done
                ):
                    message = _refusal("Commands cannot be called while an answer is checked.")
            except StoppedError:
                # The child is not at fault. This cell fails, and shows the answer.
                self._kernel.close()
                return
        if verdict.error is not None:
            raise CommandError(verdict.error)

    def _finish(self, request: Finish) -> None:
        if self._call.is_root:
            raise CommandError("agent.finish ends a subtask, and this is none. Use task_complete.")
        if request.handed_over and self._kernel.subtasks:
            self._call.end(Outcome(status="completed", reason=request.answer))
        else:
            self._call.complete(request.answer)


def _arguments(request: CallCommand, commands: Sequence[Command]) -> dict[str, object]:
    command = next((c for c in commands if request.name in (c.name, *c.aliases)), None)
    if command is None or not request.args:
        return request.kwargs
    named = dict(zip(command.parameters, request.args, strict=False))
    if len(named) < len(request.args):
        given = count_of(len(request.args), "argument")
        raise CommandError(f"Too many arguments: {given}. Use {command.signature}.")
    if twice := sorted(named.keys() & request.kwargs.keys()):
        raise CommandError(f'The argument "{twice[0]}" is given twice. Use {command.signature}.')
    return named | request.kwargs


def _reply(serve: Callable[[], object]) -> bytes:
    try:
        message = encode(op="reply", value=serve(), error=None)
    except CommandError as error:
        return _refusal(str(error))
    if len(message) > limits.MESSAGE_BYTES:
        return _refusal(
            f"The result takes {len(message):,} bytes, over the limit of "
            f"{limits.MESSAGE_BYTES:,}. Read large files with open()."
        )
    return message


def _refusal(reason: str) -> bytes:
    return encode(op="reply", value=None, error=reason)


def _lines(*parts: str | None) -> str:
    return "\n".join(filter(None, parts))
