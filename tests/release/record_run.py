"""Records a run in today's format, for later releases to open.

Run `python -m tests.release.record_run VERSION` in a checkout of that release.
"""

import json
import os
import shutil
import sqlite3
import sys
import zlib
from contextlib import closing, contextmanager
from pathlib import Path

from autoagent.cli.main import invoke
from autoagent.core.home import Home
from tests.scripted import Raw, ScriptedServer, call, done

STORED = Path(__file__).parent / "stored"
TOP = Path("/tmp/autoagent-fixture")
WORKSPACE = TOP / "workspace"
NOTES = "The lamp is lit at dusk.\n" * 400


def record(server):
    def do(*args, replies=(), code=0):
        server.script(*replies)
        assert invoke([*args, "-w", str(WORKSPACE)]) == code

    from PIL import Image

    (WORKSPACE / "notes.txt").write_text(NOTES)
    (WORKSPACE / "old.txt").write_text("Out of date.\n")
    Image.new("RGB", (4, 4), "red").save(WORKSPACE / "dot.png")
    flags = ["--base-url", server.url, "--model", "gpt-6.1-terra", "--context-tokens", "8000"]
    code = (
        "write_to_file('colours.txt', ' '.join([agent.run('Name one'), *agent.map(['Another'])]))"
    )
    first = [
        Raw(400, {"error": {"message": "Unsupported parameter: 'temperature'"}}),
        Raw(503),
        call("remember", text="The keeper's name is Ida."),
        "This is no command.",
        call("read_file", file="dot.png"),
        *(call("read_file", file="notes.txt", start_line=line) for line in range(1, 6)),
        "Read notes.txt five times.",  # The full window asks for a handover here.
        call("delete_file", file="old.txt"),
        call("execute_python_code", code=code),
        done("red"),
        done("green"),
        call("start_agent", name="aide", task="Help", prompt="Say hello."),
        done("Hello."),
        call("evaluate_code", code="print(1)"),
        "It prints 1.",
        call("write_to_file", file="mistake.txt", text="Oops."),
        done("Wrote colours.txt."),
    ]
    flags += ["--temperature", "0", "--check", "test -f colours.txt"]
    do("run", "-c", "--goal", "Keep the lighthouse's records.", *flags, replies=first)
    do("undo", "--to-step", "15")
    last = [call("append_to_file", file="notes.txt", text="Ida came.\n")]
    do("resume", "-l", "1", "--message", "Add a note.", replies=last, code=3)


@contextmanager
def apart():
    """A scripted server, in a folder and with variables that say nothing of this machine."""
    os.umask(0o022)
    TOP.mkdir()
    try:
        os.chdir(TOP)
        variables = {"PATH": os.defpath, "HOME": str(TOP), "AUTOAGENT_HOME": str(TOP / "home")}
        os.environ.clear()
        os.environ.update(variables, AUTOAGENT_RETRY_SECONDS="0.001", HF_HUB_OFFLINE="1")
        with closing(ScriptedServer()) as server:
            yield server
    finally:
        shutil.rmtree(TOP)


def store(record, target):
    with apart() as server:
        WORKSPACE.mkdir()
        record(server)
        state = Home(TOP / "home").of_workspace(WORKSPACE)
        for path in (*state.rglob("*.sqlite"), *state.rglob("*.db")):
            with closing(sqlite3.connect(path)) as db:
                db.execute("VACUUM")
        shutil.rmtree(target, ignore_errors=True)
        # The sandbox's Python is made again when needed, and names this machine's own.
        ignore = shutil.ignore_patterns("lock", "pulse")
        for part in ("runs", "snapshots", "memory"):
            if (state / part).exists():
                shutil.copytree(state / part, target / "state" / part, ignore=ignore)
        shutil.copytree(WORKSPACE, target / "workspace")


def put_in_place(stored, workspace):
    """Put a recorded run in place, as if it had worked in `workspace`."""
    shutil.copytree(stored / "workspace", workspace, dirs_exist_ok=True)
    for file in workspace.iterdir():
        file.chmod(0o644)  # Git does not keep modes.
    state = Home(Path(os.environ["AUTOAGENT_HOME"])).of_workspace(workspace)
    shutil.copytree(stored / "state", state, dirs_exist_ok=True)
    [journal] = state.glob("runs/*/journal.sqlite")
    with closing(sqlite3.connect(journal, isolation_level=None)) as db:
        for position, data in db.execute("SELECT position, data FROM events").fetchall():
            moved = data.replace(json.dumps(str(WORKSPACE)), json.dumps(str(workspace)))
            update = "UPDATE events SET data = ?, checksum = ? WHERE position = ?"
            db.execute(update, (moved, zlib.crc32(moved.encode()), position))
        return [json.loads(data) for (data,) in db.execute("SELECT data FROM events")]


if __name__ == "__main__":
    store(record, STORED / sys.argv[1])
