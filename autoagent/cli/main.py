"""The `autoagent` program: its subcommands, and how errors reach the user."""

import os
import signal
import sys
from collections.abc import Callable
from functools import cache
from typing import Annotated

import typer

from autoagent.cli import (
    batch,
    chat,
    commands,
    doctor,
    exports,
    gc_tuning,
    live_runs_flags,
    locales,
    memories,
    past_runs_flags,
    run,
    save,
    trust,
)
from autoagent.core.errors import AutoagentError

_SUBCOMMANDS: tuple[Callable[..., None], ...] = (
    run.run,
    run.resume,
    chat.chat,
    live_runs_flags.tell,
    live_runs_flags.attach,
    live_runs_flags.stop,
    past_runs_flags.runs,
    past_runs_flags.show,
    past_runs_flags.diff,
    past_runs_flags.apply,
    past_runs_flags.undo,
    past_runs_flags.recover,
    past_runs_flags.delete,
    exports.report,
    exports.export,
    save.save,
    batch.batch,
    commands.commands,
    doctor.doctor,
    trust.trust,
)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"autoagent {version('autoagent')}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """An autonomous agent that you can leave alone: sandboxed, resumable, undoable and capped.

    \b
    Examples:
      autoagent run --goal "Write a haiku about rain to haiku.txt"
      autoagent run -c --max-cost 1 -f sales.csv --goal "Chart sales by month"
      autoagent undo
    """


@cache
def _program(name: str) -> Callable[..., None]:
    app = typer.Typer(
        name="autoagent",
        callback=_options,
        no_args_is_help=True,
        rich_markup_mode=None,  # Plain help appears several times sooner.
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )
    # Typer reads the flags of every subcommand that it is given, used or not.
    named = [subcommand for subcommand in _SUBCOMMANDS if subcommand.__name__ == name]
    for subcommand in named or _SUBCOMMANDS:
        app.command()(subcommand)
    if not named:
        app.add_typer(memories.app, name="memories")
    return typer.main.get_command(app)


def invoke(args: list[str]) -> int:
    """Run one subcommand, and return its exit code."""
    try:
        _program("".join(args[:1]))(past_runs_flags.spread_only(args), prog_name="autoagent")
    except SystemExit as done:
        return int(done.code or 0)
    except KeyboardInterrupt:  # Before Typer has taken over.
        return 130
    except AutoagentError as error:
        from autoagent.ui.screen import Screen

        Screen(sys.stderr).line(("Error: ", "bold red"), error.for_terminal())
        return error.exit_code
    return 0


def main() -> None:
    if not hasattr(signal, "SIGHUP"):
        sys.exit("autoagent needs Linux or macOS. On Windows, run it in WSL: wsl --install")
    locales.use_utf8()
    gc_tuning.hold(until_run_starts=sys.argv[1:2] in (["run"], ["resume"]))
    for stop in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(stop) is signal.SIG_DFL:  # Under nohup, a hang-up stays ignored.
            signal.signal(stop, signal.default_int_handler)
    try:
        code = invoke(locales.arguments())
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 1
    sys.exit(code)
