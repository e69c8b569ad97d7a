"""Getting one reply: under the caps, and through the server's faults."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

from autoagent.core.errors import AutoagentError, Halt, halt_on_error
from autoagent.core.events import Adapted, Notice, Spent, Streamed, Thinking
from autoagent.core.model import (
    BlankReplyError,
    DeclinedError,
    Meter,
    Model,
    QuotaError,
    RefusedFeatureError,
    Reply,
    Request,
    TransientError,
    UnavailableError,
    UserTurn,
)
from autoagent.core.prompts import render
from autoagent.core.records import Usage
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.engine.budget import check_caps, check_wait, seconds_left
from autoagent.engine.fallback import ModelFailedError, wait_before_retry
from autoagent.engine.frame import Frame
from autoagent.engine.run import Run
from autoagent.models.prices import ASSUMED
from autoagent.models.retries import Retries

_SHOW_EVERY_SECONDS = 0.1


@dataclass(frozen=True)
class Answer:
    reply: Reply
    usage: Usage
    cost_usd: float | None
    assumed_usd: float
    is_reported: bool
    """The usage is the server's own count."""

    def as_spent(self, frame: Frame) -> Spent:
        """For an answer that is no step."""
        return Spent(
            frame=frame.id,
            model=frame.model.name,
            usage=self.usage,
            cost_usd=self.cost_usd,
            assumed_usd=self.assumed_usd,
        )


