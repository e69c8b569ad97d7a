"""Sites on loopback, and a resolver that knows no others. Import the fixtures to use them."""

import socket
import threading
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from email.message import Message
from html import escape
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from ipaddress import ip_address
from urllib.parse import parse_qsl, urlsplit

import pytest

from autoagent.core.environment import Environment
from autoagent.core.settings import Settings
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import Deadline


@dataclass
class Request:
    method: str
    target: str
    headers: Message
    body: bytes

    @property
    def query(self):
        return dict(parse_qsl(urlsplit(self.target).query))


@dataclass
class Reply:
    body: object = b""
    """Text, bytes, or an iterator of bytes that is sent with no length."""
    type: str = "text/html"
    status: int = 200
    headers: dict | None = None


def redirect(location):
    return Reply(status=302, headers={"Location": location})


class Site(ThreadingHTTPServer):
    """`pages` maps a path, or "*", to HTML, a `Reply`, or a function from a request to either."""

    def __init__(self, pages, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.pages = pages
        self.requests = []
        self.connections = 0
        self.port = self.server_address[1]
        self.host = f"127.0.0.1:{self.port}"
        self.url = f"http{'s' if tls else ''}://{self.host}"

    def verify_request(self, request, client_address):
        self.connections += 1
        return True


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Request(self.command, self.path, self.headers, sent)
        self.server.requests.append(request)
        pages = self.server.pages
        reply = pages.get(urlsplit(self.path).path, pages.get("*", Reply(status=404)))
        reply = reply(request) if callable(reply) else reply
        reply = Reply(reply) if isinstance(reply, str) else reply
        body = reply.body.encode() if isinstance(reply.body, str) else reply.body
        length = {"Content-Length": len(body)} if isinstance(body, bytes) else {}
        with suppress(OSError):
            self.send_response(reply.status)
            for header in {"Content-Type": reply.type, **length, **(reply.headers or {})}.items():
                self.send_header(*header)
            self.end_headers()
            for chunk in [body] if length else body:
                self.wfile.write(chunk)

    do_GET = do_POST = do_CONNECT = answer

    def log_message(self, *args):
        pass


@pytest.fixture
def serve():
    def start(pages, tls=None):
        site = stack.enter_context(Site(pages, tls))
        threading.Thread(target=site.serve_forever, args=(0.005,), daemon=True).start()
        stack.callback(site.shutdown)
        return site

    with ExitStack() as stack:
        yield start


@pytest.fixture(autouse=True)
def names(monkeypatch):
    """The whole of DNS, as a dict. Even with a broken guard, nothing can leave loopback."""
    table = {}
    real_lookup, real_connect = socket.getaddrinfo, socket.socket.connect

    def lookup(host, port, family=0, type=0, proto=0, flags=0):
        answers = table.get(host, [host])
        return [
            entry
            for answer in (answers() if callable(answers) else answers)
            for entry in real_lookup(answer, port, family, type, proto, socket.AI_NUMERICHOST)
        ]

    def connect(self, address):
        assert self.family == socket.AF_UNIX or ip_address(address[0]).is_loopback, address
        return real_connect(self, address)

    monkeypatch.setattr(socket, "getaddrinfo", lookup)
    monkeypatch.setattr(socket.socket, "connect", connect)
    return table


def allowing(*hosts, **environment):
    return AddressRule(Settings(allow_hosts=hosts), Environment(environment))


def within(seconds=30, checkpoint=lambda: None):
    return Deadline("The test", seconds, checkpoint)


def point_ddgs_at(site, monkeypatch):
    """Leave ddgs one engine, DuckDuckGo, whose address is the site's `/html/`."""
    from ddgs.engines import ENGINES
    from ddgs.engines.duckduckgo import Duckduckgo

    monkeypatch.setattr(Duckduckgo, "search_url", f"{site.url}/html/")
    monkeypatch.setitem(ENGINES, "text", {"duckduckgo": Duckduckgo})


def duckduckgo_page(hits):
    results = "".join(
        f'<div class="result__body"><h2><a href="{url}">{escape(title)}</a></h2>'
        f'<a href="{url}">{escape(snippet)}</a></div>'
        for title, url, snippet in hits
    )
    return f"<html><body><p>Results</p>{results}</body></html>"
