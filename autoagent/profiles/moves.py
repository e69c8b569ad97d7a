"""The moves that a small model is offered. They follow from what happened, never from the goal."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from autoagent.core.commands import Command
from autoagent.core.decoding import decode
from autoagent.core.errors import CommandError
from autoagent.core.filenames import file_names
from autoagent.core.profile import Offer, PastCall, Situation
from autoagent.core.prompts import prompt_data
from autoagent.core.ranking import best_matches
from autoagent.models.replies.moves import CHANGE, DONE, EDIT_TABLE, QUERY, ROWS, RUN, SAVE
from autoagent.profiles.previews import MAX_BYTES
from autoagent.tables.access import has_tables
from autoagent.tables.layout import TOTAL_WORDS
from autoagent.workspace.paths import Workspace

RUNS, SQL, WRITES = (RUN, "execute_python_file"), (QUERY, EDIT_TABLE), (SAVE, "edit_file")
_WAYS = {"query": SQL, "script": RUNS, "reading": ("read_file",)}
_ASSERTION = re.compile(r"(?m)^(?:E +)?AssertionError")
_SWITCHES, _BOOLEAN = ("all", "whole_words"), {"type": "boolean"}
_MOST_FAILURES, _MOST_FURTHER, _POLL_SECONDS = 5, 8, 10


def offers(situation: Situation, workspace: Workspace, files: Sequence[str]) -> list[Offer]:
    history, commands = situation.history, {c.name: c for c in situation.commands}
    names = [*prompt_data("small")["usual"], *(c.name for c in further(situation))]
    searches = " ".join(c.result.text for c in history if c.result.name == "search_functions")
    names += [name for name in commands if f"{name}(" in searches and name != DONE]
    scripts, failed = [name for name in files if name.endswith(".py")], failures(history)
    gone = {*(() if files else ("read_file", "edit_file")), *(() if scripts else RUNS[1:])}
    gone |= set() if has_tables(workspace, files) else set(SQL)
    narrowed: dict[str, dict[str, Any]] = {"edit_file": dict.fromkeys(_SWITCHES, _BOOLEAN)}
    narrowed[RUNS[1]] = {"file": {"type": "string", "enum": scripts}}
    if own := _WAYS.get(situation.way):
        gone |= {*SQL, *RUNS} - {*own} if history else {*names} - {*own}
    if failed == 1 and failed_script(history):  # Or it saves its code over the user's data.
        code = [*scripts, *(name for name in file_names(situation.task) if name.endswith(".py"))]
        narrowed[SAVE] = {"file": {"type": "string", "enum": list(dict.fromkeys(code))}}
        gone |= set() if code else set(WRITES)
    if failed and same_as(history[:-1], history[-1].result.name, history[-1].args):
        gone.add(history[-1].result.name)
    if failed == 1 and (last := history[-1].result).name in SQL:
        # Or it turns to pandas, or sends a refused statement again without a thought.
        may_edit = (last.name, last.status) == (EDIT_TABLE, "error") or last.finding == "needs_edit"
        gone |= {*names} - {QUERY, EDIT_TABLE if may_edit else QUERY}
    if "total" in (rest := left(situation, workspace)):
        gone |= {*names} - {EDIT_TABLE}
    if failed_test(history):
        gone |= set(RUNS)  # Or it mends the test.
    if failed and history[-1].result.name in WRITES:
        with suppress(CommandError):  # Its encoding may have been guessed wrongly.
            if decode(workspace.read_bytes(str(history[-1].args.get("file")), MAX_BYTES)).is_guess:
                narrowed["read_file"] = {"encoding": {"type": "string"}}
    names = [n for n in names if n in commands and n not in gone and failed < _MOST_FAILURES]
    is_lost = failed > 1 or not names
    names += [DONE] if is_lost or (_may_finish(situation) and not rest) else []
    names += ["give_up"] if is_lost else []
    return [Offer(commands[name], narrowed.get(name, {})) for name in dict.fromkeys(names)]


def further(situation: Situation) -> list[Command]:
    """Beside the usual commands: the user's own, and any whose name the task holds."""
    task, usual = situation.task.casefold(), (*prompt_data("small")["usual"], DONE, "give_up")
    others = [command for command in situation.commands if command.name not in usual]
    own = [command for command in others if not command.is_built_in]
    named = [c for c in others if all(word in task for word in c.name.casefold().split("_"))]
    return list(dict.fromkeys([*named, *best_matches(task, own), *own]))[:_MOST_FURTHER]


