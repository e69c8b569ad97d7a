import re
import threading
import time

import pytest

from autoagent.sandbox.guest.answers import Expected
from tests.sandbox.sandboxes import confined
from tests.scripted import call, done


def cell(code, **args):
    return call("execute_python_code", code=code, **args)


def by_subtask(root, **scripts):
    """Plays one script for the root frame, and one for each subtask, found by its text."""

    def respond(request):
        tasks = re.findall(r"^Subtask: (\w+)", request.text, re.M)
        return (scripts[tasks[-1]] if tasks else root).pop(0)

    return respond


@pytest.mark.parametrize(
    ("return_type", "wrong", "right", "value"),
    [
        (int, ['"7"', "7.5", "true", "seven"], "7", 7),
        (bool, ["1", "yes"], "false", False),
        (float, ['"1.5"'], "2", 2.0),
        (list[str], ["[1]", "a, b"], '```json\n["a"]\n```', ["a"]),
        (dict[str, int], ['{"a": "1"}', "[]"], '{"a": 1}', {"a": 1}),
        (str, [], '"7"', '"7"'),
    ],
)
def test_answers_are_validated_strictly(return_type, wrong, right, value):
    expected = Expected(return_type)
    assert repr(expected.parse(right)) == repr(value)
    for answer in wrong:
        with pytest.raises(TypeError, match="wrong type"):
            expected.parse(answer)


def test_a_wrong_answer_goes_back_to_the_child_whose_steps_the_parent_never_sees(play, server):
    code = """
from pydantic import BaseModel
class City(BaseModel):
    name: str
    people: int
print("asking")
agent.run("Name a city", City).people + 1
"""
    run = play(
        cell(code),
        cell("print('scratch ' + 'work')"),
        done('{"name": "Lima", "people": "many"}'),
        done('{"name": "Lima", "people": 9}'),
        done(),
    )
    assert run.results[0] == "scratch work"
    assert "people: Input should be a valid integer" in run.results[1]
    assert run.results[3] == "asking\n10"
    assert '"required": ["name", "people"]' in server.requests[1].last
    assert "scratch" not in server.requests[-1].text


def test_a_child_uses_its_parents_variables_and_hands_back_any_object(play, server):
    run = play(
        cell("class Box: pass\nbox = Box()\nagent.run('Fetch it', Box) is box"),
        done("a box"),
        cell("agent.finish('a box')"),
        cell("agent.finish(agent.run('Ask further')); print('unreached')"),
        cell("agent.finish(box)"),
        done(),
    )
    assert "object of type Box" in server.requests[1].last
    assert "call agent.finish" in run.results[0]
    assert "instance of Box" in run.results[1]
    assert run.results[2:5] == ["The answer was handed back."] * 2 + ["True"]


def test_a_child_that_gives_up_is_an_exception(play):
    code = "try:\n    agent.run('Try')\nexcept SubtaskError as error:\n    print(error)"
    run = play(cell(code), call("give_up", reason="Too hard."), done())
    assert run.results[1] == "The subtask ended as gave_up: Too hard."


def test_waiting_for_a_child_does_not_use_up_the_cells_time(play):
    def slowly(request):
        time.sleep(0.7)
        return done("late")

    run = play(cell("1"), cell("agent.run('Wait')", timeout=0.5), slowly, done())
    assert run.results[2] == "late"


def test_a_child_that_crashes_the_kernel_fails_its_parents_cell_but_keeps_its_answer(play):
    run = play(
        cell("agent.run('Count', int)"),
        cell("import os; os._exit(1)"),
        cell("agent.finish(42)"),
        cell("1 + 1"),
        done(),
    )
    assert "lost its kernel" in run.results[2]
    assert run.results[2].endswith("A subtask answered: 42")
    assert run.results[3].endswith("2")


def test_a_cap_in_a_child_ends_the_run_whatever_the_code_catches(play):
    code = "while True:\n    try: agent.run('Go on')\n    except BaseException: pass"
    run = play(cell(code), done("a"), done("b"), flags=["--max-steps", "3"])
    assert (run.result["status"], run.result["steps"]) == ("capped", 3)


def test_map_runs_in_parallel_and_keeps_the_answers_beside_a_failure(play, server, tmp_path):
    confined(tmp_path, "landlock")
    together = threading.Barrier(3, timeout=30)

    def met(reply):
        return lambda request: (together.wait(), reply)[1]

    def answer_from_code(request):
        assert re.search("Read-only file system|Permission denied", request.last)
        return cell("agent.finish([dir().count('secret')])")

    server.respond = by_subtask(
        [cell("secret = 1; agent.map(['a', 'b', 'c'], list[int])"), cell("agent.results"), done()],
        a=[met(cell("open('made', 'w')")), answer_from_code],
        b=[met(call("give_up", reason="No."))],
        c=[met(done('["3"]')), done("[3]")],
    )
    run = play()
    assert run.results[-3].endswith("tasks[1] ended as gave_up: No.")
    assert run.results[-2] == "[[0], None, [3]]"
    assert run.result["files"] == []


def test_a_misused_self_call_says_what_to_pass(play):
    mistakes = {
        "agent.run('a', 'int')": "return_type must be a type",
        "agent.run(' ')": "cannot be empty",
        "agent.map('abc')": "must be a list of str",
        "agent.map(['a'] * 201)": "at most 200 tasks",
        "agent.map(['a'], type('Box', (), {}))": "JSON values only",
    }
    run = play(*map(cell, mistakes), done())
    for result, said in zip(run.results, mistakes.values(), strict=False):
        assert said in result
    assert run.result["steps"] == len(mistakes) + 1
