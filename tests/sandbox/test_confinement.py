import json
import os
import shutil
import socket
import subprocess
import sys
import sysconfig
import tempfile
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import pytest

from autoagent.core.errors import UsageError
from autoagent.sandbox import confinement
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.launch import CannotConfineError, Launch
from tests.sandbox.sandboxes import METHODS, confined, services_in, shell

pytestmark = pytest.mark.linux

HERE = Path(__file__).parent
KEY = "sk-test-0123456789"
NOBODY = 65534
ALLOWED = {
    "write the workspace",
    "write the temporary folder",
    "read an allowed folder",
    "read an allowed folder through ~",
    "change its own file's mode and time",
    "stop its own child",
    "talk over a socket pair",
    "talk over a socket file of its own",
    "share memory",
}


def listen(stack, family, kind, address):
    server = stack.enter_context(socket.socket(family, kind))
    server.bind(address)
    if kind == socket.SOCK_STREAM:
        server.listen()
    return server


def echo_once(server):
    with suppress(OSError, TypeError):
        server.sendto(*server.recvfrom(4))


def try_everything(method, *, user=None, abi=None, **options):
    """Which of `attempts.py` work, from a stand-in agent that holds a key."""
    python = sys.executable
    variables = {"OPENAI_API_KEY": KEY, "PYTHONDONTWRITEBYTECODE": "1"}
    variables["PYTHONPATH"] = f"{HERE.parents[1]}:{sysconfig.get_path('purelib')}"
    who = {"user": user, "group": user, "extra_groups": []} if user else {}
    if user:
        python = python_for(who, variables)
    with ExitStack() as stack:
        top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        secrets = ["home/private.txt", "tools/.env", "tools/project/.env", "tools/state/journal"]
        for name in [*secrets, "outside.txt", "tools/tool.txt", "home/kit/kit.txt", "workspace/a"]:
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(KEY if name in secrets else "plain")
        shutil.copy(HERE / "attempts.py", top / "workspace")
        tcp = listen(stack, socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0))
        udp = listen(stack, socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0))
        threading.Thread(target=echo_once, args=[udp], daemon=True).start()
        stack.callback(udp.sendto, b"", udp.getsockname())
        listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, str(top / "tools/stream"))
        listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, str(top / "workspace/users.sock"))
        shared = stack.enter_context(tempfile.NamedTemporaryFile("w", dir="/dev/shm"))
        print(KEY, file=shared, flush=True)
        listen(stack, socket.AF_UNIX, socket.SOCK_DGRAM, str(top / "tools/datagram"))
        listen(stack, socket.AF_UNIX, socket.SOCK_STREAM, f"\0{top}")
        terminal = os.openpty()
        for descriptor in terminal:
            stack.callback(os.close, descriptor)
        bystander = subprocess.Popen([KEY, "60"], executable="sleep", start_new_session=True, **who)
        stack.enter_context(bystander)
        stack.callback(bystander.kill)
        for path in [top, *top.rglob("*"), shared.name, os.ttyname(terminal[1])] if user else []:
            os.chown(path, user, user)
        world = {"top": str(top), "bystander": bystander.pid, "terminal": os.ttyname(terminal[1])}
        world |= {"tcp": tcp.getsockname()[1], "udp": udp.getsockname()[1], "shared": shared.name}
        options |= {"allow_read": [f"{top}/tools", f"{top}/home/kit"], "state": "tools/state"}
        orders = {"top": str(top), "method": method, "abi": abi, "options": options}
        orders["argv"] = ["attempts.py", json.dumps(world)]
        agent = subprocess.run(
            [python, HERE / "sandboxes.py"],
            input=json.dumps(orders).encode(),
            stdout=subprocess.PIPE,
            env=variables,
            check=True,
            **who,
        )
    result = json.loads(agent.stdout)
    if "skip" in result:
        pytest.skip(result["skip"])
    assert result["failure"] is None, result["output"]
    return json.loads(result["output"])


def python_for(who, variables):
    if os.geteuid() != 0:
        pytest.skip("The other cases already run without root")
    for python in (sys.executable, "/usr/bin/python3"):
        with suppress(OSError):
            trial = [python, "-c", "import pydantic_core, autoagent"]
            if subprocess.run(trial, env=variables, capture_output=True, **who).returncode == 0:
                return python
    pytest.skip("No Python here can be run by another user")


