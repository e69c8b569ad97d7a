"""The tests that the run added, tried on the original code. One that fails there shows a fix.

Tests inside the file that they test, as in Rust, are not tried: they would go with the new code.
"""

import re
import shlex
import time
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice
from typing import NamedTuple

from autoagent.core.errors import CommandError
from autoagent.core.events import Judged
from autoagent.core.prompts import render
from autoagent.core.records import FileChange
from autoagent.proof.evidence import Evidence
from autoagent.proof.named_tests import NewTest, added_tests, could_not_load, failures_among
from autoagent.proof.originals import put_files, quick_copy_of, trial_seconds
from autoagent.proof.time_limit import time_for_files
from autoagent.proof.weakened_tests import is_source, is_test, is_test_setting
from autoagent.sandbox.check import Check
from autoagent.sandbox.process import Result
from autoagent.workspace.disk import BULKY_FOLDERS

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
_PREPARES = re.compile(
    r"(?:cd|export|source|\.) |(?:npm|pnpm|yarn|bun) (?:run )?(?:build|compile)$"
    r"|(?:npx )?tsc\b|cmake (?!--install)|make(?: -j ?\d*| all| build)*$"
)
_OTHER_CODE = re.compile(r"\.(?:sql|html|j2|jinja2?|hbs|ejs|erb|tmpl|vue|svelte|graphql)$")
_COMPILED = re.compile(r"\.(?:so|dylib|pyd|node|wasm)$")
_MAY_BE_PRODUCT = re.compile(r"((?:.*/)?)(?:testing|specs?)/")
_COMMAND = re.compile(r"""(?:"[^"]*"|'[^']*'|>&|[^;&|\n])+""")


class _Trial(NamedTuple):
    line: str
    failed: int | None
    """On the original code, if that is known."""
    note: str
    fails_now: bool = False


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
    with time_for_files(run):
        tests = added_tests(
            {
                c.path: (evidence.text(c.before), evidence.text(c.after))
                for c in files[:MAX_TEST_FILES]
            }
        )
    old = (c.path for c in _work(evidence, tests) if c.before and c.path not in evidence.ignored)
    if not any(is_source(path) or _OTHER_CODE.search(path) for path in old):
        return
    if not (tests and (lines := list(dict.fromkeys(_commands(evidence, tests))))):
        return
    try:
        trial = _trial(evidence, tests, lines)
    except CommandError as error:
        trial = _Trial("", None, render("proof.untried_tests", why=str(error).rstrip(".")))
    run.recorder.record(
        Judged(
            layer="tests",
            claim=evidence.claim,
            files=_stamp(evidence),
            command=trial.line,
            failed=trial.failed,
            note=trial.note,
            doubts=(trial.note,) if trial.fails_now else (),
        )
    )


def _may_run_code(evidence: Evidence) -> bool:
    """Without asking, as the model's own command would."""
    policy, shell = evidence.run.policy, evidence.run.registry.find("execute_shell")
    return shell is not None and not (policy.refusal(shell) or policy.needs_approval(shell))


def _work(evidence: Evidence, tests: Sequence[NewTest]) -> list[FileChange]:
    """What to take back. The tests keep their settings, and any new file of data."""

    def is_work(change: FileChange) -> bool:
        path, states = change.path, [s for s in (change.before, change.after) if s]
        if is_test_setting(path) or _belongs_to_tests(path, tests):
            return False
        if path in evidence.ignored:  # What was built from the new code holds the fix too.
            is_built = bool(is_source(path) or _COMPILED.search(path))
            is_own = BULKY_FOLDERS.isdisjoint(path.split("/")) and "-packages/" not in path
            return is_built and is_own and all(s.kind == "file" and s.kept for s in states)
        return bool(change.before or is_source(path)) and all(s.kind != "folder" for s in states)

    # Sources come last, so that a build sees them as newer than what it made.
    work = filter(is_work, evidence.request.changes.values())
    return sorted(work, key=lambda change: change.path not in evidence.ignored)


def _belongs_to_tests(path: str, tests: Sequence[NewTest]) -> bool:
    """Code in a folder such as lib/testing is the product's, unless the new tests are there too."""
    folder = _MAY_BE_PRODUCT.match(path)
    if folder and is_source(path) and not any(test.path.startswith(folder[0]) for test in tests):
        return is_test(folder[1] + path[folder.end() :])
    return is_test(path)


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


def _trial(evidence: Evidence, tests: Sequence[NewTest], lines: Sequence[str]) -> _Trial:
    """By the command that tells most. Raises `CommandError`, saying why none told anything."""
    run, work = evidence.run, _work(evidence, tests)
    names = sorted({test.name for test in tests})
    # Under pytest, whatever starts it, the new tests run alone, and each is reported.
    selects = len(names) <= _MOST_SELECTED and all(map(str.isidentifier, names))
    options = shlex.join(["-rfEp", *(["-k", " or ".join(names)] if selects else [])])
    unclear: list[_Trial] = []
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
            new = result_of(line, with_work=True)
            if new.failure and (failing := failures_among(tests, new.output)):
                note = render("proof.failing_tests", total=len(tests), failed=failing)
                unclear.append(_Trial(line, None, note, fails_now=True))
            # A failure counts only if it is the code's doing, and not the copy's or the command's.
            elif failed == 0 or not new.failure:
                trial = _Trial(line, failed, _note(len(tests), failed, old.output))
                if failed or (failed == 0 and all(name in old.output for name in names)):
                    return trial
                unclear.append(trial)  # It may not have run the new tests at all.
    if not unclear:
        raise CommandError("no command was found that passes them on a copy")
    return min(unclear, key=lambda trial: (trial.failed is not None, trial.fails_now))


def _note(total: int, failed: int | None, output: str) -> str:
    unloaded = could_not_load(output)
    at_least = failed != total and (unloaded or "stopping after" in output)
    return render(
        "proof.new_tests", total=total, failed=failed, unloaded=unloaded, at_least=at_least
    )
