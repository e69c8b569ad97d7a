"""Running a saved job: by its script, or else by the model, which may then mend the script."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from datetime import date
from pathlib import Path

from autoagent.app.attempt import ENDINGS, outcome_of
from autoagent.app.inbox import stopping_when_asked
from autoagent.app.launch import Host
from autoagent.app.lifecycle import end
from autoagent.app.notify import Notifier
from autoagent.app.replay import CannotReplayError, NeedsModel, Replay, discard, is_data
from autoagent.config.acceptance import job_files
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.core.events import CHECK_CALL, RunEnded, RunStarted
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.settings import Option, Settings
from autoagent.core.text import clip_middle, listed, one_line
from autoagent.engine.recorder import Recorder
from autoagent.engine.run import Run
from autoagent.engine.tracking import close_workplace
from autoagent.jobs.baseline import Baseline, after_trusted_run, with_answer
from autoagent.jobs.files import (
    Trusted,
    goals_digest,
    script_digest,
    trust_as_written,
    write_script,
)
from autoagent.jobs.lifting import ignored_parameters, would_be_code
from autoagent.jobs.observation import Observation, programs_of
from autoagent.jobs.parameters import filled, variable_of
from autoagent.jobs.staleness import Comparison
from autoagent.jobs.state import JobState
from autoagent.models.pool import Models
from autoagent.proof.evidence import Evidence
from autoagent.runs.inbox import Inbox
from autoagent.runs.result import Result, result_of
from autoagent.workplace.copies import CannotCopyError

_MOST_REASONS, _SCRIPT_SHOWN = 6, 12_000


class JobRunner:
    def __init__(
        self, host: Host, saved: Trusted, values: Mapping[str, str], settings: Settings
    ) -> None:
        self._host, self._saved, self._values, self._settings = host, saved, values, settings
        self._job, self._workspace = saved.job, Path(settings.workspace)
        self.templates: Sequence[str] = saved.job.goals if values else ()
        self._state = JobState(host.home, saved.job.folder)
        self.memory = self._state.memory(self._workspace)
        is_current = self.memory.of == saved.proven_with
        self._last = (self.memory.baseline if is_current else None) or saved.baseline
        self._digest = script_digest(saved.script or "")
        self._reasons: list[str] = []
        self._news: dict[str, list[str]] = {}
        self._error = ""
        self._may_rest = False
        """Nothing is new for a job that adds to its files, so doing nothing is right."""

    def replay(self, settings: Settings, recorder: Recorder, notifier: Notifier) -> Result | None:
        if recorder.state.has_begun:
            discard(recorder, self._host.home)
        if self._saved.script is None or settings.no_replay:
            return None
        try:
            with ExitStack() as closing:
                outputs = list(self._last.wrote) if self._last else []
                replay = Replay(
                    self._host, settings, recorder, notifier, closing, self.templates, outputs
                )
                try:
                    with stopping_when_asked(replay.run, Inbox(recorder.journal.folder)):
                        found = self._play(replay, self._saved.script)
                except BaseException:
                    close_workplace(replay.run)
                    raise
                if isinstance(found, tuple):
                    outcome, baseline = found
                    return end(
                        replay.run, outcome, notifier, lambda r, o: self._keep(r, o, baseline)
                    )
                self._reasons = found[:_MOST_REASONS]
        except (NeedsModel, CannotCopyError) as error:
            self._reasons = [str(error)]
        except ENDINGS as ending:
            if not recorder.state.has_begun:
                raise
            discard(recorder, self._host.home)
            return _ended(recorder, notifier, outcome_of(ending))
        if recorder.state.has_begun:
            recorder.tell_user(f"The replay cannot be trusted. {' '.join(self._reasons)}")
            discard(recorder, self._host.home)
        return None

    def _play(self, replay: Replay, script: str) -> tuple[Outcome, Baseline] | list[str]:
        """The outcome and the next baseline, or the reasons to wake the model."""
        if reasons := list(self._objections(script)):
            return reasons
        seen = replay.perform(script)
        code = "\n".join(
            [script, *programs_of(seen, seen.written | (seen.opened or set())).values()]
        )
        compared = self._comparison(seen, code)
        self._news = compared.news() if self._last else {}
        is_same = compared.last.values == self._values and not compared.is_edited
        is_quiet = is_same and not (seen.error or any(compared.news().values()))
        self._may_rest = is_quiet and bool(compared.last.adds_to)
        if seen.error:
            self._error = clip_middle(seen.error, 2_000)
            return [f"The script failed: {seen.last_error_line}.", *compared.column_reasons()]
        defaults = {name: each.default for name, each in self._job.parameters.items()}
        proven = defaults | (self._saved.baseline.values if self._saved.baseline else {})
        ignored = ignored_parameters(code, self._values, proven)
        reasons = [f'The script does not go by the parameter "{name}".' for name in ignored]
        if reasons := reasons + compared.reasons():
            return reasons
        if isinstance(outcome := replay.finish(seen), str):
            return [outcome]
        outcome = _noting(outcome, f'Replayed the job "{self._job.name}", with no model.')
        if self._settings.verify:
            outcome = _noting(outcome, "It was not reviewed, since a review needs a model.")
        if unchecked := listed(compared.unchecked, 5):
            note = f"Not all of {unchecked} could be checked for changed columns and values."
            outcome = _noting(outcome, note)
        if compared.read and is_same and not compared.has_news:
            outcome = _noting(outcome, "None of its inputs is new since the last run.")
        goals = goals_digest(self._goals(self._values), self._settings)
        return outcome, compared.next_baseline(self._digest, goals)

    def _comparison(self, seen: Observation, code: str) -> Comparison:
        last = self._last or Baseline(day=date.today(), script="", goals="")
        outputs = [filled(path, self._values) for path in self._job.outputs]
        is_edited = last.script != self._digest
        proven, left = self._saved.baseline.read if self._saved.baseline else {}, self.memory.left
        return Comparison(last, seen, code, self._values, outputs, left, is_edited, proven)

    def _goals(self, values: Mapping[str, str]) -> list[str]:
        defaults = {n: p.default for n, p in self._job.parameters.items() if p.default is not None}
        return [filled(goal, {**defaults, **values}) for goal in self._job.goals]

    def _objections(self, script: str) -> Iterator[str]:
        """Those that are known before the script runs."""
        saved, last = self._saved, self._last
        if saved.proven_with and not saved.baseline:
            yield "The job's baseline.json is missing, or is not the one that its script names."
        goals = last and goals_digest(self._goals(last.values), self._settings)
        if last and last.script == self._digest and last.goals != goals:
            yield "The goals have changed since the script was made."
        for name, value in self._values.items():
            is_proven = saved.baseline and saved.baseline.values.get(name) == value
            if not is_proven and variable_of(name) in script and would_be_code(script, value):
                yield f'The script may paste "{name}" into a command, where it would not stay text.'

    def _keep(self, run: Run, outcome: Outcome, baseline: Baseline) -> Outcome:
        if outcome.status == "completed":
            of = self._saved.proven_with
            memory = after_trusted_run(self.memory, run.state.changes, of, baseline)
            self.memory = with_answer(memory, outcome.reason)
        return outcome

    def brief(self, models: Models) -> str:
        named = self._host.environment.setting(self._settings, "model")
        if not named and models.is_embedded():
            # The job was not made with that one, and a missing key should not download it.
            raise UsageError("No key is set. Set one, or name a model with ", Option("model"))
        return render(
            "jobs.woken",
            reasons=self._reasons,
            error=self._error,
            news={kind: listed(names, 20) for kind, names in self._news.items() if names},
            answer=self.memory.answer,
            script=clip_middle(self._saved.script or "", _SCRIPT_SHOWN).strip(),
            advice=advice(self._values),
        )

    def unwoken(self, recorder: Recorder, notifier: Notifier, why: BaseException) -> Result:
        discard(recorder, self._host.home)
        outcome = outcome_of(why)
        if outcome.status == "failed":
            reason = (
                f"The replay cannot be trusted, so nothing was changed. {' '.join(self._reasons)} "
                f"No model could be woken: {outcome.reason}"
            )
            outcome = outcome.model_copy(update={"reason": reason})
        return _ended(recorder, notifier, outcome)

    def afterwards(self, run: Run, outcome: Outcome) -> Outcome:
        if self._reasons:
            outcome = _noting(outcome, f"The model was woken. {' '.join(self._reasons)}")
        ends = run.recorder.journal.find(RunEnded)
        if outcome.status != "completed" or any(e.outcome.status == "completed" for e in ends):
            return outcome  # A follow-up is no part of the job.
        try:
            outcome = _noting(outcome, self._mend(run, outcome))
        except (CannotReplayError, AutoagentError, KeyboardInterrupt) as error:
            why = str(error).rstrip(".") or "you stopped that"
            outcome = _noting(outcome, f"The job's script was not updated, because {why}.")
            if undone := self._left_undone(run):
                update = {"status": "partial", "unmet": (undone,), "verified": False}
                return outcome.model_copy(update=update)
        self.memory = with_answer(self.memory, outcome.reason)
        return outcome

    def _left_undone(self, run: Run) -> str | None:
        """After a replay that was thrown away, the last run's result is not this one's."""
        starts = run.recorder.journal.find(RunStarted)
        if self._may_rest or not (self._last and starts[0].is_replay):
            return None
        outputs = [filled(path, self._values) for path in self._job.outputs]
        written = set(filter(is_data, run.state.changes))
        for path in outputs:
            with suppress(OSError):  # It may have been written with what it held.
                is_new = (self._workspace / path).stat().st_mtime > starts[0].time
                written.update([path] if is_new else [])
        if outputs and written.isdisjoint(outputs):
            return f"Bring {listed(outputs, 5)} up to date: neither the script nor the model did"
        if not written and (self._last.wrote or self._is_idle(run)):
            return "Do the job on today's files: neither the script nor the model did"
        return None

    def _is_idle(self, run: Run) -> bool:
        """The model looked at nothing, so it can only have repeated the last answer."""
        last, is_shown_files = self._last, run.state.started.profile == "small"
        if is_shown_files or not (last and (last.read or last.looked_at or last.pages)):
            return False
        return all(
            call.result.name in ("task_complete", CHECK_CALL)
            for call in Evidence(run).request_calls
        )

    def _mend(self, run: Run, outcome: Outcome) -> str:
        from autoagent.app.job_trial import Trial

        saved, job, environment = self._saved, self._job, self._host.environment
        if self._is_idle(run):
            raise CannotReplayError("the model did no work")
        if outcome.doubts:
            raise CannotReplayError("the run has doubts")
        trial = Trial(
            self._host,
            run.recorder,
            run.settings,
            outcome.reason,
            job.parameters,
            self._values,
            self._last,
        )
        proven = trial.prove()
        outputs = (filled(path, self._values) for path in job.outputs)
        if lacking := [path for path in outputs if path not in proven.baseline.wrote]:
            raise CannotReplayError(f"the model's steps do not write {listed(lacking, 5)}")
        if self._last and self._last.wrote and not proven.baseline.wrote:
            raise CannotReplayError("the model's steps write no file")
        if saved.script and _is_general(saved.baseline) and not _is_general(proven.baseline):
            typed = next(h.literal for h in proven.baseline.holds if h.on in ("inputs", "day"))
            raise CannotReplayError(
                f'the model typed "{one_line(typed, 60)}", which holds only now'
            )
        goals = goals_digest(self._goals(self._values), self._settings)
        baseline = proven.baseline.model_copy(update={"goals": goals})
        with self._state.updating():
            if job_files(job.folder, environment).content != saved.files.content:
                raise CannotReplayError("the job was changed meanwhile")
            is_same = script_digest(proven.script) == self._digest
            if saved.script and not is_same:
                (kept := self._state.folder / f"script-before-{run.id}.py").write_text(saved.script)
            of = write_script(job.folder, proven.script, baseline)
            trust_as_written(job.folder, environment)
        self.memory = after_trusted_run(self.memory, run.state.changes, of, baseline)
        if is_same:
            return f'The model confirmed the script, and the job "{job.name}" was updated.'
        said = (
            f'The model mended the script, the mend replays, and the job "{job.name}" was updated.'
        )
        return f"{said} The old script is {kept}." if saved.script else said


def advice(values: Mapping[str, str]) -> str:
    return render("jobs.repeated", variables={variable_of(n): v for n, v in values.items()})


def _is_general(baseline: Baseline | None) -> bool:
    return not (baseline and any(hold.on in ("inputs", "day") for hold in baseline.holds))


def _noting(outcome: Outcome, note: str) -> Outcome:
    return outcome.model_copy(update={"proof_notes": (*outcome.proof_notes, note)})


def _ended(recorder: Recorder, notifier: Notifier, outcome: Outcome) -> Result:
    recorder.record(RunEnded(outcome=outcome))
    notifier.ended(result := result_of(recorder.state))
    return result
