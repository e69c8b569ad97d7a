"""Getting one completion: under the caps, and through the server's faults."""

import random
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from autoagent.core.errors import AutoagentError, Halt
from autoagent.core.events import Adapted, Notice, Spent, Thinking
from autoagent.core.model import Completion, PassingFaultError, RefusedFeatureError, Request
from autoagent.core.records import Usage
from autoagent.engine.budget import check_caps, seconds_left
from autoagent.engine.frame import Frame
from autoagent.memory.tokens import correction

RETRIES = 10
# A server that has never answered is more often a wrong address than a passing fault.
RETRIES_AT_FIRST_CONTACT = 5
FIRST_WAIT_SECONDS = 0.5
LONGEST_WAIT_SECONDS = 60.0
LONGEST_RETRY_AFTER_SECONDS = 900.0


@dataclass(frozen=True)
class Answer:
    text: str
    finish_reason: str | None
    usage: Usage
    cost_usd: float | None


@contextmanager
def request_reply(
    frame: Frame, request: Request, size: int, *, is_step: bool, cached: int = 0
) -> Iterator[Answer]:
    """Ask the frame's model. Record the answer inside the block, while its place is held.

    `size` is the request in our tokens, and `cached` how much of it the server has seen.
    """
    run, model = frame.run, frame.model
    tokens = int(size * run.corrections.get(model.name, 1.0))
    expected = Usage(input_tokens=tokens, cached_tokens=min(cached, tokens))
    cost = _expected_cost(frame, expected)
    with run.in_flight:
        with run.recorder.lock:
            run.promised.add(is_step, tokens, cost)
            try:
                check_caps(run.state, run.promised)
            except Halt:
                run.promised.add(-is_step, -tokens, -cost)
                raise
        try:
            completion = _complete(frame, request, expected)
        except BaseException:
            with run.recorder.lock:
                run.promised.add(-is_step, -tokens, -cost)
            raise
    usage = completion.usage or _estimate(frame, expected, completion.text)
    run.corrections[model.name] = correction(size, usage.input_tokens)
    price = model.price(usage)
    with run.recorder.lock:
        run.promised.add(-is_step, -tokens, -cost)
        yield Answer(completion.text, completion.finish_reason, usage, price)


def _expected_cost(frame: Frame, expected: Usage) -> float:
    if not frame.run.settings.max_cost:
        return 0.0
    if (cost := frame.model.price(expected)) is None:
        frame.run.recorder.tell_user(
            f"The price of {frame.model.name} is unknown, so --max-cost cannot hold. "
            "Use --max-tokens."
        )
    return cost or 0.0


def _estimate(frame: Frame, asked: Usage, text: str) -> Usage:
    return Usage(input_tokens=asked.input_tokens, output_tokens=frame.run.tokens.count(text))


def _complete(frame: Frame, request: Request, expected: Usage) -> Completion:
    run, model = frame.run, frame.model
    known = run.state.refused.get(model.name, set())
    dropped: list[str] = []
    failures = 0
    while True:
        run.checkpoint()
        run.recorder.record(Thinking(frame=frame.id))
        try:
            refused = {*known, *dropped}
            completion = model.complete(request, refused, run.checkpoint, seconds_left(run.state))
        except RefusedFeatureError as refusal:
            dropped.append(refusal.feature)
        except PassingFaultError as fault:
            if fault.partial or fault.usage:  # It was written, so it is billed.
                usage = fault.usage or _estimate(frame, expected, fault.partial)
                spent = Spent(
                    frame=frame.id, model=model.name, usage=usage, cost_usd=model.price(usage)
                )
                run.recorder.record(spent)
                check_caps(run.state, run.promised)
            failures += 1
            _back_off(frame, fault, failures)
        except AutoagentError as error:
            raise Halt("failed", str(error)) from error
        else:
            # Remembered only now: a refusal that named nothing was a guess until this worked.
            if dropped:
                run.recorder.record(
                    Adapted(frame=frame.id, model=model.name, refused=tuple(dropped))
                )
            return completion


def _back_off(frame: Frame, fault: PassingFaultError, failures: int) -> None:
    run = frame.run
    run.checkpoint()
    doubtful = bool(fault.cure) and frame.model.name not in run.corrections
    retries = RETRIES_AT_FIRST_CONTACT if doubtful else RETRIES
    if failures > retries:
        raise Halt("failed", f"{fault} {fault.cure or f'Gave up after {retries} retries.'}")
    first = run.environment.seconds("AUTOAGENT_RETRY_SECONDS", FIRST_WAIT_SECONDS)
    wait = min(first * 2 ** (failures - 1 - doubtful), LONGEST_WAIT_SECONDS) * random.uniform(
        0.8, 1
    )
    wait = max(wait, fault.wait or 0)
    if wait > LONGEST_RETRY_AFTER_SECONDS:
        raise Halt(
            "failed", f"{fault} It asks for a wait of {wait / 60:,.0f} minutes: resume then."
        )
    text = f"{fault} Retry {failures} of {retries} in {wait:.1f} s."
    run.recorder.record(Notice(frame=frame.id, text=text))
    run.threads.sleep(min(wait, max(seconds_left(run.state) or wait, 0)))
