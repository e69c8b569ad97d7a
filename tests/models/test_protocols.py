"""Native calls, end to end. The server refuses any request that its protocol would."""

import json
import os
import sqlite3
from itertools import count
from pathlib import Path

import pytest
from PIL import Image

from tests.protocols import Said, tools
from tests.safety.crashes import Crash, crashing
from tests.scripted import Raw, call, done, events

APIS = ["chat", "responses", "messages"]
FINISH = ("task_complete", {"reason": "Done."})
each_api = pytest.mark.parametrize("api", APIS)


def note(text):
    return "append_to_file", {"file": "log.txt", "text": f"{text}\n"}


def native(api, *more):
    return ["--api", api, "--format", "tools", *more]


def statuses(run):
    return [e["status"] for e in run.events("call_finished") if not e["from_code"]]


@pytest.fixture
def log(workspace):
    return lambda: (workspace / "log.txt").read_text().split()


@pytest.fixture
def again(cli, workspace):
    return lambda *args: cli(*args, "--json", "-w", workspace)


@each_api
def test_calls_run_in_order_and_each_gets_its_result(play, again, server, workspace, log, api):
    Image.new("RGB", (2, 2)).save(workspace / "dot.png")
    look, broken = ("read_file", {"file": "dot.png"}), ("append_to_file", '{"file": "log.txt", "t')
    run = play(
        tools(note("a"), broken, ("no such!", {}), look, note("b"), FINISH, thinking="Plan it."),
        tools(note("c"), FINISH, note("never")),
        flags=native(api, "--vision"),
    )
    assert (run.code, log()) == (0, ["a", "b", "c"])
    assert statuses(run) == ["ok", "error", "error", "ok", "ok", "skipped", "ok", "ok", "skipped"]
    assert run.events("replied")[0]["decision"]["thoughts"]["reasoning"] == "Plan it."
    second = json.dumps(server.requests[1])
    assert ("Plan it." in second, "image/png" in second) == (True, True)
    assert again("undo", "--to-step", 1).code == 0
    assert log() == ["a", "b"]
    server.script(tools(FINISH))
    assert again("resume", "--no-vision").code == 0
    assert "Plan it." in (last := json.dumps(server.requests[-1]))
    assert "image/png" not in last


@each_api
def test_reasoning_goes_back_only_to_the_model_that_made_it(play, again, server, api):
    play(tools(note("a"), thinking="Mine alone."), flags=native(api, "-l", 1))
    server.script(tools(note("b"), note("c"), thinking="By another."))
    assert again("resume", "--model", "gemini-x").code == 3
    assert "Mine alone." not in json.dumps(server.requests[-1])
    server.script(tools(FINISH))
    assert again("resume", "--model", "test-model").code == 0
    last = json.dumps(server.requests[-1])
    assert ("Mine alone." in last, "By " in last) == (True, False)


def test_tools_are_the_default_on_messages_and_stay_with_the_run(play, again, server):
    play(tools(note("a"), note("b")), flags=["--api", "messages", "-l", 1])
    server.script(tools(FINISH))
    assert again("resume", "--api", "responses").code == 0
    assert json.dumps(server.requests[-1]).count('"type": "function_call"') == 2


@pytest.mark.parametrize("api", APIS[1:])
def test_the_json_format_keeps_reasoning_and_asks_claude_for_none(play, server, api):
    flags = ["--api", api, "--format", "json", "--model", "claude-x"]
    run = play(Said(text=call("do_nothing"), thinking="Hm."), done(), flags=flags)
    assert (run.code, "Hm." in json.dumps(server.requests[1])) == (0, True)
    first = server.requests[0]
    assert "reasoning" not in first.system + json.dumps(first.get("text"))


@pytest.mark.parametrize(
    ("stored", "effects", "outcomes"),
    [(False, ["a", "b", "c"], ["ok"] * 4), (True, ["a"], ["ok", "unknown", "skipped", "ok"])],
    ids=["between two calls", "as the second begins"],
)
def test_a_kill_inside_a_reply_repeats_no_call(play, again, log, stored, effects, outcomes):
    second = crashing(lambda e: e.type == "call_started" and e.index == 1, stored=stored)
    with second, pytest.raises(Crash):
        play(tools(*map(note, "abc")), tools(FINISH), flags=native("messages"))
    assert (again("resume").code, log()) == (0, effects)
    assert statuses(again("show")) == outcomes


def test_feedback_or_a_stop_at_the_prompt_holds_back_the_rest(cli, server, run_flags, again, log):
    server.script(tools(*map(note, "abc")), tools(*map(note, "de")), tools(FINISH))
    flags = [*run_flags, *native("chat"), "--goal", "Go"]
    run = cli("run", *flags, stdin="y\nNot that one.\nn\n")
    assert (run.code, run.out.count("Command   append_to_file")) == (130, 5)
    assert f"with test-model on {server.url}" in run.out.splitlines()[0]
    assert server.requests[1].last == "Feedback from the user: Not that one."
    assert (again("resume", "-c").code, log()) == (0, ["a"])


