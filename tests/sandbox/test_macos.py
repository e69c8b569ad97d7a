"""The ways that a Mac takes. On Linux, they are tested with Linux's own calls switched off."""

import os
import re
import subprocess
import sys
import time
import uuid

import pytest

from autoagent.core.settings import Settings
from autoagent.sandbox import confinement, interpreter, limits, seatbelt, server, tools, view
from autoagent.sandbox.advice import shortcomings
from autoagent.sandbox.background import Background
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.launch import Plan
from autoagent.sandbox.process import LEFTOVER_NOTICE, Timer
from autoagent.sandbox.view import Access, View
from tests.sandbox.sandboxes import NATIVE, confined, running, services_in, shell

on_a_mac = pytest.mark.skipif(sys.platform != "darwin", reason="needs macOS")


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    """Its supervisors have no subreaper, pidfd or /proc."""

    def as_on_a_mac(module):
        flag, code = interpreter.guest_program(module)
        return [flag, f"import sys; sys.platform = 'darwin'; {code}"]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "guest_program", as_on_a_mac)
        method = NATIVE if sys.platform == "darwin" else None
        services = confined(tmp_path_factory.mktemp("mac"), method)
        yield services.get(Sandbox)
        services.close()


@pytest.fixture
def nap():
    return f"100.{uuid.uuid4().int % 10**12}"


def test_a_server_put_in_the_background_runs_on_until_it_is_stopped(sandbox, nap):
    process = sandbox.start(sandbox.shell(f"sleep {nap} & echo started"), lingers=True)
    result = process.finish(Timer(30, lambda: None))
    assert (result.output, process.lingers, running(nap)) == ("started\n", True, 1)
    process.close()
    assert running(nap) == 0


def test_the_end_of_what_was_left_in_the_background_is_seen(sandbox):
    process = sandbox.start(sandbox.shell("(sleep 0.1; echo late) & exit 3"), lingers=True)
    assert process.has_ended(30)
    assert (process.read(), process.exit_code) == (b"late\n", 3)
    process.close()


def test_orphans_end_with_a_command_also_in_a_group_of_their_own(sandbox, nap):
    result = shell(sandbox, f"(sleep {nap} &); (set -m; sleep {nap} &); echo started")
    assert (result.output, running(nap)) == (f"started\n{LEFTOVER_NOTICE}", 0)


def test_a_time_limit_ends_a_child_in_a_session_of_its_own(sandbox, nap):
    code = f"import subprocess; subprocess.run(['sleep', '{nap}'], start_new_session=True)"
    process = sandbox.start([str(sandbox.python), "-S", "-c", code])
    while running(nap) < 2:
        time.sleep(0.02)
    assert process.finish(Timer(0, lambda: None)).timed_out
    assert running(nap) == 0


def test_orphans_count_towards_the_limits(sandbox, nap, monkeypatch):
    monkeypatch.setattr(limits, "PROCESSES", 2)
    result = shell(sandbox, f"for n in 1 2 3; do (sleep {nap} &); done; sleep 30")
    assert (result.failure, running(nap)) == ("was stopped for running over 2 processes at once", 0)


def test_a_terminal_outlasts_the_shell_and_takes_keys(sandbox):
    script = "(read -r word </dev/tty; echo got $word; exec sleep 30) & echo ready"
    process = sandbox.start(sandbox.shell(script), terminal=True, lingers=True)
    background, output = Background(1, script, process, False), ""
    while not process.lingers:
        time.sleep(0.02)
    background.type("tea", lambda: None)
    while "got tea" not in output and background.is_running:
        output += background.take_output()
        time.sleep(0.02)
    assert "got tea" in output
    background.stop()


def test_ctrl_c_reaches_the_program_and_spares_its_supervisor(sandbox):
    process = sandbox.start(sandbox.shell("echo ready; exec sleep 30"), terminal=True)
    while b"ready" not in process.read():
        time.sleep(0.02)
    process.type(b"\x03")
    assert process.finish(Timer(20, lambda: None)).failure == "exited with code 130 (SIGINT)"


def launched(tmp_path, monkeypatch, rules, **plan):
    monkeypatch.setattr(seatbelt, "_PROGRAM", sys.executable)
    plan = {"network": False, "private": tmp_path, "listeners": tmp_path} | plan
    _, _, profile, *words, _ = seatbelt.launch(Plan(View(rules), **plan)).around_program("/dev/t")
    return re.sub(r"(?m)^;.*", "", profile), dict(word[2:].split("=", 1) for word in words)


def test_the_profile_takes_paths_as_parameters_with_inner_rules_last(tmp_path, monkeypatch):
    folder = tmp_path / '") (allow default'
    rules = {folder / ".env": Access.NONE, folder: Access.WRITE}
    profile, given = launched(tmp_path, monkeypatch, rules, temporary=tmp_path, proxy_port=8)
    assert (given["P0"], given["P1"]) == (str(folder), f"{folder}/.env")
    assert set(re.findall(r'\(param "(\w+)"\)', profile)) == set(given)
    assert "allow default" not in profile
    assert profile.count("(") == profile.count(")")


