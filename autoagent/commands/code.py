"""Running code in the sandbox."""

import os
import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec

from autoagent.commands.processes import report
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.decoding import to_system
from autoagent.core.errors import CommandError, SilentFailureError
from autoagent.core.many_files import are_many_documents
from autoagent.core.prompts import render
from autoagent.core.settings import Settings
from autoagent.sandbox import limits
from autoagent.sandbox.advice import advice
from autoagent.sandbox.background import Background, Processes
from autoagent.sandbox.cells import Kernels
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.fonts import without_font_warnings
from autoagent.sandbox.interpreter import project_environment
from autoagent.sandbox.only_reading import NeedsMoreError
from autoagent.sandbox.packages import Packages
from autoagent.sandbox.process import Result, Timer
from autoagent.workspace.paths import Workspace

_LONGEST_COMMAND_BYTES = 100_000
_FILES_LOOKED_AT = 300
_TOO_SLOW = "Raise timeout; or for a server or a long job, use execute_shell with background=true."
_FENCED = re.compile(r"```(?:py|python3?)?\n(.*)\n```", re.S)
_ENDS_IN_SHELL_STATE = re.compile(r"(?:^|[;&\n])[ \t]*(?:cd|pushd|export|source|\.) [^;&|\n]*;?$")


def _python_hint(settings: Settings, workspace: Workspace) -> str:
    offline = not (settings.allow_network or settings.no_sandbox or settings.allow_domains)
    hint = render("code.python", offline=offline, seconds=limits.DEFAULT_SECONDS)
    if are_many_documents(workspace.listing(_FILES_LOOKED_AT)):
        return f"{hint} {render('notices.many_files')}"
    return hint


def _shell_hint(settings: Settings, workspace: Workspace) -> str:
    environment = project_environment(workspace.root)
    return render(
        "code.shell",
        is_open=settings.allow_network or settings.no_sandbox,
        hosts=settings.allow_domains,
        environment=environment and environment.name,
        variables=[entry.partition("=")[0] for entry in settings.env],
        folders=settings.allow_write,
    ).strip()


@command(effect=Effect.EXECUTE, confined=True, hint=_python_hint)
def execute_python_code(
    call: Call,
    kernels: Kernels,
    sandbox: Sandbox,
    settings: Settings,
    code: str,
    timeout: float = limits.DEFAULT_SECONDS,
) -> Output:
    """Run Python and see what it prints; variables last.

    A command called in code returns its whole result, or raises CommandError.
    `agent.run(task, return_type=str)` has a copy of you do the task, with your context and
    variables, and returns its answer as that type: int, list[str], a pydantic model...
    `agent.map(tasks, return_type)` does many at once, without your variables and unable to change
    files. With `files=paths`, each subtask gets one file, already read, and knows only that and its
    task. A map that is run again pays only for what is new or changed.
    In a subtask, `agent.finish(value)` answers from code.
    """
    if not code.strip():
        raise CommandError("There is no code to run.")
    fenced = _FENCED.fullmatch(code.strip())
    sandbox.sync_git()
    try:
        output = kernels.run(call, fenced[1] if fenced else code, _seconds(timeout))
    except CommandError as error:
        raise CommandError(_with_notes(sandbox, settings, str(error), failed=True)) from None
    is_lost = sandbox.has_lost_git_work()
    noted = _with_notes(sandbox, settings, output.text, failed=False)
    if is_lost:
        raise CommandError(noted)
    return replace(output, text=noted, silent=output.silent and noted == output.text)


@command(effect=Effect.EXECUTE, confined=True, rare=True)
def execute_python_file(
    call: Call,
    sandbox: Sandbox,
    settings: Settings,
    workspace: Workspace,
    file: str,
    args: list[str] | str = "",
    timeout: float = limits.DEFAULT_SECONDS,
) -> Output:
    """Run a Python script in a new process."""
    script = workspace.resolve(file)
    if not os.path.exists(script):
        raise workspace.missing(file)
    if script.suffix.lower() not in (".py", ".pyw", ".pyz", ""):
        raise CommandError(f'"{file}" is not a Python file. For other programs use execute_shell.')
    try:
        words = shlex.split(args) if isinstance(args, str) else args
    except ValueError as error:
        raise CommandError(f"Cannot split args: {error}. Give them as a list.") from None
    argv = [str(sandbox.python), "--", str(script.relative_to(sandbox.root))]
    argv += map(to_system, words)
    result = sandbox.run(
        _checked(argv), _seconds(timeout), call.checkpoint, read_only=call.read_only
    )
    return _shown(sandbox, settings, result, file, [_TOO_SLOW] * result.timed_out)


