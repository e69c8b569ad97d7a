"""Files that the goals ask for, and that are missing, empty or do not open."""

import os
from collections.abc import Iterator
from contextlib import suppress
from difflib import get_close_matches
from pathlib import PurePosixPath
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.events import CLOCK_SLACK
from autoagent.core.filenames import file_names, unspaced_names
from autoagent.core.prompts import render
from autoagent.core.text import one_line
from autoagent.proof.evidence import MAX_FILE_BYTES, Evidence, RecordedCall
from autoagent.proof.goal_words import (
    MAX_CHARACTERS,
    MAX_NAMES,
    asked_for,
    is_reason,
    is_said_of,
    may_be_empty,
    words,
)
from autoagent.proof.time_limit import time_for_files
from autoagent.proof.weakened_tests import is_source, is_test

_FILES_LISTED = 20_000
_FOR_PEOPLE = (".md", ".txt", ".rst", ".html", ".docx", ".pptx", ".pdf", ".xlsx", ".csv")
_OUTPUTS = (*_FOR_PEOPLE, ".log", ".out", ".jsonl")
_NEARLY_SAME = 0.75


class Shortfall(NamedTuple):
    name: str
    text: str
    meant: str
    """The model's reason why that is right, which makes it only a doubt."""


def shortfalls(evidence: Evidence) -> list[Shortfall]:
    found = evidence.once(_find)
    return [Shortfall(name, text, _reason(evidence, name)) for name, text in found.items()]


def request_text(evidence: Evidence) -> str:
    return "\n\n".join(_user_texts(evidence))[:MAX_CHARACTERS]


def asked_files(evidence: Evidence) -> list[str]:
    return evidence.once(_asked)


def _user_texts(evidence: Evidence) -> list[str]:
    """After a follow-up these start with that, since the goals have been met."""
    request, goals = evidence.request, "\n".join(evidence.run.state.started.settings.goals)
    texts = request.said if request.is_follow_up else [goals, *request.said]
    return [text.replace(f"{evidence.workspace.original}/", "") for text in texts]


def _asked(evidence: Evidence) -> list[str]:
    texts = _user_texts(evidence)
    # "Skip the workbook" withdraws a file without naming it.
    changed_mind = [
        n for n, text in enumerate(texts) if n and words("second_thoughts").search(text)
    ]
    asked = asked_for("\n\n".join(texts[max(changed_mind, default=0) :]))
    return [name for name, is_sure in asked.items() if is_sure or _is_no_input(evidence, name)]


def _is_no_input(evidence: Evidence, name: str) -> bool:
    """It is a file for people, the run never looked for it, and no other can have been meant."""
    path = PurePosixPath(name.casefold())
    if path.suffix not in _FOR_PEOPLE:
        return False
    if any(may_mean(name, p) and not c.before for p, c in evidence.request.changes.items()):
        return True
    if any(_has_looked_for(call, name) for call in evidence.calls):
        return False
    old = [p for p in evidence.once(_listing) if p not in evidence.touched]
    code = " ".join(call.text for call in evidence.calls if call.started.executes)
    text, seen = request_text(evidence), evidence.run.state.seen
    of_its_kind = (p for p in old if p.casefold().endswith(path.suffix) and p not in text)
    if any(p in seen or p in code for p in of_its_kind):
        return False
    stems = [PurePosixPath(p.casefold()).stem for p in old]
    return not get_close_matches(path.stem, stems, 1, _NEARLY_SAME)


def _has_looked_for(call: RecordedCall, name: str) -> bool:
    """Code that names it and fails for another reason was more likely about to save it."""
    started, result = call.started, call.result
    if started.name == "task_complete" or (started.tracked and not started.executes):
        return False
    if started.executes and result.status != "ok":
        return any(name in line and "No such file" in line for line in result.text.splitlines())
    return name in call.text or name in result.text


