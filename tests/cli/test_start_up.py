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
PROBE = """import gc
from autoagent import command
@command(effect="read")
def collecting():
    return f"collecting: {gc.isenabled()}"
"""


def test_garbage_is_collected_again_once_the_run_has_started(spawn, server, run_flags, tmp_path):
    (tmp_path / "probe.py").write_text(PROBE)
    server.script(call("collecting"), done())
    flags = [*run_flags, "--plugin", tmp_path / "probe.py"]
    output, _ = spawn("run", "-c", "--json", "--goal", "Look.", *flags).communicate()
    events = [json.loads(line) for line in output.splitlines()]
    assert next(e["text"] for e in events if e["type"] == "call_finished") == "collecting: True"


@pytest.mark.parametrize("name", SUBCOMMANDS)
def test_each_subcommand_is_listed_and_has_its_own_help(cli, name):
    assert f"\n  {name} " in cli("--help").out
    assert cli(name, "--help").out.startswith(f"Usage: autoagent {name} ")