def _may_finish(situation: Situation) -> bool:
    """After a move that showed or changed something. A child may be asked only for its view."""
    results = [call.result for call in situation.history]
    if not (situation.is_root and any(command.changes_files for command in situation.commands)):
        return True
    only_looked = all(r.name in (*SQL, "read_file", RUN) and not r.changes for r in results)
    only_looked &= not any(
        c.args.get("into") and c.result.status == "ok" and not c.result.silent
        for c in situation.history
    )
    if wanted(situation) in (ROWS, CHANGE) and only_looked and len(results) < 3:
        return False
    return not failed_script(situation.history) and (
        any(r.changes or r.name == DONE or r.status == "skipped" for r in results)
        or any(r.status == "ok" and not r.silent for r in results)
        or sum(r.status == "ok" for r in results) > 1  # Twice there was nothing to find.
    )


def left(situation: Situation, workspace: Workspace) -> dict[str, str]:
    """The second half of the move just made. A model would say that it had done that too."""
    if not situation.history or not (last := situation.history[-1]).result.changes:
        return {}
    if cure := last.result.cure:
        is_asked = re.search(rf"(?i)(?<![a-z])(?:{TOTAL_WORDS})(?![a-z])", situation.task)
        return {"total": cure} if is_asked else {}
    done = {change.path for call in situation.history for change in call.result.changes}
    planned = " ".join(c.thoughts.text for c in situation.history if c.result.name == "edit_file")
    for name in file_names(planned) if last.result.name == "edit_file" else ():
        with suppress(CommandError):
            text = decode(workspace.read_bytes(name, MAX_BYTES)).text
            if name not in done and str(last.args.get("old")) in text:
                return {"file": name}
    return {}


def wanted(situation: Situation) -> str:
    """What the model said at first that the task wants."""
    return situation.history[0].thoughts.plan if situation.history else ""


def failures(history: Sequence[PastCall]) -> int:
    """In a row, up to now."""
    failed = [call.result.status in ("error", "refused") for call in reversed(history)]
    return [*failed, False].index(False)


def same_as(history: Sequence[PastCall], name: str, args: Mapping[str, Any]) -> PastCall | None:
    """The same call, if no other has changed a file or only set variables since."""
    for call in reversed(history):
        result = call.result
        # A page may load on a second try, and a write fails once to show the file.
        counts = result.status == "ok" or (result.status == "error" and name in (*RUNS, QUERY))
        if counts and (result.name, call.args) == (name, args):
            return call if result.waited < _POLL_SECONDS else None
        if result.changes or (result.silent and result.name == RUN):
            break
    return None


def failed_test(history: Sequence[PastCall]) -> bool:
    """An assertion has failed right after code was saved."""
    if len(history) < 2 or not any(c.path.endswith(".py") for c in history[-2].result.changes):
        return False
    last = history[-1].result
    return (last.name, last.status) == (RUN, "error") and bool(_ASSERTION.search(last.text))


def failed_script(history: Sequence[PastCall]) -> bool:
    """The latest script failed, and nothing has come of a later move."""
    moves = [c.result for c in history if c.result.name != "read_file"]
    ends = [r for r in moves if r.status in ("ok", "skipped") or r.name in RUNS]
    return next((r.status == "error" for r in reversed(ends) if r.status != "refused"), False)
