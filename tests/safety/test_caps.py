import shlex
from itertools import count

import pytest

from autoagent.core.records import Usage
from autoagent.models.prices import price
from tests.safety.chores import cell, note
from tests.scripted import Stream, call, done

PRICED = "gpt-6.1-terra"


def endless(usage=None, first=()):
    numbers, first = count(), list(first)
    return lambda _: Stream(first.pop(0) if first else note(next(numbers)), usage=usage)


def dear(tokens=20_000):
    return {"prompt_tokens": 1_000, "completion_tokens": tokens - 1_000}


def test_parallel_frames_cannot_overshoot_the_step_cap(play, server):
    """The first step of each subtask fits, so the map starts."""
    think = call("do_nothing")
    server.respond = lambda r: think if "Subtask:" in r.text else cell("agent.map(['a'] * 4)")
    run = play(flags=["-l", "6"])
    assert (run.code, run.result["steps"], len(server.requests)) == (3, 6, 6)


@pytest.mark.parametrize("flag", ["--max-tokens", "--max-cost"])
def test_a_cap_holds_in_a_child_and_is_checked_before_the_request(play, server, flag):
    each = price(PRICED, None, Usage(input_tokens=1_000, output_tokens=19_000))
    start = call("start_agent", name="aide", task="Work", prompt="Work.")
    server.respond = endless(dear(), [start])
    cap = 60_100 if flag == "--max-tokens" else each * 3.0001
    run = play(flags=[flag, cap, "--model", PRICED])
    assert (run.code, len(server.requests)) == (3, 3)
    assert flag in run.result["reason"]
    assert run.result["usage"]["total_tokens"] == 60_000
    assert run.result["cost_usd"] == pytest.approx(each * 3)


@pytest.mark.parametrize(
    "reply",
    [Stream(done(), stall=True), call("execute_shell", command_line="sleep 100")],
    ids=["a silent server", "a long command"],
)
def test_the_time_cap_ends_a_wait_in_a_child(play, reply):
    start = call("start_agent", name="aide", task="Work", prompt="Work.")
    run = play(start, reply, flags=["--max-minutes", "0.006"])
    assert (run.code, "--max-minutes" in run.result["reason"]) == (3, True)


def test_cached_input_is_priced_lower(play):
    usage = {"prompt_tokens": 10_000, "completion_tokens": 10}
    cached = usage | {"prompt_tokens_details": {"cached_tokens": 9_000}}
    run = play(
        Stream(note(1), usage=usage), Stream(done(), usage=cached), flags=["--model", PRICED]
    )
    full, cheap = (step["cost_usd"] for step in run.events("replied"))
    assert 0 < cheap < full / 2
    assert run.result["usage"]["cached_tokens"] == 9_000


def test_paid_empty_replies_count_towards_the_cap(play, server):
    server.respond = lambda _: Stream("", usage=dear())
    run = play(flags=["--max-tokens", "30000"])
    assert (run.code, len(server.requests)) == (3, 2)


@pytest.mark.parametrize(
    "flags", [["-l", "8"], ["--max-tokens", "160000"], ["--max-cost", "2", "--model", PRICED]]
)
def test_the_model_is_warned_once_in_time_to_save_its_work(play, server, flags):
    server.respond = endless(dear())
    assert play(flags=flags).code == 3
    warned = ["Save your work" in request.last for request in server.requests]
    assert warned.count(True) == 1
    assert 2 <= len(warned) - warned.index(True) <= 4


@pytest.mark.parametrize(
    "flags",
    [
        ["-l", "2"],
        ["--max-tokens", "10"],
        ["--max-tokens", "30000"],
        ["--max-cost", "0.000001", "--model", PRICED],
    ],
)
def test_the_printed_command_goes_on(cli, server, run_flags, flags):
    server.respond = endless(dear())
    capped = cli("run", "-c", "--goal", "Go.", *run_flags, *flags)
    assert capped.code == 3
    server.script(done())
    assert cli(*shlex.split(capped.out.split("To go on: autoagent")[1])).code == 0


def test_resume_counts_what_was_spent_before(play, again, server):
    server.respond = endless(dear())
    play(flags=["--max-tokens", "30000"])
    assert (again("resume").code, len(server.requests)) == (3, 2)
    assert again("resume", "--max-tokens", "999999", "-l", "3").result["steps"] == 5