def test_the_profile_opens_only_the_proxy_and_codes_own_sockets(tmp_path, monkeypatch):
    profile, given = launched(tmp_path, monkeypatch, {}, temporary=tmp_path, proxy_port=8)
    assert re.findall(r"network-outbound (.*)\)", profile) == [
        '(remote unix-socket (subpath (param "P0")))',
        '(remote ip "localhost:8")',
    ]
    assert given["P0"] == str(tmp_path)
    assert "trustd" not in profile
    assert "trustd" in launched(tmp_path, monkeypatch, {}, network=True)[0]


def test_the_selected_xcode_and_a_framework_python_are_readable(tmp_path, monkeypatch):
    (developer := tmp_path / "Beta.app/Contents/Developer").mkdir(parents=True)
    (tmp_path / "link").symlink_to(developer)
    monkeypatch.setattr(view, "_SELECTED_XCODE", str(tmp_path / "link"))
    assert tmp_path / "Beta.app" in view.system_paths()
    monkeypatch.setattr(sys, "base_prefix", str(tmp_path))
    assert {tmp_path / "Resources", tmp_path / "etc/openssl"} < set(interpreter.installation())


@pytest.mark.parametrize(
    ("words", "made"),
    [("", "tmp/tmp."), ("-d", "tmp/tmp."), ("-dt own", "tmp/own."), ("-d here.XXXXXX", "here.")],
)
def test_mktemp_stays_in_the_temporary_folder(tmp_path, monkeypatch, words, made):
    (tmp_path / "tmp").mkdir()
    with monkeypatch.context() as patch:
        patch.setattr(sys, "platform", "darwin")
        tools.write_wrappers(tmp_path, tmp_path / "python", network=False)
    argv, variables = [tmp_path / "mktemp", *words.split()], {"TMPDIR": str(tmp_path / "tmp")}
    path = tmp_path / subprocess.check_output(argv, env=variables, cwd=tmp_path, text=True).strip()
    assert str(path).startswith(f"{tmp_path}/{made}")
    assert (path.exists(), path.is_dir()) == (True, "-d" in words)


def test_a_method_in_which_python_cannot_start_is_not_used(tmp_path, monkeypatch):
    confined(tmp_path, NATIVE).close()
    (python := tmp_path / "python/bin/python").parent.mkdir(parents=True)
    tools.write_script(python, "echo Library not loaded; exit 1")
    monkeypatch.setattr(confinement.Sandbox, "python", python)
    sandbox = services_in(tmp_path, NATIVE).get(Sandbox)
    assert (sandbox.method, "Library not loaded" in sandbox.why_unconfined) == (None, True)


def test_a_git_that_cannot_start_is_named_and_the_workspaces_own_is_not_tried(tmp_path):
    for folder, script in (("workspace", "echo >$0.ran"), ("kit", "echo no libxcrun; exit 1")):
        (tmp_path / folder).mkdir()
        tools.write_script(tmp_path / folder / "git", script)
    path = {"PATH": f"{tmp_path}/workspace:{tmp_path}/kit:{os.defpath}"}
    sandbox = confined(tmp_path, NATIVE, shell=path, allow_read=(f"{tmp_path}/kit",)).get(Sandbox)
    assert "Git does not start in the sandbox: no libxcrun" in shortcomings(sandbox, Settings())[0]
    assert os.listdir(tmp_path / "workspace") == ["git"]


@on_a_mac
def test_a_mac_has_a_sandbox_in_which_ordinary_work_succeeds(tmp_path):
    """It fails, and does not skip, if the profile is refused."""
    sandbox = services_in(tmp_path, NATIVE).get(Sandbox)
    assert (sandbox.method, sandbox.git_problem) == (NATIVE, None), sandbox.why_unconfined
    script = """set -e; git init -q; touch a; git add a; git commit -qm a; mktemp -d >/dev/null
echo 'int main(void) { return 0; }' >a.c; make -s a.o; cc a.o; ./a.out
python -c 'import os, ssl; os.openpty(); ssl.create_default_context()'
cd /; cat <<END
done
END"""
    assert shell(sandbox, script, 100).output == "done\n"


@on_a_mac
def test_on_a_mac_code_reaches_nothing_of_the_users(tmp_path, server):
    (tmp_path / "workspace").mkdir()
    for name in ("outside", "workspace/.env"):
        (tmp_path / name).write_text("KEY=sk-test-0123456789")
    sandbox = services_in(tmp_path, NATIVE).get(Sandbox)
    attempts = ["cat ../outside", "cat .env", "cat .ENV", "echo >../new", f"kill -0 {os.getpid()}"]
    attempts.append(f"curl -s --noproxy '*' {server.url}")
    assert [line for line in attempts if not shell(sandbox, line).failure] == []