@each_api
def test_arguments_that_cannot_be_read_exactly_run_nothing(play, api):
    deep = "[" * 500 + "]" * 500
    odd = [f'{{"a": {deep}}}', '{"a": 1e999}', '{"a": "\\ud83d"}', '{"a": 1, "a": 2}', "[1]"]
    run = play(tools(*(("do_nothing", args) for args in odd)), tools(FINISH), flags=native(api))
    assert [text.startswith("This call did not run") for text in run.results[:-1]] == [True] * 5
    assert run.code == 0


def test_text_alone_is_asked_about_once_and_completes_nothing(play, server):
    quoted = f"I could send {done()} now."
    run = play("All done!", tools(note("a")), quoted, "Really done.", flags=native("messages"))
    assert (run.result["status"], run.result["steps"]) == ("stuck", 4)
    assert "call task_complete" in server.requests[1].last
    assert "Really done." in run.result["reason"]


@each_api
def test_a_cut_or_refused_reply_runs_nothing_and_a_refusal_is_not_sent_again(play, server, api):
    cut, refused = tools(note("a"), stop="length"), tools(note("b"), stop="refusal", text="No.")
    run = play(cut, refused, flags=native(api))
    assert (run.code, len(server.requests), run.events("call_started")) == (1, 2, [])
    assert "refused the request" in run.result["reason"]
    assert len(run.events("spent")) == 1


def test_self_calls_and_sub_agents_work_between_the_calls_of_a_reply(play, server, log):
    cell = ("execute_python_code", {"code": "print(agent.run('Name a bird.'))"})
    start = ("start_agent", {"name": "aide", "task": "Help", "prompt": "Note it."})
    run = play(
        tools(note("a"), cell, start, note("c"), thinking="Split it."),
        tools(("task_complete", {"reason": "Heron"}), thinking="Easy."),
        Said(stop="refusal"),
        tools(FINISH),
        flags=native("messages"),
    )
    assert (run.code, log()) == (0, ["a", "c"])
    assert "Heron" in server.requests[-1].last
    assert "refused the request" in server.requests[-1].last


def test_a_team_and_its_report_hold_every_call(play, cli, workspace, log):
    Path("team.yaml").write_text(
        "mode: pipeline\nmembers:\n  - {name: one, role: Works}\n  - {name: two, role: Ends}\n"
    )
    replies = tools(note("first"), note("second"), FINISH), tools(note("third"), FINISH)
    assert play(*replies, flags=native("responses", "--team", "team.yaml")).code == 0
    assert cli("report", "-w", workspace, "-o", "page.html").code == 0
    page = Path("page.html").read_text()
    assert (log(), page.count(">append_to_file<")) == (["first", "second", "third"], 3)


def test_the_results_of_one_reply_share_the_window_and_can_be_paged(play, server, workspace):
    for number in range(12):
        (workspace / f"{number}.txt").write_text("".join(f"{number}:{n} " for n in range(2_000)))

    def page_the_last(request):
        offset = int(request.last.split("offset=")[1].split(")")[0])
        return tools(("read_result", {"step": 1, "offset": offset}))

    reads = tools(*(("read_file", {"file": f"{number}.txt"}) for number in range(12)))
    run = play(
        reads, page_the_last, tools(FINISH), flags=native("chat", "--context-tokens", 16_000)
    )
    assert not [e for e in run.events("compacted") if not e["whole"]]
    head, page = run.results[11].split("\n[…")[0], run.results[12].split("\n[Next")[0]
    assert (workspace / "11.txt").read_text().startswith(head + page)


def test_repeats_inside_one_reply_get_a_warning_before_they_end_the_run(play, server):
    server.respond = lambda _: tools(*[("read_file", {"file": "none.txt"})] * 8)
    run = play(flags=native("chat"))
    assert (run.result["status"], run.result["steps"]) == ("stuck", 2)


def test_a_command_that_is_not_declared_is_reached_through_one_tool(play, server):
    indirect = ("use_command", {"name": "do_nothing", "args": {}})
    run = play(tools(indirect), tools(FINISH), flags=native("chat", "--context-tokens", 5_000))
    declared = [tool["function"]["name"] for tool in server.requests[0]["tools"]]
    assert "use_command" in declared
    assert (run.events("call_finished")[0]["name"], statuses(run)) == ("do_nothing", ["ok", "ok"])
    assert server.requests[1]["messages"][2]["tool_calls"][0]["function"]["name"] == "use_command"


