"""One sandbox a run: what lasts in it, what it reaches, and what a throwaway one shares."""

import os
import sys
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from autoagent.core.errors import UsageError
from autoagent.sandbox.advice import advice, shortcomings
from autoagent.sandbox.confinement import Sandbox
from autoagent.sandbox.registries import Registries
from autoagent.sandbox.screen import final_screen
from autoagent.sandbox.transcript import Transcript
from autoagent.web.domains import parse_domain
from tests.sandbox.sandboxes import METHODS, confined, services_in, shell

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="These methods need Linux")

# Plain sockets, as urllib is slow to import.
GET = """
import os, socket, sys
for name in sys.argv[1:]:
    with socket.socket() as client:
        client.connect(("127.0.0.1", int(os.environ["http_proxy"].rpartition(":")[2])))
        client.sendall(f"GET http://{name}/ HTTP/1.0\\r\\n\\r\\n".encode())
        print(client.makefile().read().split()[1])
"""
SERVE = """
import os, socket
server = socket.create_server(("", 0))
print(server.getsockname()[1], file=open("draft", "w"), flush=True)
os.rename("draft", "port")
while True:
    with server.accept()[0] as client:
        client.sendall(b"HTTP/1.0 299 Mine\\r\\n\\r\\n")
        client.shutdown(socket.SHUT_WR)
        client.makefile().read()
"""


@pytest.fixture
def site():
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.hits += 1
            self.send_response_only(200)
            self.end_headers()

    servers = []

    def start():
        servers.append(server := ThreadingHTTPServer(("127.0.0.1", 0), Handler))
        server.hits, server.name = 0, f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.mark.parametrize("method", METHODS)
def test_code_reaches_its_own_server_and_the_named_host_and_no_other(tmp_path, site, method):
    named, other = site(), site()
    with closing(confined(tmp_path, method, allow_domains=(named.name,))) as services:
        sandbox = services.get(Sandbox)
        (sandbox.root / "get.py").write_text(GET)
        server = sandbox.start([str(sandbox.python), "-Sc", SERVE], terminal=True)
        own = shell(sandbox, "until cat port 2>/dev/null; do sleep 0.01; done").output.strip()
        assert "299" in shell(sandbox, f"head -1 </dev/tcp/127.0.0.1/{own}").output
        assert "refused" in shell(sandbox, f": </dev/tcp/127.0.0.1/{other.server_port}").output
        answers = shell(sandbox, f"python -S get.py {named.name} {other.name} 127.0.0.1:{own}")
        assert answers.output.split() == ["200", "403", "299"]
        assert (named.hits, other.hits) == (1, 0)
        assert sandbox.network.take_new_hosts() == [(named.name, True), (other.name, False)]
        assert f"--allow-domain {other.name}" in sandbox.take_notes()[0]
        sandbox.end_processes()
        assert server.has_ended()
        server.close()


def test_a_wildcard_covers_only_names_below_it():
    wild, exact = parse_domain("*.Example.com"), parse_domain("example.com:8443")
    hosts = ["a.example.com", "example.com", "badexample.com"]
    assert [wild.covers(host, 443) for host in hosts] == [True, False, False]
    assert [exact.covers("example.com", port) for port in (8443, 443)] == [True, False]
    for bad in ("*", "https://example.com", "a.*.com", "a:b", ""):
        with pytest.raises(UsageError, match="--allow-domain takes"):
            parse_domain(bad)


