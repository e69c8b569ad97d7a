"""The manual's examples, run against a scripted model. tests/app runs those of the library."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from autoagent.commands.mcp.config import servers_in
from autoagent.core.environment import Environment
from tests.docs.pages import PAGES, blocks, commands, shell_lines
from tests.scripted import call, done

# These need Dask, an MCP server, a real model, a run at work or the user's shell.
ONLY_PARSED = re.compile(
    r"^(batch|tell|stop|schedule)\b|--mcp|--fallback|--model (local|\S+\.gguf)|--install-compl"
)
# tests/jobs runs saved jobs, which need a model that writes a script.
ONLY_PARSED = re.compile(rf"{ONLY_PARSED.pattern}|^save\b|--save|--job")
# These pages' commands differ little from the README's, so to save time they too are only parsed.
LIKE_THE_README = {f"docs/{name}.md" for name in ("overnight", "repository", "code", "files")}
LIKE_THE_README |= {"docs/media.md", "docs/limits.md", "docs/tables.md", "docs/instructions.md"}
NOTES, ADDED = "Tea.\n", "Oolong.\n"
INPUTS = {
    "sales.csv": "month,sales\nMay,3\n",
    "notes.txt": NOTES,
    "contracts.zip": "",
    "prices.xlsx": "",
    "tonight.md": "Mend the tests.",
    "ai_settings.yaml": "ai_name: Chef\nai_role: A cook\nai_goals:\n- Compare: tea and rice\n",
    "team.yaml": blocks("docs/teams.md", "yaml")[0],
    "words.py": blocks("docs/plugins.md", "python")[0],
}


def runnable(page):
    return [args for args in commands(shell_lines(page)) if not ONLY_PARSED.search(" ".join(args))]


def value_of(flag, args, default=None):
    return args[args.index(flag) + 1] if flag in args else default


def model(request):
    """Adds a line to notes.md and finishes. As the reviewer, it reads that file first."""
    if "List what must be true" in request.last:
        return "1. notes.md has a new line."
    if asked := re.search(r"Not complete yet.*?\n- .*?(\w+\.(md|txt|xlsx))", request.last):
        if asked[2] == "xlsx":
            code = "import openpyxl\nbook = openpyxl.Workbook()\nbook.active['A1'] = 'Tea'\n"
            return call("execute_python_code", code=f"{code}book.save('{asked[1]}')")
        return call("write_to_file", file=asked[1], text=ADDED)
    is_first_step = len(request.texts) <= 2
    if not request.system.startswith("You are Reviewer"):
        return call("append_to_file", file="notes.md", text=ADDED) if is_first_step else done()
    if is_first_step:
        return call("read_file", file="notes.md")
    step = re.search(r"step=(\d+) status=ok", request.text)[1]
    return done(f"1 | met | step {step} | It has.")


def prepare(workspace, check, *, has_git):
    """The check's program is a stand-in, which passes once the model has done its work."""
    workspace.mkdir(exist_ok=True)
    (workspace / "notes.md").write_text(NOTES)
    if has_git:
        git = ["git", "-C", workspace, "-c", "user.name=Z", "-c", "user.email=z@example.com"]
        for words in (["init", "-q"], ["add", "notes.md"], ["commit", "-qm", "First"]):
            subprocess.run([*git, *words], check=True)
    if check and not (workspace / ".venv").exists():
        (programs := workspace / ".venv/bin").mkdir(parents=True)
        (programs / "python").symlink_to(sys.executable)
        (programs.parent / "pyvenv.cfg").touch()
        (stand_in := programs / check.split()[0]).write_text("#!/bin/sh\ngrep -q Oolong notes.md\n")
        stand_in.chmod(0o755)


@pytest.mark.parametrize("page", sorted(filter(runnable, PAGES.keys() - LIKE_THE_README)))
def test_a_pages_commands_work_in_order(page, cli, server, monkeypatch, tmp_path):
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("AUTOAGENT_MODEL", "test-model")
    server.respond, server.models = model, ["test-model", "claude-sonnet-5-5"]
    for name, text in INPUTS.items():
        Path(name).write_text(text)
    lines = runnable(page)
    if not any(args[0] == "run" for args in lines):
        lines.insert(0, ["run", "-c", "--goal", "Add a line to the notes."])

    for args in lines:
        workspace = Path(value_of("-w", args, "workspace"))
        if args[0] == "run":
            prepare(workspace, value_of("--check", args), has_git="--branch" in args)
        # A detached run would be a process of its own; tests/night has those.
        ran = cli(*(arg for arg in args if arg != "--detach"), stdin=approvals(args))
        assert ran.code == 0, (args, ran.out, ran.err)
        if output := value_of("-o", args):
            assert Path(output).read_text()
        if branch := value_of("--branch", args):
            kept = subprocess.check_output(["git", "-C", workspace, "show", f"{branch}:notes.md"])
            assert (kept.decode(), (workspace / "notes.md").read_text()) == (NOTES + ADDED, NOTES)
        elif args[0] == "apply" or (
            args[0] == "run" and not {"--help", "--team", "--hold"} & set(args)
        ):
            assert (workspace / "notes.md").read_text() == NOTES + ADDED
        if "--check" in args:
            assert "the check" in ran.out
        if args[0] == "undo" and "--to-step" not in args:
            assert (workspace / "notes.md").read_text() == NOTES


def approvals(args):
    return "y -9\n" if args[0] == "run" and not {"-c", "--overnight"} & set(args) else ""


def test_the_code_that_calls_commands_runs(play, workspace):
    (workspace / "notes.md").write_text("Three words here.")
    play(call("execute_python_code", code=blocks("docs/code.md", "python")[0]), done())
    assert (workspace / "count.txt").read_text() == "3"


def test_the_code_that_calls_the_agent_runs(play, workspace):
    cell = call("execute_python_code", code=blocks("docs/teams.md", "python")[0])
    play(cell, done('["Dawn", "Dusk"]'), done("It began."), done("It ended."), done())
    assert (workspace / "novel.md").read_text() == "It began.It ended."


def test_the_flow_goes_back_until_the_tester_agrees(play, tmp_path):
    (tmp_path / "flow.yaml").write_text(blocks("docs/teams.md", "yaml")[1])
    answers = ["Written.", "no: it fails", "Mended.", "yes: it works"]
    run = play(*map(done, answers), flags=["--team", tmp_path / "flow.yaml"])
    assert (run.code, run.result["steps"]) == (0, 4)


def test_the_json_reply_is_read(play, workspace):
    (workspace / "notes.txt").write_text(NOTES)
    assert "Tea." in play(blocks("docs/models.md", "json")[0], done()).results[0]


def test_the_mcp_file_is_read():
    text, environment = blocks("docs/mcp.md", "json")[0], Environment({"TRACKER_TOKEN": "t"}, {})
    servers = servers_in(text, Path("mcp.json").absolute(), environment)
    assert [server.name for server in servers] == ["git", "tracker"]


def test_the_new_command_works(play, workspace, tmp_path):
    head = "from autoagent import Effect\nfrom autoagent.core.commands import command\n"
    head += "from autoagent.workspace.paths import Workspace\n"
    (tmp_path / "lines.py").write_text(head + blocks("docs/contributing.md", "python")[0])
    (workspace / "notes.md").write_text(NOTES + ADDED)
    flags = ["--plugin", tmp_path / "lines.py"]
    assert play(call("count_lines", file="notes.md"), done(), flags=flags).results[0] == "2"
