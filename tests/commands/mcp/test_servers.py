import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.commands.mcp import awkward_server
from tests.extras import needs
from tests.protocols import tools
from tests.scripted import call, done

pytestmark = needs("mcp", "mcp")
AWKWARD = {"command": sys.executable, "args": ["-S", awkward_server.__file__]}


@pytest.fixture
def allowed(mcp_file):
    return lambda **more: ["--mcp", mcp_file(odd=AWKWARD | more), "--allow", "odd"]


def test_a_job_is_done_through_the_reference_git_server(play, mcp_file, workspace):
    program = os.environ.get("MCP_SERVER_GIT") or shutil.which("mcp-server-git")
    if not program:
        pytest.skip("mcp-server-git is not on PATH, and MCP_SERVER_GIT does not name it")
    subprocess.run(["git", "init", "-q", workspace], check=True)
    (workspace / "notes.txt").write_text("hello")
    repo = str(workspace)
    run = play(
        call("git_add", repo_path=repo, files=["notes.txt"]),
        call("execute_python_code", code=f"print(git_commit({repo!r}, message='Keep notes'))"),
        done(),
        goal="Commit notes.txt.",
        flags=["--mcp", mcp_file(git={"command": program}), "--allow", "git"],
    )
    assert run.code == 0, run.err
    log = subprocess.check_output(["git", "log", "--name-only"], cwd=workspace, text=True)
    assert "Keep notes" in log
    assert "notes.txt" in log


def test_tools_are_held_back_whatever_the_server_says_of_them(play, mcp_file, server):
    flags = ["--mcp", mcp_file(odd=AWKWARD), "--allow", "execute,read"]
    run = play(call("env"), done(), flags=flags)
    assert "refused" in run.results[0]
    assert "get_pid" not in server.requests[0].system
    assert ["--allow odd" in notice["text"] for notice in run.events("notice")] == [True]


def test_without_continuous_each_tool_is_approved(cli, server, run_flags, mcp_file):
    server.script(call("get_pid"))
    run = cli("run", *run_flags, "--goal", "Go", "--mcp", mcp_file(odd=AWKWARD), stdin="n\n")
    assert (run.code, "Run get_pid?" in run.out) == (130, True)


def test_results_errors_and_awkward_schemas_reach_the_model(play, allowed, server, capfd):
    run = play(
        call("fail"),
        call("picture"),
        call("nested", call={"x": -1}),
        call("nested", call={"x": 1}),
        call("invalid", a=1),
        call("odd_read_file"),
        call("execute_python_code", code="nested({'x': 20})['got']['call']['x'] + (get_pid() > 0)"),
        done(),
        flags=[*allowed(), "--model", "gpt-test"],
    )
    failed, picture, refused, nested, invalid, renamed, code, _ = run.results
    assert (failed, run.events("call_finished")[0]["status"]) == ("No such city.", "error")
    assert "1 x 1" in picture
    assert "data:image/png" in json.dumps(server.requests[2]["messages"])
    assert refused.startswith('Argument "call.x": -1 is less than the minimum')
    assert nested == 'nested got {"call": {"x": 1}}\n{"got": {"call": {"x": 1}}}'
    assert invalid.startswith('invalid got {"a": 1}')
    assert renamed.startswith("read_file got {}")
    assert "21" in code
    assert capfd.readouterr().err == ""


def test_a_server_gets_its_own_secrets_and_none_of_ours(play, allowed, monkeypatch):
    monkeypatch.setenv("BRAVE_API_KEY", "ours-1234567890")
    monkeypatch.setenv("LENT", "theirs-1234567890")
    run = play(call("env"), done(), flags=allowed(env={"GITHUB_PAT": "${LENT}", "PORT": 80}))
    assert "'GITHUB_PAT': '[secret:GITHUB_PAT]'" in run.results[0]
    assert "'PORT': '80'" in run.results[0]
    assert "BRAVE" not in run.results[0]
    assert "1234567890" not in run.out


def test_what_a_tool_writes_in_the_workspace_can_be_undone(play, cli, allowed, workspace):
    run = play(call("touch", file="made.txt"), done(), flags=allowed(cwd=str(workspace)))
    assert run.result["files"] == ["made.txt"]
    cli("undo", "-w", workspace)
    assert not (workspace / "made.txt").exists()


def test_a_tools_result_is_private_data(play, allowed, server, workspace):
    address = f"{server.url}/models"
    steps = call("touch", file="made.txt"), call("browse_website", url=address)
    flags = [*allowed(cwd=str(workspace)), "--allow-host", server.url.split("/")[2]]
    run = play(steps[1], *steps, call("browse_website", url=f"{address}?4711"), done(), flags=flags)
    assert ["--allow-domain" in text for text in run.results[:4]] == [False, False, False, True]


def test_parallel_children_may_use_only_tools_that_say_they_read(play, allowed, workspace):
    run = play(
        call("execute_python_code", code="agent.map(['Look.'])"),
        call("touch", file=str(workspace / "made.txt")),
        call("get_pid"),
        done(),
        done(),
        flags=allowed(),
    )
    assert ("read only" in run.results[0], run.results[1].isdigit()) == (True, True)
    assert not (workspace / "made.txt").exists()


