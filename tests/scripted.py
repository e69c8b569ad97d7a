"""A strict server on loopback that plays a script, in any of the three protocols."""

import json
import socket
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.protocols import Chat, InvalidRequestError, Messages, Responses, Said


def call(name, /, **args):
    """A well-formed reply that chooses one command."""
    thoughts = {"text": "Next step.", "reasoning": "", "plan": "", "criticism": "", "speak": ""}
    return json.dumps({"thoughts": thoughts, "command": {"name": name, "args": args}})


def done(reason="Done."):
    return call("task_complete", reason=reason)


@dataclass
class Raw:
    """An HTTP response in place of a completion."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


def events(*payloads):
    body = "".join(f"data: {json.dumps(payload)}\n\n" for payload in payloads)
    return Raw(200, body, {"Content-Type": "text/event-stream"})


@dataclass
class Stream:
    """A completion with its ending spelled out. With `cut`, it stops half way."""

    text: str
    finish_reason: str = "stop"
    usage: dict | None = None
    cut: bool = False
    stall: bool = False


def _text_in(part):
    if isinstance(part, list):
        return "\n".join(filter(None, map(_text_in, part)))
    if isinstance(part, dict):
        return _text_in(part.get("text") or part.get("content") or part.get("output") or "")
    return part


class Request(dict):
    @property
    def texts(self):
        system = [self["system"]] if "system" in self else []
        return list(map(_text_in, [*system, *(self.get("messages") or self["input"])]))

    @property
    def text(self):
        return "\n".join(self.texts)

    @property
    def system(self):
        return self.texts[0]

    @property
    def last(self):
        """The newest user turn: the last result, and any notes."""
        return self.texts[-1]


class ScriptedServer:
    """`script(a, b)` plays replies in order, and `respond = f` works each one out.

    A reply is text, a `Raw`, a `Stream`, a `Said`, or a function from the `Request` to one.
    """

    def __init__(self):
        self.requests = []
        self.models = ["test-model"]
        self.listing_faults = []
        self.pages = {}
        """What other paths answer, such as Ollama's /api/ps."""
        self.protocols = {"completions": Chat(), "responses": Responses(), "messages": Messages()}
        self.respond = self._next
        self.errors = []
        self._replies = []
        self._closed = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler, bind_and_activate=False)
        self._http.request_queue_size = 64
        self._http.server_bind()
        self._http.server_activate()
        self._http.owner = self
        self._http.handle_error = lambda *_: None  # Killed clients break their connections.
        self.url = f"http://127.0.0.1:{self._http.server_port}/v1"
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def script(self, *replies):
        self._replies = list(replies)
        self.respond = self._next

    def close(self):
        if not self._closed.is_set():
            self._closed.set()
            socket.create_connection(self._http.server_address).close()  # Wakes `_serve`.
            self._thread.join()
            self._http.server_close()

    def _serve(self):
        """`serve_forever` polls, so it is either slow to stop or never at rest."""
        while not self._closed.is_set():
            self._http.handle_request()

    def _next(self, request):
        if not self._replies:
            return Raw(403, {"error": {"message": f"The script ran out after: {request.last}"}})
        return self._replies.pop(0)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def do_GET(self):
        owner = self.server.owner
        if self.path in owner.pages:
            page = owner.pages[self.path]
            self._raw(Raw(200, page() if callable(page) else page))
        elif self.path.split("?")[0].endswith("/models") and not self.path.startswith("/api/v"):
            listing = Raw(200, {"data": [{"id": name} for name in owner.models]})
            self._raw(owner.listing_faults.pop(0) if owner.listing_faults else listing)
        else:
            self._raw(Raw(404))

    def do_POST(self):
        owner = self.server.owner
        request = Request(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        if (protocol := owner.protocols.get(self.path.rpartition("/")[2])) is None:
            return self.do_GET()
        request.headers, request.path = dict(self.headers), self.path
        owner.requests.append(request)
        reply = owner.respond
        try:
            protocol.check(request)
            while callable(reply):
                reply = reply(request)
        except InvalidRequestError as error:
            owner.errors.append(error)
            reply = Raw(400, {"error": {"type": "invalid_request_error", "message": str(error)}})
        except Exception as error:
            owner.errors.append(error)
            reply = Raw(403, {"error": {"message": f"The script raised {error!r}"}})
        if isinstance(reply, str):
            reply = Stream(reply) if isinstance(protocol, Chat) else Said(text=reply)
        if isinstance(reply, Said):
            reply = events(*protocol.events(reply, request, len(owner.requests)))
        return self._raw(reply) if isinstance(reply, Raw) else self._stream(reply, request)

    def _raw(self, reply, length=None):
        text = isinstance(reply.body, str)
        body = (reply.body if text else json.dumps(reply.body)).encode()
        self.send_response(reply.status)
        kind = "text/html" if text else "application/json"
        headers = {"Content-Type": kind, "Content-Length": length or len(body), **reply.headers}
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def _stream(self, reply, request):
        half = len(reply.text) // 2
        usage = reply.usage or {
            "prompt_tokens": len(request.text) // 4,
            "completion_tokens": len(reply.text) // 4,
        }
        chunks = [
            {"choices": [{"delta": {"content": reply.text[:half]}}]},
            {"choices": [{"delta": {"content": reply.text[half:]}}]},
            {"choices": [{"delta": {}, "finish_reason": reply.finish_reason}]},
            {"choices": [], "usage": usage},
        ]
        events = [f"data: {json.dumps(chunk)}\n\n" for chunk in chunks] + ["data: [DONE]\n\n"]
        whole, broken = "".join(events), reply.cut or reply.stall
        kind = {"Content-Type": "text/event-stream"}
        self._raw(Raw(200, events[0] if broken else whole, kind), len(whole))
        if reply.stall:
            self.server.owner._closed.wait(30)
        self.close_connection = broken