def is_accounted_for(evidence: Evidence, name: str, text: str) -> bool:
    """It exists, or the run deleted it, or it is a file elsewhere that the run has dealt with."""
    if _may_exist(evidence, name):
        return True
    state = evidence.run.state
    handled = [*state.changes, *(s.partition("?")[0] for s in state.sources)]
    if any(may_mean(name, path) for path in handled):
        return True
    used = " ".join(c.text for c in evidence.calls if c.started.executes)
    old = (p for p in (*state.seen, *evidence.once(_listing)) if may_mean(name, p))
    # "old summary.md" is meant by summary.md only if the text spells it out.
    spelled = (p for p in old if p.rpartition("/")[2].casefold() in text.casefold())
    return any(path in state.seen or "/" not in path or path in used for path in spelled)


def _may_exist(evidence: Evidence, name: str) -> bool:
    try:
        return evidence.workspace.resolve(name).exists()
    except (CommandError, OSError):
        return True  # It lies outside the workspace, where nothing can be said of it.


def misplaced_files(evidence: Evidence, answer: str) -> list[str]:
    """Files for people that were written to a folder of which neither goals nor answer speak."""
    said = f"{request_text(evidence)} {answer}".casefold()
    names = (name for name in asked_files(evidence) if name.lower().endswith(_FOR_PEOPLE))
    paths = (path for name in names for path in _places_of(evidence, name, False))
    return [path for path in paths if PurePosixPath(path).parent.name.casefold() not in said]


def may_mean(name: str, path: str) -> bool:
    """Prose shows neither where a name with spaces begins, nor where a Chinese one does."""
    last = path.rpartition("/")[2]
    starts_unseen = not name.isascii() and name.endswith(last)
    return f"/{path}".endswith((f"/{name}", f" {name}")) or starts_unseen


def _listing(evidence: Evidence) -> list[str]:
    return evidence.workspace.listing(_FILES_LISTED)


def _find(evidence: Evidence) -> dict[str, str]:
    text, found = request_text(evidence), {}
    asked = asked_files(evidence)
    named = [*file_names(text, strict=True), *unspaced_names(text)][:MAX_NAMES]
    with time_for_files(evidence.run):
        for name in named:
            if name in asked and _is_missing(evidence, name, text):
                found[name] = render("proof.asked_missing", name=name)
            elif name in asked and _is_folder(evidence, name):
                found[name] = render("proof.asked_broken", name=name, why="it is a folder")
            # In any language, a named file that the run wrote is one that it was to write.
            for path in _places_of(evidence, name, name in asked):
                with suppress(CommandError):
                    data = evidence.workspace.read_bytes(path, MAX_FILE_BYTES)
                    if not data.strip():
                        if name in asked and not may_be_empty(name, text):
                            found[path] = render("proof.asked_empty", name=path)
                    elif problem := _why_unusable(evidence, path, data, text):
                        found[path] = render("proof.asked_broken", name=path, why=problem)
    return found


def _is_folder(evidence: Evidence, name: str) -> bool:
    """Some kinds of data are saved as one, and a package may be called chart.js."""
    is_plain = name.lower().endswith((*_OUTPUTS, ".json", ".png", ".zip"))
    with suppress(CommandError, OSError):
        return is_plain and evidence.workspace.resolve(name).is_dir()
    return False


def _places_of(evidence: Evidence, name: str, is_asked: bool) -> Iterator[str]:
    written = [p for p, c in evidence.request.changes.items() if c.after and may_mean(name, p)]
    if name in written or (is_asked and not written):
        yield name
    elif len(written) == 1 and not os.path.lexists(evidence.workspace.root / name):
        yield written[0]


