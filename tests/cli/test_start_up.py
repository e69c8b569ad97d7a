import json

import pytest

from tests.scripted import call, done

SUBCOMMANDS = [
    "run",
    "resume",
    "runs",
    "show",
    "undo",
    "delete",
    "report",
    "batch",
    "commands",
    "doctor",
    "memories",
]
PROBE = """import gc, sys
from autoagent import command
@command(effect="read")
def collecting():
    return f"collecting: {gc.isenabled()}"
@command(effect="read")
def heavy():
    return f"heavy: {sys.modules.keys() & {'openai', 'chardet', 'httpx'} or None}"
"""


def test_a_started_run_collects_garbage_and_has_imported_nothing_heavy(
    spawn, server, run_flags, tmp_path
):
    (tmp_path / "probe.py").write_text(PROBE)
    (tmp_path / "workspace/a.txt").write_text("Déjà vu")
    server.script(call("collecting"), call("read_file", file="a.txt"), call("heavy"), done())
    flags = [*run_flags, "--plugin", tmp_path / "probe.py"]
    output, _ = spawn("run", "-c", "--json", "--goal", "Look.", *flags).communicate()
    events = [json.loads(line) for line in output.splitlines()]
    results = [e["text"] for e in events if e["type"] == "call_finished"]
    assert results[:3] == ["collecting: True", "Déjà vu", "heavy: None"]


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_each_subcommand_is_listed_and_has_its_own_help(cli, name):
    assert f"\n  {name} " in cli("--help").out
    assert cli(name, "--help").out.startswith(f"Usage: autoagent {name} ")
