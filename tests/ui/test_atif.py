"""`export --atif`. Harbor's own validator is run by `benchmarks/harbor/trial.py`."""

import json
from pathlib import Path

import pytest

from tests.scripted import call, done


def test_a_trajectory_holds_children_costs_and_undone_steps(play, again, cli, workspace):
    run = play(
        call("start_agent", name="Ann", task="Count.", prompt="Count."),
        call("execute_python_code", code="print(agent.run('Add up.'))"),
        done("7"),
        done("Seven."),
        call("write_to_file", file="a.txt", text="7"),
        done(),
        flags=["--price", "1,2"],
    )
    again("undo", "--to-step", 4)
    assert cli("export", "--atif", "-o", "t.json", "-w", workspace).code == 0
    root = json.loads(Path("t.json").read_text())
    (ann,) = root["subagent_trajectories"]
    (self_call,) = ann["subagent_trajectories"]
    for parent, child in ((root, ann), (ann, self_call)):
        step = next(step for step in parent["steps"] if step["source"] == "agent")
        (result,) = step["observation"]["results"]
        assert result["subagent_trajectory_ref"] == [{"trajectory_id": child["trajectory_id"]}]
        assert result["source_call_id"] == step["tool_calls"][0]["tool_call_id"]
    assert root["final_metrics"]["total_cost_usd"] == pytest.approx(run.result["cost_usd"])
    assert [step["extra"]["step"] for step in root["steps"] if "undone" in step["extra"]] == [5, 6]


def test_the_format_must_be_named(cli):
    run = cli("export", "-o", "t.json")
    assert (run.code, "--atif" in run.err) == (2, True)