@command(effect=Effect.EXECUTE, confined=True, hint=_shell_hint)
def execute_shell(
    call: Call,
    sandbox: Sandbox,
    processes: Processes,
    settings: Settings,
    command_line: str,
    timeout: float = limits.DEFAULT_SECONDS,
    background: bool = False,
) -> Output:
    """Run a shell command, each time from the workspace: cd and export do not last."""
    if not command_line.strip():
        raise CommandError("There is no command to run.")
    argv, timer = _checked(sandbox.shell(command_line)), Timer(_seconds(timeout), call.checkpoint)
    if background:
        processes.refuse_if_full()
    sandbox.sync_git()
    notes = []
    if _ENDS_IN_SHELL_STATE.search(command_line.rstrip()):
        notes.append("The next command starts in the workspace again: cd and export do not last.")
    if call.only_reads:
        if background:
            raise NeedsMoreError
        result = sandbox.run_reading(argv, timer, read_only=call.read_only)
        return _shown(
            sandbox, settings, result, "The command", [_TOO_SLOW] * result.timed_out + notes
        )
    process = sandbox.start(
        argv, read_only=call.read_only, terminal=background, lingers=not processes.is_full
    )
    if background:
        started = processes.add(command_line, process, read_only=call.read_only)
        started.wait(None, call.checkpoint)
        _say_if_it_outlives(call, started)
        return report(started, sandbox, settings)
    result = process.finish(timer)
    notes += [_TOO_SLOW] * result.timed_out
    if process.lingers:
        left = processes.add(command_line, process, read_only=call.read_only)
        _say_if_it_outlives(call, left)
        notes.append(f"What it left in the background runs on, as process {left.number}.")
    else:
        process.close()
    return _shown(sandbox, settings, result, "The command", notes)


def _say_if_it_outlives(call: Call, started: Background) -> None:
    if started.is_running and started.process.program.outlives:
        call.tell_user(
            f"This will outlive the run: {started.title}. To end it: kill -- -{started.process.pid}"
        )


def _lacks_pip() -> str | None:
    return None if find_spec("pip") else "pip is not installed beside autoagent."


@command(effect=Effect.EXECUTE, confined=True, needs_allow=True, unavailable=_lacks_pip)
def install_package(call: Call, packages: Packages, name: str) -> str:
    """Install a package for execute_python_code and _file; not into a project's .venv."""
    return packages.install(name, call.checkpoint)


def _seconds(timeout: float) -> float:
    if not 0 < timeout <= limits.MAX_SECONDS:
        raise CommandError(f"timeout is in seconds: above 0, and {limits.MAX_SECONDS:,} at most.")
    return timeout


def _checked(argv: Sequence[str]) -> Sequence[str]:
    words = [word.encode(errors="replace") for word in argv]
    if any(b"\0" in word for word in words) or sum(map(len, words)) > _LONGEST_COMMAND_BYTES:
        raise CommandError(
            f"A command line holds at most {_LONGEST_COMMAND_BYTES:,} bytes, and no null "
            "character. Write a script to a file and run that."
        )
    return argv


def _shown(
    sandbox: Sandbox, settings: Settings, result: Result, what: str, notes: Sequence[str]
) -> Output:
    shown = result.output.rstrip().replace(f'File "{sandbox.shown(sandbox.root)}/', 'File "')
    if result.failure:
        kind = CommandError if shown or result.exit_code is None else SilentFailureError
        text = f"{shown}\n{what} {result.failure}.".lstrip("\n")
        raise kind(_with_notes(sandbox, settings, text, notes, failed=True))
    if sandbox.has_lost_git_work():
        raise CommandError(_with_notes(sandbox, settings, shown, notes, failed=False).lstrip())
    text = shown or f"{what} succeeded and printed nothing."
    noted = _with_notes(sandbox, settings, text, notes, failed=False)
    # A profile may replace a silent result, and a note must not go with it.
    return Output(noted, value=result.output, silent=not shown and noted == text)


def _with_notes(
    sandbox: Sandbox, settings: Settings, text: str, notes: Sequence[str] = (), *, failed: bool
) -> str:
    sandbox.sync_git()
    notes = [*notes, *advice(sandbox, settings, text, failed=failed)]
    return "\n".join([without_font_warnings(text), *(f"[{note}]" for note in notes)])
