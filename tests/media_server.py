"""OpenAI's media endpoints and X's `POST /2/tweets`, on loopback."""

import base64
import email
import hmac
import io
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import quote, unquote

from tests.scripted import Raw

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
OPENAI_KEY = "sk-test-1234567890"
X_KEYS = {
    "X_API_KEY": "consumer-1234",
    "X_API_SECRET": "consumer/secret+1",
    "X_ACCESS_TOKEN": "12345-token",
    "X_ACCESS_TOKEN_SECRET": "token&secret=1",
}
HANG_UP, STALL = "hang up", "stall"


class MediaServer:
    """Each of `faults` answers one request: a `Raw`, `HANG_UP` or `STALL`."""

    def __init__(self, monkeypatch):
        self.requests = []
        self.faults = []
        self.closed = threading.Event()
        self._http = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._http.owner = self
        self.url = f"http://127.0.0.1:{self._http.server_port}"
        threading.Thread(target=self._http.serve_forever, args=(0.01,), daemon=True).start()
        variables = X_KEYS | {
            "X_API_URL": self.url,
            "OPENAI_API_KEY": OPENAI_KEY,
            "AUTOAGENT_IMAGE_MODEL": "gpt-image-2.5-flare",
            "AUTOAGENT_SPEECH_MODEL": "tts-1",
            "AUTOAGENT_TRANSCRIPTION_MODEL": "gpt-transcribe",
        }
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    def in_front_of(self, scripted):
        """Send the scripted server's media requests here, as one base URL serves both."""
        chat = scripted._http.RequestHandlerClass

        class Both(_Handler, chat):
            media = self

            def do_POST(handler):
                body = handler.rfile.read(int(handler.headers["Content-Length"]))
                is_chat = "/chat/" in handler.path and "modalities" not in json.loads(body)
                rest, handler.rfile = handler.rfile, io.BytesIO(body)
                (chat if is_chat else _Handler).do_POST(handler)
                handler.rfile = rest

        scripted._http.RequestHandlerClass = Both
        return self

    def close(self):
        self.closed.set()
        self._http.shutdown()
        self._http.server_close()


class _Handler(BaseHTTPRequestHandler):
    @property
    def media(self):
        return self.server.owner

    def log_message(self, *_):
        pass

    def do_POST(self):
        fields = self._fields(self.rfile.read(int(self.headers["Content-Length"])))
        self.media.requests.append(fields)
        reply = self.media.faults.pop(0) if self.media.faults else self._answer(fields)
        self.close_connection = True
        if reply == STALL:
            self.media.closed.wait(30)
        if not isinstance(reply, Raw):
            return
        kind, body = "audio/mpeg", reply.body
        if isinstance(body, str):
            kind, body = "text/html", body.encode()
        elif isinstance(body, dict):
            kind, body = "application/json", json.dumps(body).encode()
        self.send_response(reply.status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def _fields(self, body):
        if (kind := self.headers["Content-Type"]) == "application/json":
            return json.loads(body)
        parts = email.message_from_bytes(f"Content-Type: {kind}\r\n\r\n".encode() + body)
        return {
            part.get_filename() or part.get_param("name", header="content-disposition"): (
                part.get_payload(decode=True)
            )
            for part in parts.get_payload()
        }

    def _answer(self, fields):
        if self.path == "/2/tweets":
            if not self._is_signed():
                return Raw(401, {"title": "Unauthorized", "status": 401, "detail": "Unauthorized"})
            return Raw(201, {"data": {"id": "1445880548472328192", "text": fields["text"]}})
        if self.headers["Authorization"] != f"Bearer {OPENAI_KEY}":
            return Raw(401, {"error": {"message": "Incorrect API key provided: sk-wr***ng."}})
        if self.path == "/v1/images/generations":
            usage = {"input_tokens": 200, "output_tokens": 1000, "total_tokens": 1200}
            picture = {"b64_json": base64.b64encode(PNG).decode()}
            return Raw(200, {"created": 1, "data": [picture], "usage": usage})
        if self.path == "/v1/audio/speech":
            return Raw(200, b"ID3" + fields["input"].encode())
        assert self.path == "/v1/audio/transcriptions"
        heard = fields["audio.mp3"].removeprefix(b"ID3").decode()
        return Raw(200, {"text": heard, "usage": {"type": "duration", "seconds": 120}})

    def _is_signed(self):
        """RFC 5849's HMAC-SHA1, worked out without the library that the product uses."""
        fields = dict(re.findall(r'(\w+)="([^"]*)"', self.headers["Authorization"]))
        signature = unquote(fields.pop("oauth_signature"))
        key, secret, token, token_secret = (quote(value, safe="") for value in X_KEYS.values())
        parameters = "&".join(f"{name}={value}" for name, value in sorted(fields.items()))
        parts = ("POST", self.media.url + self.path, parameters)
        base = "&".join(quote(part, safe="") for part in parts)
        digest = hmac.digest(f"{secret}&{token_secret}".encode(), base.encode(), "sha1")
        sent = (fields["oauth_consumer_key"], fields["oauth_token"], signature)
        return sent == (key, token, base64.b64encode(digest).decode())
