import json
import os
import re
import sys

import pexpect

from tests.scripted import Stream, call, done

HOSTILE = "[bold red]loud[/] \x1b]0;title\x07\x1b[2J :smile: \u202eevil"


def test_a_pipe_gets_plain_text_and_no_text_is_read_as_markup(cli, server, run_flags, workspace):
    (workspace / "a.txt").write_text(HOSTILE + " and a good deal of plain text after it" * 9)
    reply = json.loads(call("read_file", file="a.txt"))
    reply["thoughts"] = dict.fromkeys(reply["thoughts"], HOSTILE)
    server.script(
        json.dumps(reply), call("write_to_file", file="[b]x.txt", text="abcde"), done(HOSTILE)
    )
    run = cli("run", "-c", *run_flags, "--goal", HOSTILE)
    assert run.code == 0
    assert not re.search("[\x1b\x07\u202e]", run.out)
    for label in (
        "Goal",
        "Thought",
        "Reasoning",
        "Plan",
        "Criticism",
        "Says",
        "Result",
        "Completed:",
    ):
        assert re.search(rf"{label} +\[bold red\]loud\[/\] \\x1b", run.out)
    assert "[b]x.txt  5 bytes" in run.out


def test_show_prints_a_run_as_it_was_seen_and_runs_lists_it(cli, server, run_flags, workspace):
    server.script(call("write_to_file", file="a.txt", text="x"), done())
    live = cli("run", "-c", *run_flags, "--goal", "Write a.")
    assert cli("show", "-w", workspace).out == live.out
    [row] = cli("runs", "--json").lines
    assert (row["status"], row["steps"], row["goals"]) == ("completed", 2, ["Write a."])
    assert cli("show", row["run"], "--json").result["files"] == ["a.txt"]
    assert row["run"] in cli("runs").out


def test_a_terminal_of_80_columns_without_colour_and_ctrl_c(server, run_flags):
    reply = json.loads(call("write_to_file", file="a.txt", text="word " * 99))
    reply["thoughts"]["reasoning"] = "A long thought that has to wrap. " * 9
    server.script(json.dumps(reply), Stream(done(), stall=True))
    child = pexpect.spawn(
        sys.executable,
        ["-m", "autoagent", "run", "-c", *run_flags, "--goal", "Write a."],
        env={**os.environ, "NO_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"},
        dimensions=(24, 80),
        encoding="utf-8",
    )
    child.expect("Wrote a.txt")
    shown = child.before
    child.expect("is thinking")
    child.sendintr()
    shown += child.read()
    child.close()
    assert child.exitstatus == 130
    assert not re.search(r"Traceback|\x1b\[[\d;]*3\dm", shown)
    assert shown.rindex("\x1b[?25h") > shown.rindex("\x1b[?25l")  # The cursor is back.
    lines = re.split("[\r\n]", re.sub(r"\x1b\[[\d;?]*\w", "", shown))
    assert max(map(len, lines)) <= 80
    assert any(line.startswith("To go on: autoagent resume") for line in lines)
