"""The moves that a small model is offered. They follow from what happened, never from the goal."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import PurePosixPath
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.profile import Offer, PastCall, Situation
from autoagent.core.prompts import prompt_data
from autoagent.core.ranking import best_matches
from autoagent.models.replies.moves import DONE, RUN, SAVE
from autoagent.profiles.previews import MAX_BYTES
from autoagent.profiles.python_files import needs_a_user
from autoagent.workspace.paths import Workspace

RUNS = (RUN, "execute_python_file")
WRITES = (SAVE, "edit_file", "append_to_file")
FAILED = ("error", "refused")
FILES_CONSIDERED = 200
_MOST_FAILURES = 5
_FAILURES_BEFORE_WAY_OUT = 2
_MOST_FURTHER = 8
_POLL_SECONDS = 10
_LOOKS = ("read_file", "browse_website", "search_functions")


def offers(situation: Situation, files: Sequence[str], missing: Sequence[str]) -> list[Offer]:
    history, commands = list(situation.history), {c.name: c for c in situation.commands}
    failures = _failures_in_a_row(history)
    names = [*prompt_data("small")["usual"], *(c.name for c in further(situation))]
    names += [c.name for c in situation.commands if _was_found(c, history)]
    choices = {"execute_python_file": [name for name in files if name.endswith(".py")]}
    choices |= {} if files else {"read_file": [], "edit_file": []}
    if failure := failed_script(history):
        own = [command.name for command in situation.commands if not command.is_built_in]
        names = [name for name in names if name in (*RUNS, *WRITES, *_LOOKS, *own)]
        choices |= dict.fromkeys(WRITES, code_behind(failure, files))
        choices[SAVE] = [*choices[SAVE], *(name for name in missing if name.endswith(".py"))]
        if lacked_a_user(history):
            del choices[SAVE]  # The model names the program, and the guard sees that it is new.
    else:
        for index in range(len(history) - failures, len(history)):
            call, name = history[index], history[index].result.name
            is_repeat = same_as(history[:index], name, call.args)
            is_again = _refused_again(history[: index + 1])
            # One can be read as the other, so withdrawing one alone has not helped.
            gone = (RUN, SAVE) if is_repeat and is_again and name in (RUN, SAVE) else (name,)
            if is_repeat or is_again:
                names = [other for other in names if other not in gone]
    if failures >= _MOST_FAILURES:
        names = []
    # If code keeps failing, an answer may still be plain to see. It will carry a doubt.
    may_finish = is_floundering(history) if failure else _may_finish(situation, history)
    names += [DONE] * may_finish
    found = [
        Offer(commands[name], {"file": {"type": "string", "enum": only}} if only else {})
        for name in dict.fromkeys(names)
        if name in commands and (only := choices.get(name)) != []
    ]
    can_work = any(offer.command.changes_files or offer.command.name == DONE for offer in found)
    way_out = is_floundering(history) or not can_work
    return found + [Offer(commands["give_up"])] * way_out


def with_encoding(
    found: list[Offer], history: Sequence[PastCall], workspace: Workspace
) -> list[Offer]:
    """After a failed write to a file whose encoding is a guess, read_file must name one."""
    if not history or history[-1].result.name not in WRITES or not _failures_in_a_row(history):
        return found
    with suppress(CommandError):
        if decode(workspace.read_bytes(str(history[-1].args.get("file")), MAX_BYTES)).is_guess:
            named = {"encoding": {"type": "string"}}
            return [Offer(o.command, named) if o.command.name == "read_file" else o for o in found]
    return found


def further(situation: Situation) -> list[Command]:
    """Beside the usual commands: the user's own, and any whose name the task holds."""
    task, usual = situation.task.casefold(), (*prompt_data("small")["usual"], DONE, "give_up")
    others = [command for command in situation.commands if command.name not in usual]
    own = [command for command in others if not command.is_built_in]
    named = [c for c in others if all(word in task for word in c.name.casefold().split("_"))]
    return list(dict.fromkeys([*named, *best_matches(task, own), *own]))[:_MOST_FURTHER]


