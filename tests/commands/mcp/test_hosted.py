import json
import os
import socket
import stat
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial, partialmethod
from itertools import pairwise
from pathlib import Path

import httpx2
import pytest

from autoagent.app.conversation import Conversation
from autoagent.core.home import Home
from autoagent.core.secrets import Secrets
from tests.batch.rig import until
from tests.extras import needs
from tests.protocols import tools
from tests.scripted import call, done

pytestmark = needs("mcp", "mcp")


@pytest.fixture
def hosted(mcp_file, monkeypatch):
    from tests.commands.mcp.hosted_server import Hosted

    # Loading the certificates for each request would take most of these tests' time.
    plain = partialmethod(httpx2.AsyncClient.__init__, verify=False)
    monkeypatch.setattr(httpx2.AsyncClient, "__init__", plain)
    hosted = Hosted()
    hosted.flags = ["--mcp", mcp_file(till={"url": hosted.url})]
    yield hosted
    hosted.close()


def visit(address, **options):
    return httpx2.get(address, trust_env=False, verify=False, **options)


@pytest.fixture
def log_in(cli, hosted, monkeypatch):
    monkeypatch.setenv("BROWSER", "any")
    monkeypatch.setattr("webbrowser.open", partial(visit, follow_redirects=True))
    return lambda *flags: cli("login", "till", *hosted.flags, *flags)


def test_a_login_is_asked_for_kept_secret_renewed_and_can_be_taken_back(play, cli, hosted, log_in):
    refused = play(flags=hosted.flags)
    assert refused.code == 2
    assert f"autoagent login till --mcp {hosted.flags[1]}" in " ".join(refused.err.split())
    assert "Signed in to till: 3 tools." in log_in().out
    home = Path(os.environ["AUTOAGENT_HOME"])
    [store] = (home / "logins/v1").iterdir()
    assert stat.S_IMODE(store.stat().st_mode) == 0o600

    def after(change):
        return lambda _: change() or call("whoami")

    run = play(
        call("whoami"),
        after(hosted.issuer.access.clear),
        call("execute_shell", command_line=f"cat {store}"),
        after(lambda: hosted.issuer.access.clear() or hosted.issuer.refresh.clear()),
        done(),
        flags=[*hosted.flags, "--allow", "till"],
    )
    first, renewed, peek, ended, _ = run.results
    assert (first, renewed) == (
        "You hold [secret:access_token]",
        "You hold [secret:access_token#2]",
    )
    assert "SQLite" not in peek
    assert ended.startswith("Nothing ran")
    assert any("autoagent login till" in notice["text"] for notice in run.events("notice"))
    stored = b"".join(p.read_bytes() for p in home.glob("workspaces/*/runs/*/journal*"))
    assert not [t for t in hosted.issuer.issued if t in run.out or t.encode() in stored]

    assert log_in().code == 0
    assert "revoked" in log_in("--forget").out
    assert not hosted.issuer.refresh
    assert cli("commands", *hosted.flags).code == 2


def test_two_runs_that_find_the_token_expired_renew_it_once(hosted, log_in, monkeypatch):
    from autoagent.commands.mcp.config import Server
    from autoagent.commands.mcp.connection import connected
    from autoagent.config.sources import home_of, load_environment

    def tools_of_a_run(_):
        environment = load_environment()
        server = Server(name="till", file=Path(), url=hosted.url)
        with connected([server], environment, home_of(environment)) as (connection,):
            return len(connection.tools)

    log_in()
    hosted.issuer.access.clear()
    monkeypatch.setattr(time, "time", lambda now=time.time: now() + 7200)
    with ThreadPoolExecutor(2) as both:
        assert list(both.map(tools_of_a_run, range(2))) == [3, 3]
    assert hosted.issuer.renewals == 1


def test_a_renewals_lock_lasts_only_as_long_as_its_holder(tmp_path):
    import anyio
    from mcp.client.oauth import StoreKey

    from autoagent.commands.mcp.logins import _Store

    ours, theirs = (_Store(Home(tmp_path), Secrets()) for _ in range(2))
    key = StoreKey(kind="tokens", context=None, id="a")
    assert anyio.run(theirs.compare_and_set, key, None, locked := '{"lock": {"id": 1}}', None)
    assert anyio.run(ours.get, key) == locked
    theirs._held.pop(key).close()  # As a kill does.
    assert anyio.run(ours.get, key) == '{"lock": null}'


def test_an_editors_server_is_left_out_until_its_login_and_then_is_like_any_other(
    hosted, log_in, cli, server, workspace
):
    from autoagent.commands.mcp.config import EDITOR, Server

    def say(*replies):
        server.script(*replies)
        options = {"base_url": server.url, "model": "test-model", "allow": ["till", "whoami"]}
        given = [Server(name="till", file=EDITOR, url=hosted.url)]
        events = []
        with Conversation(
            servers=given, on_event=events.append, workspace=workspace, **options
        ) as conversation:
            assert conversation.say("Go.").status == "completed"
        return " ".join(event.text for event in events if event.type == "notice")

    assert f"autoagent login {hosted.url}" in say("Hello.")
    assert cli("login", hosted.url).code == 0
    say(call("open_till"), call("refund", amount=5), "Done.")
    assert "in pence" in server.requests[1].text
    assert "Refunded 5" in server.requests[-1].last


