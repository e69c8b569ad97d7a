import asyncio
import re
import sys
import time
from pathlib import Path

import pytest

from autoagent import Agent, AutoagentError, command
from tests.scripted import call, done

HEAD = "from autoagent import CommandError, Effect, command\n"
SHOUT = HEAD + '@command(effect="read")\ndef shout(text: str):\n    return text.upper()\n'
DOCS = Path(__file__).parents[2] / "docs" / "plugins.md"


@pytest.fixture
def plugin(tmp_path):
    def write(source, folder=tmp_path):
        (folder / "extra.py").write_text(source)
        return ["--plugin", folder / "extra.py"]

    return write


def test_the_manuals_plugin_works_from_the_model_and_from_code(play, plugin):
    source = re.search(r"```python\n(.*?)```", DOCS.read_text(), re.S)[1]
    code = call("execute_python_code", code="count_words('a b') * 21")
    run = play(call("count_words", text="a b c"), code, done(), flags=plugin(source))
    assert run.results[0] == "3"
    assert "42" in run.results[1]


def test_a_plugin_may_print_fail_and_use_its_own_types(play, plugin):
    source = f"""from __future__ import annotations
{HEAD}from dataclasses import dataclass
from autoagent.commands.read import read_file
print("loading")
@dataclass
class Point:
    x: int
@command(effect=Effect.READ)
async def far(point: Point):
    raise CommandError(f"{{point.x}} is too far.")
"""
    run = play(call("far", point={"x": 9}), done(), flags=plugin(source))
    assert run.results[0] == "9 is too far."


def test_an_async_command_works_beside_a_running_loop(server, workspace):
    @command(effect="read")
    async def later(n: int):
        await asyncio.sleep(0)
        return n * 111

    async def notebook():
        options = {"workspace": workspace, "base_url": server.url}
        return Agent("Go", commands=[later], **options).run()

    server.script(call("later", n=7), done())
    assert asyncio.run(notebook()).status == "completed"
    assert "777" in server.requests[1].last


def test_a_command_that_executes_needs_allow_by_name(play, plugin):
    flags = plugin(SHOUT.replace('"read"', '"execute"'))
    held = play(call("shout", text="a"), done(), flags=[*flags, "--allow", "execute"])
    assert "refused" in held.results[0]
    assert "--allow shout" in held.events("notice")[0]["text"]
    assert (
        play(call("shout", text="a"), done(), flags=[*flags, "--allow", "shout"]).results[0] == "A"
    )


def test_a_programs_commands_are_checked_like_a_plugins(workspace):
    @command(effect="read")
    def total(*numbers: int): ...

    with pytest.raises(AutoagentError, match=r'line \d+, command "total".*by name'):
        Agent("Go", commands=[total], workspace=workspace).run()


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("def broken(:", "line 2, failed to load: SyntaxError"),
        ("\nimport nothing_here", "line 3, failed to load: ModuleNotFoundError"),
        ("import sys; sys.exit(0)", "line 2, failed to load: it called sys.exit"),
        ("def plain(): ...", "has no commands"),
        ("@command\ndef f(): ...", "line 2.*Write @command"),
        ("@command(effect='run')\ndef f(): ...", "line 2.*the effects are read"),
        ("@command(effect='read')\ndef f(**options): ...", r"line 2.*\*\*options"),
        ("@command(effect='read')\ndef f(a, /): ...", "line 2.*by name"),
        ("@command(effect='read')\ndef f(): yield", "line 2.*cannot yield"),
        ("@command(effect='read')\ndef f(a: 'Lost'): ...", "line 2.*Lost"),
        ("class T: ...\n@command(effect='read')\ndef f(a: T): ...", "line 3.*no JSON form"),
        ("@command(effect='read')\ndef read_file(): ...", "line 2.*already a built-in"),
        ("@command(effect='execute')\ndef web(): ...", "line 2.*cannot be a name"),
        ("f = command(effect='read')(lambda: 1)", "line 2.*cannot be a name"),
    ],
)
def test_a_broken_plugin_is_named_with_its_line(play, plugin, server, body, said):
    run = play(flags=plugin(HEAD + body))
    assert (run.code, server.requests) == (2, [])
    assert re.search(f"extra.py.*{said}", run.err)