@pytest.mark.parametrize("api", APIS[1:])
def test_a_secret_in_a_reply_runs_as_asked_and_is_never_stored(play, server, log, monkeypatch, api):
    monkeypatch.setenv("DB_PASSWORD", secret := 'pä"ss-12345678')
    run = play(
        tools(note("a"), note(secret), thinking="Kept."),
        tools(note("b"), thinking=f"It is {secret}."),
        tools(FINISH),
        flags=native(api),
    )
    assert (run.code, log()) == (0, ["a", secret, "b"])
    [journal] = Path(os.environ["AUTOAGENT_HOME"]).rglob("journal.sqlite")
    stored = str(sqlite3.connect(journal).execute("SELECT data FROM events").fetchall())
    assert "12345678" not in stored + run.out + json.dumps(server.requests)
    assert "Kept." in json.dumps(server.requests[-1])


def test_signatures_that_are_refused_are_dropped_and_later_ones_are_sent(play, server):
    stale = Raw(400, {"error": {"message": "messages.1: Invalid `signature` in `thinking` block"}})
    old, new = tools(note("a"), thinking="Old one."), tools(note("b"), thinking="New one.")
    assert play(old, stale, new, tools(FINISH), flags=native("messages")).code == 0
    last = json.dumps(server.requests[-1])
    assert ("Old one." in last, "New one." in last) == (False, True)


def test_over_100_steps_claude_reads_most_of_its_input_from_the_cache(play, server, workspace):
    for number in range(100):
        (workspace / f"{number}.txt").write_text(f"{number} " + "Reeds by the water. " * 100)
    replies = [tools(("read_file", {"file": f"{n}.txt"}), thinking=f"Now {n}.") for n in range(100)]
    flags = ["--api", "messages", "--model", "claude-sonnet-5-5", "-l", 101]
    replies.append(tools(FINISH))
    server.respond = lambda r: "Reading on." if "Write a handover" in r.last else replies.pop(0)
    run = play(flags=flags)
    usage, written = run.result["usage"], 30 * len(server.requests)
    assert (run.code, run.result["steps"], bool(run.events("compacted"))) == (0, 101, True)
    assert usage["cached_tokens"] >= 0.8 * usage["input_tokens"]
    cost = usage["cached_tokens"] * 0.1 + usage["cache_write_tokens"] * 2.5 + written * 10
    assert run.result["cost_usd"] == pytest.approx(cost / 1e6)


def test_the_cache_is_found_again_after_a_reply_with_many_calls(play):
    many = tools(*(("search_files", {"text": f"word{n}"}) for n in range(15)))
    run = play(tools(note("a")), many, tools(FINISH), flags=native("messages"))
    _, second, third = (reply["usage"] for reply in run.events("replied"))
    assert third["cached_tokens"] == second["input_tokens"]


def test_a_stated_charge_and_a_broken_stream_are_counted(play):
    thinking = {"choices": [{"delta": {"reasoning": "Let me think. " * 500}}]}
    charged = {"prompt_tokens": 10, "completion_tokens": 5, "total_tokens": 90, "cost": 0.25}
    run = play(events(thinking), Said(text=done(), usage=charged), flags=["--price", "0,1000"])
    [broken], [replied] = run.events("spent"), run.events("replied")
    assert broken["cost_usd"] == broken["usage"]["output_tokens"] / 1000 > 1
    assert (replied["cost_usd"], replied["usage"]["output_tokens"]) == (0.25, 80)


def test_a_cost_cap_with_no_price_says_how_to_give_one(play, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "key-of-a-gateway")
    assert "--price 2,10" in play(done(), flags=["--max-cost", 1]).err
    assert play(flags=["--max-cost", 1, "--price", "$5000, 1"]).result["status"] == "capped"
    assert "--price cannot be" in play(flags=["--price", "cheap"]).err


def test_endless_reasoning_is_cut_off_as_a_long_reply_is(play, monkeypatch):
    monkeypatch.setattr("autoagent.models.providers.stream.MAX_REPLY_CHARACTERS", 1_000)
    run = play(events(*[{"choices": [{"delta": {"reasoning_content": "Hm" * 50}}]}] * 20), done())
    assert (run.code, [bool(e["problem"]) for e in run.events("replied")]) == (0, [True, False])


def test_content_may_be_a_list_of_parts(play):
    thinking = {"type": "thinking", "thinking": [{"type": "text", "text": "Simple."}]}
    message = {"content": [thinking, {"type": "text", "text": done()}]}
    run = play(Raw(200, {"choices": [{"message": message, "finish_reason": "stop"}]}))
    assert (run.code, run.events("replied")[0]["decision"]["thoughts"]["reasoning"]) == (
        0,
        "Simple.",
    )


def test_calls_that_share_an_index_are_still_told_apart(play, log):
    ids = count()

    def piece(name, args):
        whole = {"index": 0, "id": f"c{next(ids)}", "function": {"name": name, "arguments": args}}
        return {"choices": [{"delta": {"tool_calls": [whole]}}]}

    ending = {"choices": [{"delta": {}, "finish_reason": "stop"}]}
    stream = events(piece(*note("a")), piece(*note("b")), piece(*FINISH), ending)
    assert (play(stream, flags=native("chat")).code, log()) == (0, ["a", "b"])