def _is_missing(evidence: Evidence, name: str, text: str) -> bool:
    """And nothing suggests that the goals meant something else by the name."""
    state, last = evidence.run.state, PurePosixPath(name).name
    # The run had it and lost it, though nothing was to be moved, removed or committed.
    is_lost = name in state.changes and state.changes[name].after is None
    if is_lost and not (state.commits or words("removals").search(text)):
        return not os.path.lexists(evidence.workspace.root / name)
    if _is_there(evidence, name, text):
        return False
    # Code is often named without its folder. A report elsewhere is more likely last month's.
    if not name.lower().endswith(_FOR_PEOPLE) and is_accounted_for(evidence, name, text):
        return False
    calls = [call for call in evidence.request_calls if last in call.text]
    if any(call.started.lasting or evidence.run.settings.allow_write for call in calls):
        return False
    made = [path for path, change in evidence.request.changes.items() if change.after]
    if not is_source(name) and _is_in_program(evidence, last, made, text):
        return False
    # "One for each city, as town.txt" is met by files of other names.
    others = [
        p
        for p in made
        if p.endswith(PurePosixPath(name).suffix) and PurePosixPath(p).name not in text
    ]
    return not (len(others) > 1 and words("each").search(text))


def _is_there(evidence: Evidence, name: str, text: str) -> bool:
    """At that path, however it is spelled, or at another that the run has written to."""
    if _may_exist(evidence, name):
        return True
    root, changes = evidence.workspace.original.as_posix(), evidence.run.state.changes
    for path in (*changes, *evidence.once(_listing)):
        if may_mean(name.casefold(), f"{root}/{path}".casefold()):
            is_spelled = f"/{name}".casefold().endswith(f"/{path}".casefold()) or (
                "/" not in path and path.casefold() in text.casefold()
            )
            if is_spelled or path in changes or _is_rewritten(evidence, path):
                return True
    return False


def _is_rewritten(evidence: Evidence, path: str) -> bool:
    """To write the same content again is no change."""
    if any(c.started.tracked and c.started.args.get("file") == path for c in evidence.calls):
        return True
    with suppress(CommandError, OSError):
        saved = evidence.workspace.resolve(path).stat().st_mtime
        return saved >= evidence.request.began - CLOCK_SLACK
    return False


def _is_in_program(evidence: Evidence, name: str, made: list[str], text: str) -> bool:
    """The run put the name into code or settings that are the work, and make the file when used.

    A new script that nobody asked for is only the run's own way to make it.
    """
    wants_code = words("programs").search(text) or any(map(is_source, file_names(text)))
    paths = [p for p in made if not (p.lower().endswith(_OUTPUTS) or p in evidence.ignored)]
    changes = (evidence.request.changes[path] for path in paths[:MAX_NAMES])
    work = (c for c in changes if wants_code or c.before or not is_source(c.path))
    return any(name in evidence.text(change.after) for change in work)


def _why_unusable(evidence: Evidence, path: str, data: bytes, text: str) -> str | None:
    """A broken formula, or syntax that only our parser may refuse, is left to the doubts."""
    from autoagent.documents import document_text, is_document
    from autoagent.documents.syntax import problem_with

    change, check = evidence.request.changes.get(path), evidence.last("check", of_claim=True)
    if change is None or is_said_of(path, text, "unusable"):
        return None
    if (is_source(path) and check and check.passed) or (is_test(path) and not is_source(path)):
        return None
    if not (problem := problem_with(path, data)):
        return None
    if (before := evidence.content(change.before)) and problem_with(path, before):
        return None
    if path.endswith(".json") and not problem_with(f"{path}l", data):
        return None  # One value a line is often saved under that name.
    if path.lower().endswith((".xlsx", ".xlsm")):
        with suppress(CommandError):
            if is_document(data, path) and document_text(data, path):
                return None
    return one_line(problem, 160)


def _reason(evidence: Evidence, name: str) -> str:
    """Some models fill in every argument. So it must name the file, or answer our objection."""
    objected = min((j.claim for j in evidence.judged if "files" in j.topics), default=None)
    given = [m for m in evidence.meant if m.position > evidence.request.since and is_reason(m.text)]
    unprompted = {m.text for m in given if objected is None or m.step <= objected}
    for meant in reversed(given):
        named = [n for n in evidence.once(_find) if PurePosixPath(n).name in meant.text]
        if name in named or not (named or meant.text in unprompted):
            return one_line(meant.text, 300)
    return ""
