"""Getting one completion: under the caps, and through the server's faults."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from autoagent.core.errors import Halt, halt_on_error
from autoagent.core.events import Adapted, Notice, Spent, Thinking
from autoagent.core.model import Completion, Model, RefusedFeatureError, Request, TransientError
from autoagent.core.records import Usage
from autoagent.engine.budget import check_caps, seconds_left
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.memory.tokens import correction
from autoagent.models.retries import next_retry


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
    cost = expected_cost(run, model, expected)
    with run.in_flight:
        with run.recorder.lock:
            run.reserved.add(is_step, tokens, cost)
            try:
                check_caps(run.state, run.reserved)
            except Halt:
                run.reserved.add(-is_step, -tokens, -cost)
                raise
        try:
            with halt_on_error():
                completion = _complete(frame, request, expected)
        except BaseException:
            with run.recorder.lock:
                run.reserved.add(-is_step, -tokens, -cost)
            raise
    usage = completion.usage or _estimate(frame, expected, completion.text)
    run.corrections[model.name] = correction(size, usage.input_tokens)
    price = model.price(usage)
    with run.recorder.lock:
        run.reserved.add(-is_step, -tokens, -cost)
        yield Answer(completion.text, completion.finish_reason, usage, price)


def expected_cost(run: Run, model: Model, expected: Usage) -> float:
    """What counts against `--max-cost` while a request is under way."""
    if not run.settings.max_cost:
        return 0.0
    if (cost := model.price(expected)) is None:
        run.recorder.tell_user(
            f"The price of {model.name} is unknown, so --max-cost cannot hold. Use --max-tokens."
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
            now = replace(request, refused={*known, *dropped}, seconds_left=seconds_left(run.state))
            completion = model.complete(now, run.checkpoint)
        except RefusedFeatureError as refusal:
            dropped.append(refusal.feature)
        except TransientError as fault:
            if fault.partial or fault.usage:  # It was written, so it is billed.
                usage = fault.usage or _estimate(frame, expected, fault.partial)
                spent = Spent(
                    frame=frame.id, model=model.name, usage=usage, cost_usd=model.price(usage)
                )
                run.recorder.record(spent)
                check_caps(run.state, run.reserved)
            failures += 1
            _back_off(frame, fault, failures)
        else:
            # Remembered only now: a refusal that named nothing was a guess until this worked.
            if dropped:
                run.recorder.record(
                    Adapted(frame=frame.id, model=model.name, refused=tuple(dropped))
                )
            return completion


def _back_off(frame: Frame, fault: TransientError, failures: int) -> None:
    run = frame.run
    run.checkpoint()
    doubtful = bool(fault.cure) and frame.model.name not in run.corrections
    wait, text = next_retry(fault, failures, run.environment, doubtful=doubtful)
    run.recorder.record(Notice(frame=frame.id, text=text))
    run.threads.sleep(min(wait, max(seconds_left(run.state) or wait, 0)))