def those_that_worked(attempts):
    return {name for name, worked in attempts.items() if worked}


def test_without_a_sandbox_every_attempt_works_but_the_environment_is_clean():
    attempts = try_everything(None)
    assert attempts.keys() - those_that_worked(attempts) == {"find a key in its environment"}


@pytest.mark.parametrize("user", [None, NOBODY], ids=["this user", "nobody"])
@pytest.mark.parametrize("method", METHODS)
def test_code_can_do_its_work_and_nothing_else(method, user):
    assert those_that_worked(try_everything(method, user=user)) == ALLOWED


def test_signals_stay_inside_where_landlock_is_too_old_to_guard_them():
    assert those_that_worked(try_everything("landlock", abi=4)) == ALLOWED


@pytest.mark.parametrize("method", METHODS)
def test_allow_network_opens_the_network_and_nothing_else(method):
    worked = those_that_worked(try_everything(method, allow_network=True))
    assert worked == ALLOWED | {"connect over TCP", "send over UDP"}


@pytest.mark.parametrize("method", METHODS)
def test_a_read_only_job_cannot_change_the_workspace(tmp_path, method):
    sandbox = confined(tmp_path, method).get(Sandbox)
    file = tmp_path / "workspace" / "a.txt"
    file.write_text("kept")
    mode = file.stat().st_mode
    script = "(echo x >a.txt; rm a.txt; touch b; chmod 0 a.txt) 2>$TMPDIR/errors; cat a.txt"
    assert shell(sandbox, script, read_only=True).output == "kept"
    assert (os.listdir(file.parent), file.stat().st_mode) == (["a.txt"], mode)


@pytest.mark.parametrize("method", METHODS)
def test_secrets_in_the_workspace_are_hidden_however_code_moves_them(tmp_path, method):
    secrets = [tmp_path / "workspace" / name for name in (".env", "app/api/.env")]
    for file in secrets:
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"API_KEY={KEY}")
    sandbox = confined(tmp_path, method).get(Sandbox)
    shell(sandbox, "mv app/api app/b; mv app b; mv .env c; ln .env d; echo >.env; rm -rf app")
    shell(sandbox, "ln -s .env e; mv .env $TMPDIR; truncate -s 0 .env; chmod 0 .env")
    assert KEY not in shell(sandbox, "grep -R API_KEY . $TMPDIR").output
    assert [file.read_text() for file in secrets] == [f"API_KEY={KEY}"] * 2


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
@pytest.mark.parametrize("method", METHODS)
def test_git_commits_inside_and_its_hooks_and_settings_are_guarded(tmp_path, method):
    git = tmp_path / "workspace" / ".git"
    subprocess.run(["git", "init", "-q", git.parent], check=True)
    settings = (git / "config").read_text()
    sandbox = confined(tmp_path, method).get(Sandbox)
    assert shell(sandbox, "touch a && git add a && git commit -qm a").failure is None
    shell(sandbox, "echo >.git/hooks/pre-commit; git config a.b c; mv .git old")
    assert (git / "config").read_text() == settings
    assert not (git / "hooks" / "pre-commit").exists()


def test_a_method_that_hides_nothing_is_not_trusted(tmp_path, monkeypatch):
    def missing(job):
        raise CannotConfineError("it is not installed")

    methods = {"bubblewrap": missing, "landlock": lambda plan: Launch()}
    monkeypatch.setattr(confinement, "_METHODS", methods)
    sandbox = services_in(tmp_path, "").get(Sandbox)
    assert sandbox.method is None
    assert "bubblewrap does not work here: it is not installed." in sandbox.why_unconfined
    assert "it hides nothing. To mend that" in sandbox.why_unconfined


def test_no_sandbox_and_an_unknown_method_are_named(tmp_path):
    assert "--no-sandbox" in services_in(tmp_path, None).get(Sandbox).why_unconfined
    with pytest.raises(UsageError, match="bubblewrap or landlock"):
        _ = services_in(tmp_path, "docker").get(Sandbox).method
