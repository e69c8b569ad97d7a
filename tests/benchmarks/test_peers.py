"""The cost and time benchmark bills, times and judges every agent in the same way."""

import json
import sys

import pytest

from benchmarks.peers import script
from benchmarks.peers.billing import billed_tokens, prompt_of, tokens_of
from benchmarks.peers.figures import around, bars, figures_of
from benchmarks.peers.measure import Bench
from benchmarks.peers.server import ScriptedServer, Trace


def verdict(**bills):
    figures = {agent: {"billed at 50": bill} for agent, bill in bills.items()}
    return next(bar.verdict for bar in bars(figures, 0.1, 1) if "billed at 50 " in bar.measure)


def served(*prompts):
    with ScriptedServer("ours", 20) as server:
        for prompt in prompts:
            server.answer({"messages": [{"content": prompt}]}, 0)
    return server.trace


@pytest.mark.parametrize(
    ("previous", "tokens"), [("", 100), ("a" * 200, 55), ("a" * 200 + "b", 55), ("a" * 999, 10)]
)
def test_only_the_shared_start_of_a_prompt_is_billed_at_a_tenth(previous, tokens):
    assert billed_tokens(*tokens_of("a" * 400, previous)) == pytest.approx(tokens)


def test_the_same_words_cost_the_same_in_either_api():
    chat = {"messages": [{"role": "user", "content": "Hello"}]}
    parts = {"input": [{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]}
    assert prompt_of(chat) == prompt_of(parts) == "user\nHello"
    assert "strict" in prompt_of(chat | {"response_format": {"strict": True}})


def test_time_at_a_step_needs_the_whole_window_around_it():
    assert around(range(125), 100) == range(75, 125)
    assert not around(range(124), 100)


def test_one_lucky_run_does_not_decide_a_time():
    runs = [Trace(seconds, [seconds * 10] * 1025) for seconds in (1, 2, 9)]
    figures = figures_of(runs, runs)
    assert figures["start, s"] == 2
    assert figures["ms at 100"] == figures["ms at 150"] == figures["ms at 1,000"] == 20


def test_a_bar_is_held_against_the_best_peer_and_never_met_for_want_of_figures():
    assert verdict(ours=9, pi=10, codex=20) == "met"
    assert verdict(ours=9.6, pi=10, codex=20) == "missed"
    assert verdict(ours=1) == verdict(ours=None, pi=10) == "not measured"


def test_an_agent_that_drops_one_of_the_last_ten_notes_is_caught():
    assert served("Go.", script.note_end(1), script.note_end(2)).fault == "request 3 lacks note 1"


def test_a_handover_is_no_step_but_is_billed():
    trace = served("", "Write a handover", script.note_end(1) + "..")
    assert (trace.handovers, trace.billed_tokens) == (1, [0, 8])


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_floor_sends_what_ours_sent_and_a_handover_keeps_the_cache(tmp_path):
    bench = Bench(tmp_path, time_limit=100)
    ours, floor = bench.run("ours", 30), bench.run("floor", 30)
    assert (len(ours.own_ms), ours.handovers) == (30, 1)
    assert floor.billed_tokens == ours.billed_tokens
    assert floor.peak_megabytes[30] > 10
    changes = [*map(json.loads, (tmp_path / "requests-30.jsonl").read_text().splitlines())]
    [handover] = (each for each in changes if "Write a handover" in str(each))
    assert len(handover["messages"]) == 1  # The last of the request before, and no new step.
    assert sum("options" in change for change in changes) == 1