@pytest.fixture
def install(monkeypatch):
    def put(folder, source=SHOUT, target="shouting"):
        (info := folder / "shouting-1.0.dist-info").mkdir(parents=True)
        (info / "entry_points.txt").write_text(f"[autoagent.commands]\nloud = {target}\n")
        (folder / "shouting.py").write_text(source)
        monkeypatch.syspath_prepend(folder)

    yield put
    sys.modules.pop("shouting", None)


@pytest.mark.parametrize("target", ["shouting", "shouting:shout"])
def test_an_installed_plugin_loads_by_itself(play, install, tmp_path, target):
    install(tmp_path / "site", target=target)
    assert play(call("shout", text="hi"), done()).results[0] == "HI"


def test_a_broken_installed_plugin_is_named(play, install, tmp_path):
    install(tmp_path / "site", source="\n1 / 0")
    assert re.search(r'"loud".*shouting-1.0.*line 2.*ZeroDivisionError', play().err)


def test_no_entry_point_is_taken_from_the_current_folder(play, install):
    install(Path.cwd(), source="raise SystemExit")
    assert play(done()).code == 0


def test_a_module_in_the_current_folder_cannot_pose_as_a_plugin(
    play, install, tmp_path, monkeypatch
):
    install(tmp_path / "site")
    Path("shouting.py").write_text("raise SystemExit")
    monkeypatch.syspath_prepend(Path.cwd())
    run = play(done())
    assert (run.code, "is skipped" in run.events("notice")[0]["text"]) == (0, True)


def test_python_dash_m_imports_nothing_from_the_current_folder(spawn):
    Path("typer.py").write_text("raise SystemExit(9)")
    assert spawn("--version").wait() == 0


def test_a_plugin_that_a_run_changed_is_refused_until_the_user_saves_it(
    play, cli, plugin, server, workspace
):
    flags = [*plugin(SHOUT, workspace), "-l", 1]
    play(call("append_to_file", file="extra.py", text="# mine\n"), flags=flags)
    for refused in (cli("resume", "-w", workspace), play(flags=flags)):
        assert (refused.code, "Refusing to load the plugin" in refused.err) == (2, True)
    time.sleep(0.02)
    (workspace / "extra.py").touch()
    time.sleep(0.03)
    server.script(done(), done())
    assert cli("resume", "-w", workspace).code == 0
    assert cli("resume", "-w", workspace, "-m", "Again").code == 0


def test_an_unchanged_plugin_in_the_workspace_is_loaded_on_resume(play, cli, plugin, workspace):
    flags = plugin(SHOUT, workspace)
    time.sleep(0.03)
    play(call("write_to_file", file="a.txt", text="a"), done(), flags=[*flags, "-l", 1])
    assert cli("resume", "-w", workspace).code == 0


def test_undo_does_not_make_a_runs_plugin_the_users(play, cli, plugin, workspace):
    edits = [call("append_to_file", file="extra.py", text=f"# {n}\n") for n in (1, 2)]
    play(*edits, done(), flags=[*plugin(SHOUT, workspace), "-l", 2])
    time.sleep(0.02)
    cli("undo", "-w", workspace, "--to-step", 1)
    assert cli("resume", "-w", workspace).code == 2
    cli("undo", "-w", workspace)
    assert cli("resume", "-w", workspace).code == 0


def test_saving_again_works_after_a_killed_run_too(
    spawn, cli, plugin, server, run_flags, workspace
):
    server.script(call("append_to_file", file="extra.py", text="#\n"), lambda _: agent.kill() or "")
    agent = spawn("run", "-c", "--goal", "Go", *run_flags, *plugin(SHOUT, workspace))
    agent.wait()
    assert cli("resume", "-w", workspace).code == 2
    time.sleep(0.02)
    (workspace / "extra.py").touch()
    time.sleep(0.03)
    server.script(done(), done())
    assert cli("resume", "-w", workspace).code == 0
    assert cli("resume", "-w", workspace, "-m", "Again").code == 0
