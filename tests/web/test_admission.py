"""The proxy on loopback serves only the user who started it."""

import os
import socket
import sys
from urllib.parse import urlsplit

import httpx
import pytest

from autoagent.web import admission, clone
from autoagent.web.fetch import fetch
from autoagent.web.proxy import GuardingProxy
from tests.web.loopback import allowing, within
from tests.web.repository import git_backend, make_repository, needs_git

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="Only Linux names a socket's owner")


@pytest.fixture
def no_owners(monkeypatch):
    monkeypatch.setattr(admission, "owner_of", lambda *_: None)


def status(site, proxy_url):
    return httpx.get(site.url, proxy=proxy_url, trust_env=False, verify=False).status_code


@on_linux
def test_another_user_is_turned_away(serve, monkeypatch):
    site, user = serve({"/": "page"}), os.geteuid()
    with GuardingProxy(allowing(site.host)) as proxy:
        assert (status(site, proxy.url), urlsplit(proxy.url).password) == (200, None)
        monkeypatch.setattr(os, "geteuid", lambda: user + 1)
        assert (status(site, proxy.url), site.connections, proxy.problems) == (407, 1, [])


@on_linux
def test_a_closed_socket_is_nobodys():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with socket.create_connection(listener.getsockname()) as client:
            ends = client.getsockname(), client.getpeername()
            assert admission.owner_of(*ends) == os.geteuid()
        assert admission.owner_of(*ends) is None
        assert admission.owner_of(listener.getsockname(), ("127.0.0.1", 1)) is None


def test_where_owners_are_unknown_it_takes_a_login_that_no_site_sees(serve, no_owners):
    site, body = serve({"/": "page"}), []
    with GuardingProxy(rule := allowing(site.host)) as proxy:
        place = proxy.url.partition("@")[2]
        assert [status(site, f"http://{x}{place}") for x in ("", "autoagent:guess@")] == [407, 407]
    fetch(site.url, rule, within(), body.append, max_megabytes=1)
    assert (body, [r.headers["Proxy-Authorization"] for r in site.requests]) == ([b"page"], [None])


@needs_git
def test_git_logs_in(serve, no_owners, tmp_path):
    make_repository(tmp_path / "forge/tool", {"README": "hello"})
    forge = serve({"*": git_backend(tmp_path / "forge")})
    with clone.cloned(f"{forge.url}/tool", allowing(forge.host), within(), tmp_path) as folder:
        assert (folder / "README").read_text() == "hello"
