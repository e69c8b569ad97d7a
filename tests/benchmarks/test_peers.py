"""The cost and time benchmark bills, times and judges every agent in the same way."""

import json
import sys
from dataclasses import replace

import pytest

from benchmarks.peers import script
from benchmarks.peers.billing import billed_tokens, prompt_of
from benchmarks.peers.figures import Figures, bars, figures_of, own_ms
from benchmarks.peers.measure import PEERS, Bench
from benchmarks.peers.server import ScriptedServer, Trace

OURS = Figures(1025, 1.0, 5.0, 5.0, 6.0, billed_tokens=100, peak_megabytes=80)
PEER = Figures(500, 2.0, 30.0, 45.0, None, billed_tokens=1000, peak_megabytes=160)


def verdict(measure, ours=OURS, peer=PEER):
    figures = {"ours": ours} | dict.fromkeys(PEERS if peer else [], peer)
    return next(bar.verdict for bar in bars(figures, 0.1, 1.0) if bar.measure.startswith(measure))


@pytest.mark.parametrize(
    ("previous", "tokens"), [("", 100), ("a" * 200, 55), ("a" * 200 + "b", 55), ("a" * 999, 10)]
)
def test_only_the_shared_start_of_a_prompt_is_billed_at_a_tenth(previous, tokens):
    assert billed_tokens("a" * 400, previous) == pytest.approx(tokens)


def test_the_same_words_cost_the_same_in_either_api():
    chat = {"messages": [{"role": "user", "content": "Hello"}]}
    parts = {"input": [{"role": "user", "content": [{"type": "input_text", "text": "Hello"}]}]}
    assert prompt_of(chat) == prompt_of(parts) == "user\nHello"
    assert "strict" in prompt_of(chat | {"response_format": {"strict": True}})


def test_time_at_a_step_needs_the_whole_window_around_it():
    assert own_ms(range(1, 126), 100) == 100.5
    assert own_ms(range(1, 125), 100) is None


def test_one_lucky_run_does_not_decide_a_time():
    runs = [Trace(seconds, [seconds * 10] * 1025) for seconds in (1, 2, 9)]
    figures = figures_of(runs, runs)
    assert figures.start_seconds == 2
    assert figures.ms_at_100 == figures.ms_at_150 == figures.ms_at_1000 == 20


def test_a_peer_that_stopped_short_can_settle_a_win_but_not_a_loss():
    dear, short = replace(OURS, billed_tokens=900), replace(PEER, steps=400)
    assert verdict("Input billed", OURS, short) == "met"
    assert verdict("Input billed", dear, short) == "undecided"
    assert verdict("Input billed", dear, PEER) == "missed"


def test_a_bar_is_never_met_for_want_of_figures():
    assert verdict("Input billed", peer=None) == "not measured"
    assert verdict("Peak memory", replace(OURS, steps=100)) == "not measured"


def test_an_agent_that_skips_the_reading_is_caught():
    with ScriptedServer("ours", 5) as server:
        for content in ("Go.", script.note_end(1), "No such file."):
            server.answer({"messages": [{"role": "user", "content": content}]}, 0)
    assert server.trace.fault == "request 3 lacks the note just read"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_the_floor_sends_the_requests_that_ours_sent(tmp_path):
    bench = Bench(tmp_path, time_limit=100)
    ours, floor = bench.run("ours", 3), bench.run("floor", 3)
    assert len(ours.own_ms) == 3
    assert floor.billed_tokens == ours.billed_tokens
    assert floor.peak_megabytes[3] > 10
    changes = map(json.loads, (tmp_path / "requests-3.jsonl").read_text().splitlines())
    assert ["options" in change for change in changes] == [True, False, False, False]