@contextmanager
def request_reply(
    frame: Frame,
    request: Request,
    size: int,
    *,
    is_step: bool,
    cached: int = 0,
    patient: bool = True,
) -> Iterator[Answer]:
    """Ask the frame's model. Record the answer inside the block, while its place is held.

    `size` is the request in our tokens, and `cached` how much of it the server has seen.
    Unless `patient`, a passing fault is raised and not waited out. If it is, and the run has
    fallbacks, a fault that another model may not have is raised as `ModelFailedError`.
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
                answer = _complete(frame, request, expected, patient, is_step)
        except BaseException:
            with run.recorder.lock:
                run.reserved.add(-is_step, -tokens, -cost)
            raise
    run.corrections.setdefault(model.name, 1.0)
    with run.recorder.lock:
        run.reserved.add(-is_step, -tokens, -cost)
        yield answer


def expected_cost(run: Run, model: Model, expected: Usage) -> float:
    """What counts against `--max-cost` while a request is under way."""
    if not run.settings.max_cost:
        return 0.0
    if (cost := model.price(expected)) is not None:
        return cost
    is_fallback = any(model.name == each.name for each in run.fallbacks)
    cure = Option("fallback_models", "NAME price=2,10") if is_fallback else Option("price", "2,10")
    run.recorder.tell_user(
        f"The price of {model.name} is unknown, so --max-cost assumes a high one: "
        f"${ASSUMED.input:g} a million tokens of input and ${ASSUMED.output:g} of output, unless "
        f"the server states its charge. Give the real one as in {cure}."
    )
    return model.assumed_price(expected)


def _billed(frame: Frame, reply: Reply, meter: Meter, expected: Usage) -> Answer:
    """Where the server has not counted all of it, our own count stands in."""
    usage = meter.usage or Usage(input_tokens=expected.input_tokens)
    if not (meter.is_final and usage.output_tokens):
        written = frame.run.tokens.count("".join(meter.written) or reply.text)
        usage = usage.model_copy(update={"output_tokens": max(usage.output_tokens, written)})
    cost, run = meter.cost_usd, frame.run
    # A gateway states 0 for a model whose price it does not know, and the user may know it.
    is_given = frame.model.has_given_price or run.environment.setting(run.settings, "price")
    if cost is None or (cost == 0 and is_given):
        cost = frame.model.price(usage)
    assumed = frame.model.assumed_price(usage) if cost is None else 0.0
    return Answer(reply, usage, cost, assumed, meter.usage is not None)


def _ask_once(frame: Frame, request: Request, expected: Usage) -> Answer:
    run, meter = frame.run, Meter()
    shown = time.monotonic()

    def on_chunk() -> None:
        nonlocal shown
        run.checkpoint()
        if meter.written and time.monotonic() - shown > _SHOW_EVERY_SECONDS:
            shown = time.monotonic()
            said, reasoning = ("".join(meter.parts[name]) for name in ("said", "reasoning"))
            text = "".join(meter.written[:2_000])
            run.recorder.record(Streamed(frame=frame.id, text=text, said=said, reasoning=reasoning))

    try:
        complete = partial(frame.model.complete, request, on_chunk, meter)
        if run.is_conversation:  # So that a turn can be cancelled while the server is silent.
            reply = run.threads.first_done([run.threads.start(complete)]).result()
        else:
            reply = complete()
        if reply.stop == "refusal":
            said = f" ({one_line(reply.text, 200)})" if reply.text.strip() else ""
            raise DeclinedError(
                f"{frame.model.name} or its content filter refused the request{said}. "
                "It was not sent again."
            )
    except BaseException:
        if meter.written or meter.usage:  # It was begun, so it is billed.
            run.recorder.record(_billed(frame, Reply(""), meter, expected).as_spent(frame))
        raise
    return _billed(frame, reply, meter, expected)


def _after_blanks(request: Request, blanks: int) -> Request:
    """Each try differs from the last. In JSON mode, some models write nothing but spaces."""
    *earlier, last = request.turns
    if not blanks or not isinstance(last, UserTurn):
        return request
    text = f"{last.text}\n\n{render('replies.blank', count=blanks)}".lstrip()
    schema = request.schema if blanks == 1 else None
    return replace(request, turns=[*earlier, last._replace(text=text)], schema=schema)


def _complete(
    frame: Frame, request: Request, expected: Usage, patient: bool, is_step: bool
) -> Answer:
    run, model = frame.run, frame.model
    known = run.state.refused.get(model.name, set())
    dropped: list[str] = []
    retries = Retries(run.settings, run.environment, has_answered=model.name in run.corrections)
    began, failures, blanks = time.monotonic(), 0, 0
    thinking = partial(Thinking, format=model.format, context_tokens=frame.context_tokens)
    while True:
        run.checkpoint()
        run.recorder.record(thinking(frame=frame.id, is_step=is_step))
        spent = run.state.usage
        try:
            now = replace(request, refused={*known, *dropped}, seconds_left=seconds_left(run.state))
            answer = _ask_once(frame, _after_blanks(now, blanks), expected)
        except RefusedFeatureError as refusal:
            dropped.append(refusal.feature)
        except AutoagentError as fault:
            # A fallback that cannot take the request must not end what the others could finish.
            is_its_own = isinstance(fault, UnavailableError) or frame.is_on_fallback
            if patient and run.fallbacks and is_its_own:
                raise ModelFailedError(fault, time.monotonic() - began) from fault
            raise
        except TransientError as fault:
            if not patient:
                raise
            if billed := run.state.usage != spent:
                check_caps(run.state, run.reserved)
            run.checkpoint()
            failures, blanks = failures + 1, blanks + isinstance(fault, BlankReplyError)
            if run.fallbacks:
                lost = time.monotonic() - began
                if (wait := wait_before_retry(frame, fault, failures, lost)) is None:
                    raise ModelFailedError(fault, lost, billed=billed) from fault
                text = f"{fault} Asking {model.name} again in {wait:.1f} s."
            else:
                wait, text = retries.after(fault, billed=billed)
            if isinstance(fault, QuotaError):
                check_wait(run.state, str(fault), wait)
            if retries.is_outage:
                run.recorder.tell_user(text)  # Once, however many tries and frames there are.
            else:
                run.recorder.record(Notice(frame=frame.id, text=text))
            run.threads.sleep(min(wait, max(seconds_left(run.state) or wait, 0)))
        else:
            # Remembered only now: a refusal that named nothing was a guess until this worked.
            if dropped:
                run.recorder.record(
                    Adapted(frame=frame.id, model=model.name, refused=tuple(dropped))
                )
            return answer
