"""What does not add up between the goals, the answer, the journal and the disk."""

import re
from collections.abc import Iterator
from contextlib import suppress

from autoagent.core.errors import CommandError
from autoagent.core.events import CHECK_CALL
from autoagent.core.filenames import file_names, unspaced_names
from autoagent.core.prompts import render
from autoagent.core.text import listed, one_line
from autoagent.proof.asked_files import is_accounted_for, may_mean, misplaced_files, shortfalls
from autoagent.proof.damage import damage_doubts
from autoagent.proof.dependencies import patched_dependencies
from autoagent.proof.drafts import committed_drafts
from autoagent.proof.evidence import PUT_BACK_CALL, Evidence, RecordedCall
from autoagent.proof.goal_words import is_pattern, is_said_of, may_be_empty
from autoagent.proof.new_tests import runs_tests
from autoagent.proof.time_limit import time_for_files
from autoagent.proof.untouched import untouched_files
from autoagent.proof.weakened_tests import changed_test_settings, is_test, weakened_tests

MAX_FILES_OPENED = 200
_NAMED = 10
_TEXT_SEARCHED = 100_000
# A pipe into `tail` hides a test runner's exit code, but not its last line.
_FAILED_TESTS = re.compile(r"\b[1-9]\d* (?:failed|failing)\b|^FAILED\b|^# fail [1-9]", re.M)
_ASSERTS = re.compile(r"\bassert")
# With these, exit code 1 is an answer.
_ASKS = re.compile(r"(?:^|[;&|]\s*)(?:git )?(?:[ef]?grep|rg|test|\[|which|diff|cmp|ls)\s[^;&|]*$")
_ONLY_STEERS = frozenset(
    {"task_complete", "do_nothing", "search_functions", "read_result", "remember", "recall"}
    | {"start_agent", "message_agent", "list_agents", CHECK_CALL}
)


def doubts_of(evidence: Evidence, answer: str) -> list[str]:
    """Apart from the files that are asked for and lacking, which are more than a doubt."""
    answer, goals = answer[:_TEXT_SEARCHED], evidence.goals[:_TEXT_SEARCHED]
    asked = [*file_names(goals, strict=True), *unspaced_names(goals)]
    named = list(dict.fromkeys([*asked, *file_names(answer, strict=True), *unspaced_names(answer)]))
    put_back = (c.result.changes for c in evidence.calls if c.result.name == PUT_BACK_CALL)
    lacking = {each.name for each in shortfalls(evidence)}
    text = f"{goals} {answer}"
    due, to_work_on = named, asked
    if evidence.run.is_conversation:
        # People talk about files that are elsewhere, or not yet made. Only a claim counts.
        due = [name for name in named[:MAX_FILES_OPENED] if is_said_of(name, answer, "wrote")]
        to_work_on = []
    missing = [n for n in due if n not in lacking and _is_missing(evidence, n, n in asked, text)]
    with time_for_files(evidence.run):
        broken = list(_broken_files(evidence, named, lacking))
        unmended = list(_unmended_code(evidence, asked))
    # With a check, a rerun tells whether the patch matters.
    patched = {} if evidence.run.settings.check else patched_dependencies(evidence)
    found = {
        "missing": [name for name in missing[:MAX_FILES_OPENED] if not is_pattern(name, goals)],
        "misplaced": misplaced_files(evidence, answer),
        "broken": broken,
        "untouched": untouched_files(evidence, answer),
        "patched": [path for path, before in patched.items() if before and path not in goals],
        "unmended": unmended,
        "failed": _last_failure(evidence),
        "weakened": weakened_tests(evidence),
        "test_settings": changed_test_settings(evidence),
        "protected": sorted({change.path for changes in put_back for change in changes}),
        "drafts": committed_drafts(evidence),
        "idle": [] if any(map(_is_work, evidence.calls)) else to_work_on,
    }
    said = [render(f"proof.{kind}", names=listed(x, _NAMED)) for kind, x in found.items() if x]
    return [*said, *damage_doubts(evidence)]


def _is_missing(evidence: Evidence, name: str, is_asked: bool, text: str) -> bool:
    """In an answer, a name gets a capital when it begins a sentence."""
    spellings = {name} if is_asked else {name, name[0].lower() + name[1:]}
    return not any(is_accounted_for(evidence, spelling, text) for spelling in spellings)


def _broken_files(evidence: Evidence, named: list[str], lacking: set[str]) -> Iterator[str]:
    from autoagent.documents.syntax import problem_with

    written = [
        (p, change) for p, change in evidence.changes.items() if change.after and p not in lacking
    ]
    written.sort(key=lambda pair: not any(may_mean(name, pair[0]) for name in named))
    for path, change in written[:MAX_FILES_OPENED]:
        if (data := evidence.content(change.after)) is None:
            continue
        if not data.strip():
            if any(
                may_mean(name, path) and not may_be_empty(name, evidence.goals) for name in named
            ):
                yield f"{path} (it is empty)"
        # A test may need a broken file, and what was broken before is not the run's doing.
        elif (path.endswith(".py") or not is_test(path)) and (problem := problem_with(path, data)):
            before = evidence.content(change.before)
            is_named = any(may_mean(name, path) for name in named)
            if is_named or not (before and problem_with(path, before)):
                yield f"{path} ({one_line(problem, 160)})"


def _unmended_code(evidence: Evidence, asked: list[str]) -> Iterator[str]:
    """Python that the goals name and that still does not parse, though other Python has changed."""
    from autoagent.documents.syntax import problem_with

    if not any(path.endswith(".py") for path in evidence.changes):
        return
    for name in asked[:MAX_FILES_OPENED]:
        if name.endswith(".py") and not any(may_mean(name, path) for path in evidence.changes):
            with suppress(CommandError):
                if problem := problem_with(name, evidence.workspace.read_bytes(name)):
                    yield f"{name} ({one_line(problem, 160)})"


def _last_failure(evidence: Evidence) -> list[str]:
    """The latest run of tests if it failed, whatever else ran since; or the latest run of code.

    A failed assertion stands until a file changes or another one holds.
    """
    if (check := evidence.last("check", of_claim=True)) and check.passed:
        return []
    tests = code = asserted = None
    for call in evidence.calls:
        status, text = call.result.status, call.text
        asserted = None if call.result.changes else asserted
        is_answer = status == "ok" and not evidence.changes and not call.result.from_code
        if call.is_sql and (call.result.changes or is_answer):
            code = None  # A statement has done what the script could not.
        if not call.started.executes or status not in ("ok", "error") or call.started.lasting:
            continue
        if runs_tests(text):
            failed = status == "error" or _FAILED_TESTS.search(call.result.text[-1_000:])
            tests, code, asserted = call if failed else None, None, None
        elif not _ASKS.search(text):
            code = call if status == "error" else None
            if code and "AssertionError" in call.result.text[-1_000:]:
                asserted = call
            elif not code and (_ASSERTS.search(text) or (asserted and asserted.text == text)):
                asserted = None
    failures = (tests, code or asserted)
    return [f"step {c.result.step}, {one_line(c.text, 60)}" for c in failures if c]


def _is_work(call: RecordedCall) -> bool:
    only_lists = call.result.name == "search_files" and not call.started.args.get("text")
    has_run = call.result.status in ("ok", "unknown") or call.started.executes
    return has_run and call.result.name not in _ONLY_STEERS and not only_lists
