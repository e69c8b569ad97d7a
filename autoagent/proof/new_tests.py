"""The tests that the run added, tried on the original code. One that fails there shows a fix."""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice

from autoagent.core.errors import CommandError
from autoagent.core.events import Judged
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.proof.evidence import Evidence
from autoagent.proof.named_tests import NewTest, added_tests, failures_among
from autoagent.proof.originals import put_files, quick_copy_of, trial_seconds
from autoagent.proof.time_limit import time_for_files
from autoagent.proof.weakened_tests import is_source, is_test, is_test_setting
from autoagent.sandbox.check import Check
from autoagent.sandbox.process import Result

MAX_TEST_FILES = 200
_MOST_SELECTED = 200
_RUNS_TESTS = re.compile(
    r"\b(?:pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|node --test"
    r"|(?:npm|pnpm|yarn|bun|cargo|go|make|mvn|gradlew?|dotnet|manage\.py) (?:run )?test)\b"
    r"(?! --version)"
    r"""|\bdoctest\.testmod\(|\brun_path\("(?:[^"]*/)?tests?[_.]"""
)
_ONLY_MENTIONS = re.compile(r"\s*(?:pip|uv pip|which|cat|grep|rg|ls|git|echo)\b[^;&|]*$")
_RUNS_SCRIPT = re.compile(r"(?:\w+=\S* )*(?:\S*python[\d.]*|node|ruby|(?:ba)?sh) \S*test", re.I)
_MAY_TEST = re.compile(r"test|spec|[tn]ox|mocha|check|verify|\b(?:make|ci)\b", re.I)
_PREPARES = re.compile(r"(?:cd|export|source|\.) ")
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|>&|[^;&|\n])+""")


def runs_tests(text: str) -> bool:
    return bool(_RUNS_TESTS.search(text)) and not _ONLY_MENTIONS.match(text)


def latest_trial(evidence: Evidence) -> Judged | None:
    """Of the work as it is now."""
    trial = evidence.last("tests")
    return trial if trial and trial.files == _stamp(evidence) else None


def try_new_tests(evidence: Evidence) -> None:
    """Only where existing code has changed: without that, no test can show a fix."""
    run, changes = evidence.run, evidence.request.changes.items()
    files = [c for p, c in changes if is_source(p) and is_test(p) and p not in evidence.ignored]
    if not files or latest_trial(evidence):
        return
    if not any(change.before and is_source(change.path) for change in _work(evidence)):
        return
    with time_for_files(run):
        tests = added_tests(
            {
                c.path: (evidence.text(c.before), evidence.text(c.after))
                for c in files[:MAX_TEST_FILES]
            }
        )
    if not (tests and (lines := list(dict.fromkeys(_commands(evidence, tests))))):
        return
    try:
        line, failed = _trial(evidence, tests, lines)
        note = render("proof.new_tests", total=len(tests), failed=failed)
    except CommandError as error:
        line, failed, note = "", None, render("proof.untried_tests", why=str(error).rstrip("."))
    run.recorder.record(
        Judged(
            layer="tests",
            claim=evidence.claim,
            files=_stamp(evidence),
            command=line,
            failed=failed,
            note=note,
        )
    )


def _may_run_code(evidence: Evidence) -> bool:
    """Without asking, as the model's own command would."""
    policy, shell = evidence.run.policy, evidence.run.registry.find("execute_shell")
    return shell is not None and not (policy.refusal(shell) or policy.needs_approval(shell))


def _work(evidence: Evidence) -> list[FileChange]:
    """What to take back. The tests keep their settings, and any new file of data."""
    return [
        change
        for path, change in evidence.request.changes.items()
        if not (is_test(path) or is_test_setting(path) or path in evidence.ignored)
        and (change.before or is_source(path))
        and all(state is None or state.kind != "folder" for state in (change.before, change.after))
    ]


def _stamp(evidence: Evidence) -> str:
    changes = sorted(evidence.request.changes.items())
    states = [(p, c.after and c.after.digest) for p, c in changes if p not in evidence.ignored]
    return sha256(ascii(states).encode()).hexdigest()[:16]


def _commands(evidence: Evidence, tests: Sequence[NewTest]) -> Iterator[str]:
    """What may run the tests: the model's own last way, the check, and Python's usual ways."""
    check, may_run = evidence.run.settings.check or "", _may_run_code(evidence)
    calls = (c for c in reversed(evidence.request_calls) if may_run and c.result.status == "ok")
    lines = (_testing_part(str(call.started.args.get("command_line", ""))) for call in calls)
    yield from islice(filter(None, lines), 1)
    if _MAY_TEST.search(check):
        yield check
    paths = sorted({test.path for test in tests if test.path.endswith(".py")})
    if paths and may_run:
        yield shlex.join(["python", "-m", "pytest", *paths])
        scripts = [test.path for test in tests if test.name.endswith(".py")]
        yield shlex.join(["python", *(scripts[:1] or ["-m", "unittest", "-v", *paths])])


def _testing_part(line: str) -> str:
    """Without what else the line did, such as a commit, or a pipe that hides the exit code."""
    parts: list[str] = []
    for part in map(str.strip, _COMMAND.findall(line.partition("<<")[0])):
        if runs_tests(part) or _RUNS_SCRIPT.match(part):
            return " && ".join([*parts, re.sub(r" [\d&]?>+ ?\S+", "", part)])
        parts += [part] if _PREPARES.match(part) else []
    return ""


def _trial(
    evidence: Evidence, tests: Sequence[NewTest], lines: Sequence[str]
) -> tuple[str, int | None]:
    """The command that told, and how many fail. Raises `CommandError`, saying why none did."""
    run, work = evidence.run, _work(evidence)
    names = sorted({test.name for test in tests})
    # Under pytest, whatever starts it, the new tests run alone, and each is reported.
    selects = len(names) <= _MOST_SELECTED and all(map(str.isidentifier, names))
    options = shlex.join(["-rfEp", *(["-k", " or ".join(names)] if selects else [])])
    unclear: list[tuple[str, int | None]] = []
    with quick_copy_of(run, "tests") as copy:
        end = time.monotonic() + trial_seconds(run)

        def result_of(line: str, *, with_work: bool) -> Result:
            put_files(run, copy, {c.path: c.after if with_work else c.before for c in work})
            line = f'export PYTEST_ADDOPTS="$PYTEST_ADDOPTS "{shlex.quote(options)}\n{line}'
            result = copy.services.get(Check).run_line(line, end - time.monotonic(), run.checkpoint)
            if result.exit_code is None:
                raise CommandError(
                    "they take too long" if result.timed_out else f"their run {result.failure}"
                )
            return result

        for line in lines:
            old = result_of(line, with_work=False)
            failed = failures_among(tests, old.output) if old.failure else 0
            if "Ran 0 tests" in old.output:
                continue
            if failed == 0 and all(name in old.output for name in names):
                return line, 0
            # A failure counts only if it is the code's doing, and not the copy's or the command's.
            if failed == 0 or not result_of(line, with_work=True).failure:
                if failed:
                    return line, failed
                unclear.append((line, failed))  # It may not have run the new tests at all.
    if not unclear:
        raise CommandError("no command was found that passes them on a copy")
    return min(unclear, key=lambda pair: pair[1] is not None)