def missing_files(situation: Situation, workspace: Workspace, files: Sequence[str]) -> list[str]:
    """Files that the task names and that are nowhere, unless it has removed them."""
    changed = [change.path for call in situation.history for change in call.result.changes]
    known, missing = [*changed, *files], []
    for name in file_names(situation.task, strict=True) if situation.is_root else ():
        with suppress(CommandError, OSError):
            if not (any(x.endswith(name) for x in known) or workspace.resolve(name).exists()):
                missing.append(name)
    return missing


def _was_found(command: Command, history: Sequence[PastCall]) -> bool:
    searches = (call.result.text for call in history if call.result.name == "search_functions")
    return any(f"{command.name}(" in text for text in searches)


def _may_finish(situation: Situation, history: Sequence[PastCall]) -> bool:
    """After a move that showed or changed something. A child may be asked only for its view."""
    if not situation.is_root:
        return True
    for result in (call.result for call in reversed(history)):
        if result.name == DONE:
            return True  # It was sent back, and may have an answer to that.
        if result.status == "skipped" or result.changes:
            return True
        if result.status == "ok" and not result.silent:
            return True
    return not any(command.changes_files for command in situation.commands)


def only_printed(history: Sequence[PastCall]) -> bool:
    """A script has just run, and no move so far has changed a file."""
    last = history[-1].result if history else None
    has_run = last is not None and last.name in RUNS and last.status == "ok"
    return has_run and not any(call.result.changes for call in history)


def is_floundering(history: Sequence[PastCall]) -> bool:
    return _failures_in_a_row(history) >= _FAILURES_BEFORE_WAY_OUT


def _failures_in_a_row(history: Sequence[PastCall]) -> int:
    failed = [call.result.status in FAILED for call in reversed(history)]
    return [*failed, False].index(False)


def same_as(history: Sequence[PastCall], name: str, args: Mapping[str, Any]) -> PastCall | None:
    """The same call, if no other has changed a file or only set variables since."""
    for call in reversed(history):
        result = call.result
        # A page may load on a second try, and a write fails once to show the file.
        counts = result.status == "ok" or (result.status == "error" and name in RUNS)
        if counts and (result.name, call.args) == (name, args):
            return call if result.waited < _POLL_SECONDS else None
        if result.changes or (result.silent and result.name == RUN):
            break
    return None


def was_refused(history: Sequence[PastCall], file: str) -> bool:
    saves = (c for c in history if c.result.name == SAVE and c.args.get("file") == file)
    return any(call.result.status == "refused" for call in saves)


def _refused_again(history: Sequence[PastCall]) -> bool:
    last_two = [(c.result.status, c.result.name, c.result.text) for c in history[-2:]]
    return len(last_two) == 2 and last_two[0] == last_two[1] and last_two[0][0] == "refused"


def failed_script(history: Sequence[PastCall]) -> PastCall | None:
    """The latest script, if it failed and nothing has come of a later move."""
    for call in reversed(history):
        result = call.result
        if result.name in RUNS and result.status == "error":
            return call
        if result.status == "skipped" or (result.status == "ok" and result.name != "read_file"):
            break
    return None


def lacked_a_user(history: Sequence[PastCall]) -> bool:
    """The script that failed is a program for a person to start."""
    failure = failed_script(history)
    return failure is not None and needs_a_user(str(failure.args.get("code", "")))


def code_behind(failure: PastCall, files: Sequence[str]) -> list[str]:
    """The Python files, if a failed script or its error names one of them. Never its data."""
    scripts = [name for name in files if name.endswith(".py")]
    words = set(
        re.findall(r"\w+", f"{' '.join(map(str, failure.args.values()))} {failure.result.text}")
    )
    return scripts if any(PurePosixPath(name).stem in words for name in scripts) else []
