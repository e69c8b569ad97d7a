"""Running code in the sandbox."""

import os
import re
import shlex
from collections.abc import Sequence
from importlib.util import find_spec

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError, SilentFailureError
from autoagent.core.prompts import render
from autoagent.core.settings import Settings
from autoagent.sandbox import limits
from autoagent.sandbox.cells import Kernels
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.packages import Packages
from autoagent.workspace.paths import Workspace

_LONGEST_COMMAND_BYTES = 100_000
_FENCED = re.compile(r"```(?:py|python3?)?\n(.*)\n```", re.S)


def _python_hint(settings: Settings) -> str:
    offline = not (settings.allow_network or settings.no_sandbox)
    return render("code.python", offline=offline, seconds=limits.DEFAULT_SECONDS)


@command(effect=Effect.EXECUTE, confined=True, hint=_python_hint)
def execute_python_code(
    call: Call, kernels: Kernels, code: str, timeout: float = limits.DEFAULT_SECONDS
) -> Output:
    """Run Python in the workspace and see what it prints; variables last between calls."""
    if not code.strip():
        raise CommandError("There is no code to run.")
    fenced = _FENCED.fullmatch(code.strip())
    return kernels.run(call, fenced[1] if fenced else code, _seconds(timeout))


@command(effect=Effect.EXECUTE, confined=True)
def execute_python_file(
    call: Call,
    sandbox: Sandbox,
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
    argv = [str(sandbox.python), "--", str(script.relative_to(sandbox.root)), *words]
    return _execute(call, sandbox, argv, timeout, file)


@command(effect=Effect.EXECUTE, confined=True)
def execute_shell(
    call: Call, sandbox: Sandbox, command_line: str, timeout: float = limits.DEFAULT_SECONDS
) -> Output:
    """Run a shell command in the workspace; its processes and temporary files end with it."""
    if not command_line.strip():
        raise CommandError("There is no command to run.")
    return _execute(call, sandbox, sandbox.shell(command_line), timeout, "The command")


def _lacks_pip() -> str | None:
    return None if find_spec("pip") else "pip is not installed beside autoagent."


@command(effect=Effect.EXECUTE, confined=True, needs_allow=True, unavailable=_lacks_pip)
def install_package(call: Call, packages: Packages, name: str) -> str:
    """Install a Python package for your code to import."""
    return packages.install(name, call.checkpoint)


def _seconds(timeout: float) -> float:
    if not 0 < timeout <= limits.MAX_SECONDS:
        raise CommandError(f"timeout is in seconds: above 0, and {limits.MAX_SECONDS:,} at most.")
    return timeout


def _execute(
    call: Call, sandbox: Sandbox, argv: Sequence[str], timeout: float, what: str
) -> Output:
    words = [word.encode(errors="replace") for word in argv]
    if any(b"\0" in word for word in words) or sum(map(len, words)) > _LONGEST_COMMAND_BYTES:
        raise CommandError(
            f"A command line holds at most {_LONGEST_COMMAND_BYTES:,} bytes, and no null "
            "character. Write a script to a file and run that."
        )
    result = sandbox.run(argv, _seconds(timeout), call.checkpoint, read_only=call.read_only)
    shown = result.output.rstrip().replace(f'File "{sandbox.root}/', 'File "')
    if result.failure:
        kind = CommandError if shown or result.exit_code is None else SilentFailureError
        raise kind(f"{shown}\n{what} {result.failure}.".lstrip("\n"))
    return Output(
        shown or f"{what} succeeded and printed nothing.", value=result.output, silent=not shown
    )