def test_with_no_browser_the_address_is_pasted(hosted, log_in, monkeypatch):
    from autoagent.cli import signing_in

    def ask(screen, address, real=signing_in._ask):
        answers = iter([address, visit(address).headers["location"].removeprefix("http://")])
        monkeypatch.setattr(screen, "ask", lambda _: next(answers))
        return real(screen, address)

    for name in ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("SSH_CONNECTION", "yes")
    assert "No address was given" in log_in().err
    monkeypatch.setattr(signing_in, "_ask", ask)
    assert log_in("--json").result == {"type": "login", "server": "till", "signed_in": True}
    hosted.issuer.declines = True
    declined = log_in()
    assert (declined.code, "access_denied" in declined.err) == (1, True)


def test_a_client_that_was_registered_by_hand_signs_in_with_further_rights(
    hosted, log_in, mcp_file
):
    from mcp.shared.auth import OAuthClientInformationFull

    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    hosted.issuer.clients["mine"] = OAuthClientInformationFull(
        client_id="mine",
        client_secret="hush-1234567890",
        redirect_uris=[f"http://localhost:{port}/callback"],
        token_endpoint_auth_method="client_secret_post",
        scope="refunds",
    )
    oauth = {"clientId": "mine", "clientSecret": "hush-1234567890", "callbackPort": port}
    mcp_file(till={"url": hosted.url, "oauth": oauth})
    assert log_in("--scope", "refunds").code == 0
    assert [(t.client_id, t.scopes) for t in hosted.issuer.access.values()] == [
        ("mine", ["refunds"])
    ]


@pytest.mark.parametrize(
    ("entry", "name", "said"),
    [
        ({"command": "x"}, "till", 'has no "url"'),
        ({"url": "http://127.0.0.1/", "headers": {"authorization": "x"}}, "till", "in the file"),
        ({"command": "x"}, "til", 'Did you mean "till"?'),
    ],
)
def test_a_login_that_cannot_work_is_refused(cli, mcp_file, entry, name, said):
    other = {"other": {"command": "${NOT_SET}"}} if name == "till" else {}
    refused = cli("login", name, "--mcp", mcp_file(till=entry, **other))
    assert (refused.code, said in " ".join(refused.err.split())) == (2, True)


def test_changes_of_tools_reach_the_end_of_the_prompt_and_pass_the_gate(
    play, hosted, log_in, server, workspace
):
    log_in()
    run = play(
        tools(("open_till", {})),
        tools(("use_command", {"name": "refund", "args": {"amount": 5}})),
        tools(("whoami", {}), ("write_to_file", {"file": "a.txt", "text": "ours"})),
        tools(("task_complete", {"reason": "Done."})),
        tools(("task_complete", {"reason": "Done."})),
        flags=[*hosted.flags, "--allow", "till", "--format", "tools"],
    )
    assert run.results[1] == "Refunded 5"
    assert "refused" in run.results[2]
    assert (workspace / "a.txt").read_text() == "ours"
    first, second, *_, last = (json.dumps(request["messages"]) for request in server.requests)
    assert r"Amounts are in pence.<\\/server_notes>" in first
    assert all(s in second for s in ("Gone: whoami.", "till_write_to_file", "Pay back an amount"))
    assert (last.count("in pence"), last.count("Gone:")) == (1, 1)
    for before, after in pairwise(server.requests):
        assert after["tools"] == before["tools"]
        assert after["messages"][: len(before["messages"])] == before["messages"]
    assert any("removed whoami" in notice["text"] for notice in run.events("notice"))


def test_a_new_tool_needs_leave_of_its_own_and_notes_outlast_compaction(
    play, hosted, log_in, server, workspace
):
    log_in()
    (workspace / "long.txt").write_text("".join(f"line {n} of many\n" for n in range(3000)))
    reads = [call("read_file", file="long.txt", start_line=n * 100 + 1) for n in range(9)]
    flags = [*hosted.flags, "--allow", "open_till,whoami", "--context-tokens", 6000]
    run = play(call("open_till"), call("refund", amount=5), *reads, done(), flags=flags)
    assert "It needs --allow refund" in run.results[1]
    assert run.events("compacted")
    for request in (json.dumps(request["messages"]) for request in server.requests[1:]):
        assert (request.count("in pence"), request.count("Gone: whoami")) == (1, 1)
        assert "New:" not in request


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_change_that_no_call_caused_is_heard_in_either_protocol(
    hosted, log_in, monkeypatch, mode
):
    from autoagent.commands.mcp import connection
    from autoagent.commands.mcp.config import Server
    from autoagent.config.sources import home_of, load_environment

    log_in()
    monkeypatch.setattr(connection, "Client", partial(connection.Client, mode=mode))
    environment, server = load_environment(), Server(name="till", file=Path(), url=hosted.url)
    with connection.connected([server], environment, home_of(environment)) as (own,):
        own.call("open_later", {}, lambda: None)
        own.refresh(lambda: None)
        assert "late" not in [tool.name for tool in own.tools]
        hosted.is_later.set()
        until(lambda: own.refresh(lambda: None) or "late" in [t.name for t in own.tools], 10)