def test_registries_are_the_users_own_without_their_logins(tmp_path):
    files = {
        ".config/pip/pip.conf": "[global]\nindex-url = https://me:hunter22@pip.test/simple\n",
        ".npmrc": "@us:registry=http://npm.test:4873/\n//npm.test:4873/:_authToken=hunter22\ncafile=~/ca.pem",
        ".cargo/config.toml": '[source.crates-io]\nreplace-with = "us"\n[registries.us]\n'
        'index = "sparse+https://cargo.test/"\ntoken = "hunter22"',
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    found = Registries({"PATH": ""}, tmp_path)
    assert {("pip.test", 443), ("npm.test", 4873), ("cargo.test", 443)} <= {
        d[:2] for d in found.domains
    }
    assert not any(domain.host in ("pypi.org", "index.crates.io") for domain in found.domains)
    assert found.variables["UV_DEFAULT_INDEX"] == "https://pip.test/simple"
    assert "@us:registry=http://npm.test:4873/" in found.files[".npmrc"]
    assert "hunter22" not in repr([found.variables, found.files])
    assert found.logins == {"pip.test", "npm.test"}
    assert tmp_path / "ca.pem" in found.readable


@pytest.mark.parametrize("method", METHODS)
def test_home_lasts_from_run_to_run_and_flags_widen_the_sandbox(tmp_path, method):
    (tmp_path / "out").mkdir()
    flags = {"allow_write": (str(tmp_path / "out"),), "env": ("A=1=2", "B"), "shell": {"B": "b"}}
    with closing(confined(tmp_path, method, **flags)) as services:
        sandbox = services.get(Sandbox)
        shell(sandbox, f"echo $A $B | tee ~/kept $TMPDIR/t {tmp_path}/out/o")
        assert (
            shell(sandbox, "cat $TMPDIR/t").output == (tmp_path / "out/o").read_text() == "1=2 b\n"
        )
    with closing(confined(tmp_path, method)) as services:
        assert shell(services.get(Sandbox), "cat ~/kept $TMPDIR/t 2>/dev/null").output == "1=2 b\n"


@pytest.mark.parametrize("method", METHODS)
def test_a_throwaway_sees_nothing_of_the_run_and_changes_only_its_folder(tmp_path, method):
    (folder := tmp_path / "state" / "copy").mkdir(parents=True)
    with closing(confined(tmp_path, method)) as services:
        sandbox = services.get(Sandbox)
        shell(sandbox, "touch ~/.rc $TMPDIR/t real")
        script = f"ls ~/.rc $TMPDIR/t; cat {sandbox.root}/real || echo closed; touch mine; "
        with closing(sandbox.throwaway(folder)) as other:
            seen = shell(other, f"exec 2>/dev/null; {script} rm {sandbox.root}/real").output
        assert (seen.split(), os.listdir(folder)) == (["closed"], ["mine"])
        assert shell(sandbox, "cat real").failure is None


@pytest.mark.parametrize("method", METHODS)
def test_protected_files_and_secrets_stay_guarded_when_the_user_replaces_them(tmp_path, method):
    (root := tmp_path / "workspace").mkdir()
    for name in ("test_a.py", ".env"):
        (root / name).write_text("old")
    with closing(confined(tmp_path, method, protect=("test_*.py",))) as services:
        sandbox = services.get(Sandbox)
        for name in ("test_a.py", ".env"):
            (root / "draft").write_text("new")
            (root / "draft").replace(root / name)
            result = shell(sandbox, "cat .env; echo changed >test_a.py")
            assert "new" not in result.output
        assert (root / "test_a.py").read_text() == "new"
        assert "--protect" in advice(sandbox, sandbox._settings, result.output, failed=True)[1]


def test_landlock_says_what_is_missing_and_the_command_that_mends_it(tmp_path, monkeypatch):
    monkeypatch.setattr("autoagent.sandbox.bubblewrap._PLACES", "")
    with closing(confined(tmp_path, "landlock", continuous=True)) as services:
        sandbox = services.get(Sandbox)
        (notice,) = shortcomings(sandbox, sandbox._settings)
    assert "/tmp" in notice
    assert notice.endswith(" bubblewrap")
    monkeypatch.setattr("landlockpy.abi_version", lambda: 1)
    with closing(services_in(tmp_path, "landlock", continuous=True)) as services:
        (notice,) = shortcomings(services.get(Sandbox), sandbox._settings)
    assert notice.startswith("Code cannot be run")
    assert "Linux 6.2" in notice
    assert notice.endswith(" bubblewrap")


@pytest.mark.parametrize(
    ("printed", "shown"),
    [
        ("\x1b[1;31mred\x1b[0m\r\n", "red\n"),
        ("\r 10%\r100%\nwarning\n\r 1/2\r 2/2", "100%\nwarning\n 2/2"),
        ("a long line\r\x1b[Kshort", "short"),
        ("a 1\nb 1\n\x1b[2A\x1b[2Ka 2\n\x1b[2Kb 2\n", "a 2\nb 2\n"),
        ("|\b/\b-\bdone", "done"),
        ("\x1b]0;title\x07\x1b]8;;http://a\x1b\\link\x1b]8;;\x1b\\\x1b[?25h", "link"),
        ("first\n\x1b[2J\x1b[Hsecond\n", "first\nsecond\n"),
        ("\x1b[99999999999Ax\x1b[99999999999B", "x"),
    ],
)
def test_output_is_what_a_terminal_would_show(printed, shown):
    assert final_screen(printed) == shown


def test_a_very_long_progress_bar_does_not_push_out_a_warning():
    transcript = Transcript({})
    for part in (b"one", b"\nwarning\n", b"two"):
        for percent in range(1 if b"\n" in part else 1500):
            transcript.add(part if b"\n" in part else b"\r%s %4d%s" % (part, percent, b"#" * 900))
    assert transcript.text().replace("#", "") == "one 1499\nwarning\ntwo 1499"
