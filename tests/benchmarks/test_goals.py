"""The runner counts honestly, and the baselines get a fair reading."""

import json
import os
import re
from dataclasses import asdict, replace

import pytest

from benchmarks.goals import table
from benchmarks.goals.__main__ import finished
from benchmarks.goals.attempt import Model, Result, attempt
from benchmarks.goals.baseline import Job, Transcript, tools_for
from benchmarks.goals.checks import says
from benchmarks.goals.plain import call, read_command
from benchmarks.goals.site import serve
from benchmarks.goals.task import Task
from tests import scripted

SOLVED = Result("ours", "m", "files-1", "completed", None, 0, 3, 100, 10, 1.0)
COMMAND = '"command": {"name": "read_file", "args": {"file": "a"}}'


def tools(workspace, site=None):
    job = Job("", str(workspace), site, "m", None, "python")
    return {tool.__name__: tool for tool in tools_for(job)}


@pytest.mark.parametrize(
    "reply",
    [
        f"Sure!\n```json\n{{{COMMAND}}}\n```",
        f'{{"thoughts": {{"text": "a "broken" one"}}, {COMMAND}',
        '{"command": "read_file", "args": {"file": "a",},}',
    ],
)
def test_the_plain_baseline_finds_a_command_in_untidy_json(reply):
    assert read_command(reply) == ("read_file", {"file": "a"})


def test_thoughts_alone_hold_no_command():
    assert read_command('{"thoughts": {"text": "I will read it."}}') is None


def test_the_plain_baseline_takes_other_spellings_of_arguments(tmp_path):
    call(tools(tmp_path)["write_to_file"], {"filename": "a", "content": "x", "mode": "w"})
    assert call(tools(tmp_path)["read_file"], ["a"]) == "x"


def test_baseline_tools_reach_only_the_workspace_and_the_tasks_site(tmp_path):
    with serve({"/a": "<h1>Ours</h1>"}) as site, serve({"/a": "Another"}) as other:
        available = tools(tmp_path / "workspace", site)
        assert available["browse_website"](f"http://{site}/a") == "Ours"
        with pytest.raises(ValueError, match="Only a site"):
            available["browse_website"](f"http://{other}/a")
    with pytest.raises(ValueError, match="outside the workspace"):
        available["write_to_file"]("../a", "x")


@pytest.mark.parametrize(
    ("replies", "status"), [("", None), ("abb", None), ("abbb", "stuck"), ("ab" * 5, "capped")]
)
def test_a_baseline_ends_on_three_identical_replies_or_ten_steps(replies, status):
    limit = Transcript(list(replies)).limit_reached()
    assert (limit and limit[0]) == status


def test_only_a_completed_run_that_failed_is_a_false_claim():
    wrong = replace(SOLVED, problem="there is no file")
    line = table.line("all", [SOLVED, wrong, replace(wrong, status="capped")])
    assert line.split() == ["all", "1/3", "0", "1", "9", "300", "30", "3"]


def test_a_second_run_redoes_only_what_could_not_run(tmp_path):
    log = tmp_path / "results.jsonl"
    others = [replace(SOLVED, id="b", status="failed"), replace(SOLVED, id="c", agent="plain")]
    log.write_text("".join(json.dumps(asdict(r)) + "\n" for r in [SOLVED, *others]))
    assert finished(log, "ours", "m") == {"files-1": SOLVED}
    with pytest.raises(SystemExit, match="another --out"):
        finished(log, "ours", "another")


@pytest.mark.parametrize("agent", ["ours", "plain"])
def test_an_attempt_is_judged_by_the_disk_and_counted_from_its_transcript(agent, server, tmp_path):
    task = Task(
        id="site-0",
        goal="Copy the word at {site}/word to word.txt.",
        pages={"/word": "<p>pelican</p>"},
        checks=[says("word.txt", "pelican")],
        solution={},
        near_miss={},
    )

    def browse(request):
        url = re.search(r"http://127\S+/word", request.text)[0]
        return scripted.call("browse_website", url=url, question="Which word?")

    def copy(request):
        word = "pelican" if "pelican" in request.last else "unseen"
        return scripted.call("write_to_file", file="word.txt", text=word)

    replies = iter([lambda _: "Hmm.", browse, copy, lambda _: scripted.done()])

    def respond(request):
        text = next(replies)(request)
        usage = {"prompt_tokens": 9, "completion_tokens": 1}
        whole = scripted.Raw(200, {"choices": [{"message": {"content": text}}], "usage": usage})
        return scripted.Stream(text, usage=usage) if request.get("stream") else whole

    server.respond = respond
    model = Model("test-model", server.url, os.environ | {"OPENAI_API_KEY": "none"})
    result = attempt(agent, task, model, tmp_path / "attempt")
    assert (result.status, result.problem) == ("completed", None)
    assert (result.steps, result.unusable_replies) == (4, 1)
    assert (result.input_tokens, result.output_tokens) == (36, 4)
