"""Whether the run's own `task_complete` counts, and what its outcome then says."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from copy import deepcopy
from typing import Any

from autoagent.core.errors import CommandError, Halt
from autoagent.core.events import Judged, Notice, Replied, RunEnded
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.engine.budget import HeldBack, check_caps
from autoagent.engine.run import Run
from autoagent.proof.asked_files import shortfalls
from autoagent.proof.baseline import of_check
from autoagent.proof.checking import put_back_protected, run_check
from autoagent.proof.claims import trace
from autoagent.proof.doubts import doubts_of
from autoagent.proof.evidence import Evidence
from autoagent.proof.new_tests import latest_trial, try_new_tests
from autoagent.proof.output import output_of

REVIEW_ROUNDS = 3
REVIEW_STEPS_KEPT, REVIEW_STEPS_AT_MOST = 15, 40
REVIEW_SHARE_KEPT = 0.2
_CHECK_LINES = 5


class Acceptance:
    """`accept` and its two halves raise `CommandError` to send a claim back."""

    def __init__(self, run: Run, later_steps: int, has_mail: Callable[[], bool]) -> None:
        """`later_steps` are those of the step cap that belong to later attempts.

        `has_mail` says whether a message from the user waits to be read.
        """
        self._run, self._later_steps, self._has_mail = run, later_steps, has_mail
        self._held = HeldBack(later_steps)
        if run.settings.verify:
            cap = run.state.started.step_cap
            own = cap - later_steps - run.state.steps if cap else 0
            self._held = HeldBack(later_steps + min(own // 3, REVIEW_STEPS_KEPT), REVIEW_SHARE_KEPT)
        run.reserved.held = self._held

    def accept(self, answer: str) -> None:
        """The cheap layers come first, so that a review is paid for only once they pass."""
        self._unless_mail()
        output_of(self._run.settings.output_schema, answer)
        if self._run.is_conversation and not Evidence(self._run).has_worked:
            return  # Only an answer. The user reads it now, with any doubts, and can reply.
        self._check()
        self._raise_doubts(answer)
        self._review(answer)
        self._unless_mail()  # A check or a review takes a while.

    def accept_from_member(self, answer: str) -> None:
        self._unless_mail()
        output_of(self._run.settings.output_schema, answer)
        self._raise_doubts(answer)
        self._unless_mail()

    def accept_from_team(self, answer: str) -> None:
        self._check()
        self._review(answer)

    def conclude(self, outcome: Outcome) -> Outcome:
        """The outcome with all that is known for and against it."""
        late: list[str] = []
        with suppress(Halt, CommandError):
            put_back_protected(self._run)
            if outcome.status in ("capped", "stuck") and (answer := self._standing_claim()):
                self._check()
                self._review(answer, last=True)
                late = [render("proof.cut_short", why=outcome.reason)]
                outcome = Outcome(status="completed", reason=answer)
        evidence = Evidence(self._run)
        check, found = evidence.last("check"), evidence.last("review")
        known: dict[str, Any] = {"requirements": found.requirements if found else ()}
        known["check_output"] = "\n".join(check.text.splitlines()[-_CHECK_LINES:]) if check else ""
        if outcome.status not in ("completed", "partial"):
            return outcome.model_copy(update=known)

        current = [j for j in (check, found) if j and j.claim == evidence.claim]
        unmet = [*(outcome.unmet or evidence.unmet_by_member)]
        owned_up = " ".join(unmet)
        lacking = shortfalls(evidence)
        unmet += [s.text for s in lacking if not (s.meant or s.name in owned_up)]
        unmet += [r.text for j in current for r in j.requirements if r.status == "unmet"]
        if not unmet and evidence.run.state.started.profile == "small":
            from autoagent.proof.failed_change import failed_change

            unmet = failed_change(evidence)
        traced = trace(evidence, outcome.reason)
        doubts = [
            *(render("proof.meant", what=s.text, why=s.meant) for s in lacking if s.meant),
            *doubts_of(evidence, outcome.reason),
            *traced.doubts,
            *(d for j in current for d in j.doubts),
            *late,
        ]
        # What was proven of the files says nothing of a later answer that left them as they were.
        passed = [j for j in current if j.passed and not _only_repeats(evidence, j.layer)]
        proof = [self._what_passed(judged) for judged in passed]
        last = self._run.fallbacks and not proof and self._run.recorder.journal.last(Replied)
        if last and self._run.is_step_down(last.model, None):
            doubts.append(render("proof.small_worker", name=last.model))
        known["proof_notes"] = tuple(self._notes(evidence, passed))
        with suppress(CommandError):
            known["output"] = output_of(self._run.settings.output_schema, outcome.reason)
        known |= {"unmet": tuple(unmet), "doubts": tuple(doubts), "proof": tuple(proof)}
        known |= {"claims": traced.claims, "cited": traced.cited}
        known |= {"status": "partial" if unmet else "completed"}
        return outcome.model_copy(update={**known, "verified": bool(proof) and not doubts + unmet})

    def _unless_mail(self) -> None:
        if self._has_mail() and self.has_room():
            raise CommandError(render("notices.message_waits"))

    def _what_passed(self, judged: Judged) -> str:
        if judged.layer == "check":
            return f"the check `{self._run.state.started.settings.check}`"
        return f"a review of each requirement ({len(judged.requirements)})"

    def _notes(self, evidence: Evidence, passed: Sequence[Judged]) -> Iterator[str]:
        settings, before = self._run.settings, of_check(self._run, evidence.request.before)
        used = [name for name, on in (("check", settings.check), ("review", settings.verify)) if on]
        if repeated := [layer for layer in used if _only_repeats(evidence, layer)]:
            yield render("proof.idle_follow_up", layers=repeated)
        has_passed = any(judged.layer == "check" for judged in passed)
        if before and has_passed and (before.failed or evidence.has_worked):
            yield before.note
        if trial := latest_trial(evidence):
            yield trial.note

    def _standing_claim(self) -> str | None:
        """A claim that was sent back only for doubts. It counts as if it had been repeated."""
        judged = Evidence(self._run).judged
        heard = [number for number, each in enumerate(judged) if each.layer == "doubts"]
        if heard and all(each.passed for each in judged[heard[-1] + 1 :]):
            return judged[heard[-1]].answer
        return None

    def _check(self) -> None:
        run = self._run
        put_back_protected(run)
        if not run.settings.check:
            return
        evidence = Evidence(run)
        judged = evidence.still_good("check") or run_check(run, evidence.claim)
        if not judged.passed:
            raise CommandError(
                render("notices.check_failed", check=run.settings.check, output=judged.text)
            )
        run.recorder.record(Notice(text=f"The check passed: {run.settings.check}"))

    def _doubts(self, evidence: Evidence, answer: str) -> list[str]:
        check = evidence.last("check", of_claim=True)
        return [*doubts_of(evidence, answer), *(check.doubts if check else ())]

    def _raise_doubts(self, answer: str) -> None:
        """The model hears each kind of objection once."""
        try_new_tests(Evidence(self._run))
        evidence = Evidence(self._run)
        heard = evidence.last("doubts", of_claim=True)
        if heard is None and self.has_room() and (heard := self._objection(evidence, answer)):
            self._run.recorder.record(heard)
        if heard:
            raise CommandError(render("proof.doubts", doubts=heard.doubts, topics=heard.topics))

    def _objection(self, evidence: Evidence, answer: str) -> Judged | None:
        earlier = [j for j in evidence.judged if j.layer == "doubts"]
        heard = {topic for j in earlier for topic in j.topics or ("doubts",)}
        trial = latest_trial(evidence)
        found: dict[str, Sequence[str]] = {
            "files": [each.text for each in shortfalls(evidence) if not each.meant],
            "doubts": self._doubts(evidence, answer),
            "claims": trace(evidence, answer).doubts,
            "tests": [render("proof.no_fix_shown", note=trial.note)]
            if trial and trial.failed == 0
            else (trial.doubts if trial else ()),
        }
        if self._run.is_conversation and (ended := self._run.recorder.journal.last(RunEnded)):
            known = ended.outcome.doubts  # The user has seen these, and has gone on.
            found = {topic: [t for t in texts if t not in known] for topic, texts in found.items()}
        if not any(texts and topic not in heard for topic, texts in found.items()):
            return None
        return Judged(
            layer="doubts",
            claim=evidence.claim,
            passed=False,
            answer=answer,
            doubts=tuple(text for texts in found.values() for text in texts),
            topics=tuple(topic for topic, texts in found.items() if texts),
        )

    def _review(self, answer: str, *, last: bool = False) -> None:
        run = self._run
        if not run.settings.verify:
            return
        evidence = Evidence(run)
        if _only_repeats(evidence, "review"):
            return
        if (judged := evidence.still_good("review")) is None:
            from autoagent.proof.review import review

            spare = (run.state.started.step_cap or 0) - evidence.claim - REVIEW_STEPS_AT_MOST
            run.reserved.held = HeldBack(max(self._later_steps, spare))
            try:
                lacking = [each.text for each in shortfalls(evidence)]
                doubts = [*self._doubts(evidence, answer), *trace(evidence, answer).doubts]
                judged = review(evidence, answer, [*lacking, *doubts])
            finally:
                run.reserved.held = self._held
        rounds = len({j.claim for j in (*evidence.judged, judged) if j.layer == "review"})
        unmet = [each for each in judged.requirements if each.status == "unmet"]
        if not unmet and run.settings.check and not Evidence(run).still_good("check"):
            self._check()  # The user has saved a file during the review.
        if unmet and not last and rounds <= REVIEW_ROUNDS and self.has_room():
            raise CommandError(render("proof.unmet", requirements=unmet))

    def has_room(self) -> bool:
        """Whether the caps allow another step like the last."""
        last = self._run.recorder.journal.last(Replied)
        assert last is not None
        reserved = deepcopy(self._run.reserved)
        reserved.add(1, last.usage.total, last.cost_usd or last.assumed_usd)
        try:
            check_caps(self._run.state, reserved)
        except Halt:
            return False
        return True


def _only_repeats(evidence: Evidence, layer: str) -> bool:
    """A follow-up has changed nothing in work that this check or review has accepted."""
    earlier, before = evidence.request.earlier.get(layer), evidence.request.before
    if earlier is None or evidence.has_worked:
        return False
    if layer == "check":
        return bool(of_check(evidence.run, earlier)) and not (before and before.failed)
    has_verdict = any(each.status == "met" for each in earlier.requirements)
    return has_verdict and evidence.last_review == earlier