@pytest.mark.parametrize("form", ["json", "tools"])
def test_a_tool_is_described_whole_and_nothing_changes_on_the_way(play, allowed, server, form):
    args = {"amount": 250, "note": None, "path": "kept as named"}
    reply = tools(("refund", args)) if form == "tools" else call("refund", **args)
    run = play(reply, done(), flags=[*allowed(), "--format", form])
    first = json.dumps(server.requests[0])
    assert all(words in first for words in ("In cents, not", "be taken back", "Upper case"))
    said, data = run.results[0].split("\n")
    assert (said, json.loads(data)) == ("1 refund", {"refunds": [args]})


def test_a_server_that_hangs_or_dies_is_an_error_and_is_started_again(play, allowed, monkeypatch):
    monkeypatch.setenv("AUTOAGENT_MCP_CALL_SECONDS", "0.5")

    def kill_it(request):
        os.kill(int(request.last.split("\n")[1]), signal.SIGKILL)
        time.sleep(0.5)
        return call("get_pid")

    replies = (call("hang"), call("get_pid"), call("die"), call("get_pid"), kill_it, done())
    run = play(*replies, flags=allowed())
    assert "did not answer in 0.5 s" in run.results[0]
    assert run.results[1].isdigit()
    assert "out of cheese" in run.results[2]
    assert len({int(run.results[step]) for step in (1, 3, 4)}) == 3
    assert run.code == 0


def test_the_time_cap_ends_a_wait_for_a_tool(play, allowed):
    assert play(call("hang"), flags=[*allowed(), "--max-minutes", 0.01]).code == 3


@pytest.mark.parametrize(
    ("entry", "seconds", "said"),
    [
        ({"command": "no-such-program"}, "60", "Cannot run no-such-program"),
        ({"command": "sh", "args": ["-c", "echo bad token >&2; exit 7"]}, "60", "exit code 7"),
        ({"command": "sh", "args": ["-c", "cat >/dev/null"]}, "0.1", "not ready in 0.1 s"),
    ],
)
def test_a_failed_start_is_explained(play, mcp_file, monkeypatch, entry, seconds, said):
    monkeypatch.setenv("AUTOAGENT_MCP_START_SECONDS", seconds)
    run = play(flags=["--mcp", mcp_file(broken=entry)])
    assert run.code == 2
    assert '"broken"' in run.err
    assert said in run.err


def _is_alive(pid):
    if os.path.isdir("/proc"):  # A zombie has ended, though a signal still finds it.
        try:
            with open(f"/proc/{pid}/stat") as file:
                return file.read().rpartition(")")[2].split()[0] != "Z"
        except OSError:
            return False
    return subprocess.run(["ps", "-p", pid], capture_output=True).returncode == 0


def test_a_stubborn_server_ends_when_the_agent_is_killed(spawn, server, run_flags, allowed):
    server.script(call("get_pid"), call("hang"))
    flags = allowed(args=[*AWKWARD["args"], "--stubborn"])
    agent = spawn("run", "-c", "--json", "--goal", "Go", *run_flags, *flags)
    pid = next(e["text"] for e in map(json.loads, agent.stdout) if e["type"] == "call_finished")
    assert _is_alive(pid)
    agent.kill()
    deadline = time.monotonic() + 30
    while _is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.05)
    assert not _is_alive(pid)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        reply = awkward_server.answer(
            json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        )
        is_known = self.headers["Authorization"] == "Bearer pass-1234567890"
        body = json.dumps(reply).encode() if reply and is_known else b""
        is_lost = self.headers["Mcp-Session-Id"] not in (None, self.server.session)
        body = b"" if is_lost else body
        self.send_response(404 if is_lost else (200 if reply else 202) if is_known else 401)
        self.send_header("Mcp-Session-Id", self.server.session)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def test_an_http_server_gets_its_headers_and_may_forget_us_or_go_away(play, mcp_file):
    http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
    http.session = "first"
    threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
    entry = {"url": f"http://127.0.0.1:{http.server_port}/mcp"}

    def forget(_):
        http.session = "second"
        return call("get_pid")

    def stop_it(_):
        http.shutdown()
        http.server_close()
        return call("get_pid")

    refused = play(flags=["--mcp", mcp_file(far=entry)])
    assert (refused.code, "HTTP 401" in refused.err) == (2, True)
    file = mcp_file(far=entry | {"headers": {"Authorization": "Bearer pass-1234567890"}})
    flags = ["--mcp", file, "--allow", "far"]
    run = play(call("invalid", a="pass-1234567890"), forget, stop_it, done(), flags=flags)
    assert run.results[0].startswith('invalid got {"a": "[secret:Authorization]"}')
    assert run.results[1].isdigit()
    assert "cannot be reached" in run.results[2]
    assert run.code == 0


@pytest.mark.parametrize("changed", ["mcp.json", "server.py"])
def test_a_resume_refuses_server_files_that_the_run_changed(play, cli, workspace, changed):
    shutil.copy(awkward_server.__file__, workspace / "server.py")
    servers = {"odd": {"command": sys.executable, "args": ["server.py"]}}
    (workspace / "mcp.json").write_text(json.dumps({"mcpServers": servers}))
    flags = ["--mcp", workspace / "mcp.json", "-l", 1]
    assert play(call("append_to_file", file=changed, text="\n"), flags=flags).code == 3
    resumed = cli("resume", "-w", workspace)
    assert resumed.code == 2
    assert f"{changed}: it changed while run" in resumed.err
