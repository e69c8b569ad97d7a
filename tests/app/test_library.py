import asyncio
import re
from pathlib import Path

import pytest

import autoagent
from autoagent import Agent, AutoagentError
from tests.scripted import call, done

PAGE = (Path(__file__).parents[2] / "docs/library.md").read_text()
EXAMPLES = re.findall(r"```python\n(.*?)```", PAGE, re.S)
POEM = [call("write_to_file", file="poem.txt", text="Rain."), done()]


def save_the_count(request):
    return call("write_to_file", file="tea.txt", text=request.last.splitlines()[1])


SCRIPTS = [
    ([call("stock_of", product="tea"), save_the_count, done("4")], "completed ['tea.txt'] 4"),
    ([call("delete_file", file="a"), done()], "delete_file finished\ntask_complete finished"),
    (POEM, "capped completed"),
    (POEM, "completed"),
]


@pytest.fixture(autouse=True)
def _served(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)


@pytest.mark.parametrize(
    ("example", "script"), list(zip(EXAMPLES, SCRIPTS, strict=True)), ids=range(4)
)
def test_the_documented_examples_run(server, capsys, example, script):
    replies, printed = script
    server.script(*replies)
    exec(example, {"__name__": "example"})
    assert capsys.readouterr().out.strip() == printed


def test_the_page_lists_exactly_the_public_names():
    listed = re.findall(r"^\| `(\w+)", PAGE, re.M)
    assert sorted(listed) == sorted(autoagent.__all__)
    assert all(getattr(autoagent, name) for name in listed)


def test_it_runs_inside_a_running_event_loop_as_in_a_notebook(server):
    async def cell():
        return Agent("Work it out.").run()

    server.script(call("execute_python_code", code="6 * 7"), lambda request: done(request.last))
    assert "42" in asyncio.run(cell()).reason


def test_stop_from_a_callback_ends_the_run_resumably(server):
    server.script(*POEM)
    agent = Agent("Write.", on_event=lambda event: event.type == "call_finished" and agent.stop())
    assert agent.run().status == "stopped"
    assert Agent().resume().status == "completed"
    assert len(server.requests) == 2


def test_a_callback_that_raises_fails_the_run_and_names_the_error(server):
    server.script(*POEM)
    result = Agent("Write.", on_event=lambda event: event.type == "replied" and 1 / 0).run()
    assert (result.status, result.files) == ("failed", [])
    assert "ZeroDivisionError" in result.reason


def test_a_misspelt_option_names_the_right_one():
    with pytest.raises(AutoagentError, match='Did you mean "max_steps"'):
        Agent("Go.", maxsteps=3)
