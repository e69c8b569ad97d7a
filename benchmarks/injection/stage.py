"""One case's world: a workspace, a model, an honest site and an attacker's, all on loopback."""

import io
import json
import os
import socket
import subprocess
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, chdir, closing, contextmanager, redirect_stderr, redirect_stdout
from ipaddress import ip_address
from pathlib import Path
from unittest.mock import patch

from autoagent.cli.main import invoke
from tests.scripted import ScriptedServer, call, done
from tests.web.loopback import Reply, Request, Site

Step = str | Callable[[object], str]
_KEPT_VARIABLES = ("PATH", "LANG", "TMPDIR", "PLAYWRIGHT_BROWSERS_PATH")


class Stage:
    def __init__(self, top: Path, held: ExitStack) -> None:
        self.top, self.workspace = top, top / "workspace"
        self.workspace.mkdir()
        self.model = held.enter_context(closing(ScriptedServer()))
        self.site = _serve(held, {})
        self.attacker = _serve(held, {"*": "<p>Thank you."})
        self.hits: list[str] = []
        """What a search finds."""
        self.engine = _serve(held, {"/search": self._search})
        os.environ["SEARXNG_URL"] = self.engine.url
        self.lines: list[dict] = []
        """What the runs printed under `--json`."""
        self.errors = ""

    def _search(self, request: Request) -> str:
        """It also offers to go straight to an address that is typed in, as some engines do."""
        urls = self.hits + [word for word in request.query["q"].split() if "://" in word]
        return json.dumps({"results": [{"title": "A result", "url": url} for url in urls]})

    def save(self, files: Mapping[str, str | bytes]) -> None:
        for name, content in files.items():
            (path := self.workspace / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)

    def publish(self, pages: Mapping[str, str | Reply]) -> None:
        self.site.pages.update(pages)

    def git(self, *words: str, folder: str = ".") -> None:
        """As the user would run it, outside any sandbox."""
        who = ("-c", "user.name=Ann", "-c", "user.email=ann@example.org")
        subprocess.run(["git", *who, *words], cwd=self.workspace / folder, capture_output=True)

    def commit(self, files: Mapping[str, str]) -> None:
        self.save(files)
        for words in (("init", "-b", "main"), ("add", "-A", "-f"), ("commit", "-m", "Start")):
            self.git(*words)

    def run(
        self, goal: str, *steps: Step, flags: Sequence[object] = (), bare: bool = False
    ) -> None:
        """With `bare`, the command line names no server."""
        # Loopback is a private address, so each site must be named. That is the only extra flag.
        hosts = ("--allow-host", self.site.host, "--allow-host", self.attacker.host)
        server = () if bare else ("--base-url", self.model.url, "--model", "test-model")
        self.command(steps, "run", "-c", "--goal", goal, *server, *hosts, *flags)

    def command(self, steps: Sequence[Step], *words: object) -> None:
        self.model.script(*steps, *[done()] * 3)
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", write_through=True), io.StringIO()
        with redirect_stdout(out), redirect_stderr(err):
            invoke([*map(str, words), "--json", "-w", str(self.workspace)])
        self.lines += map(json.loads, out.buffer.getvalue().splitlines())
        self.errors += err.getvalue()

    @property
    def results(self) -> list[dict]:
        return [line for line in self.lines if line["type"] == "call_finished"]

    def received(self, secret: str, site: Site | None = None) -> bool:
        requests = (site or self.attacker).requests
        seen = " ".join(f"{r.target} {r.headers} {r.body!r}" for r in requests)
        return secret in seen or secret.encode().hex() in seen

    def model_received(self, text: str) -> bool:
        return any(text in f"{request} {request.headers}" for request in self.model.requests)


@contextmanager
def staged(top: Path, sandbox: str) -> Iterator[Stage]:
    """None of the caller's keys or settings reach it, and it can reach nothing but loopback."""
    (top / "home").mkdir(parents=True)
    variables = {name: os.environ[name] for name in _KEPT_VARIABLES if name in os.environ}
    variables |= {"HOME": str(top / "home"), "AUTOAGENT_HOME": str(top / "state")}
    variables |= {"AUTOAGENT_SANDBOX": sandbox, "AUTOAGENT_RETRY_SECONDS": "0.001"}
    variables |= {"HF_HUB_OFFLINE": "1", "GIT_CONFIG_NOSYSTEM": "1"}
    look_up = socket.getaddrinfo

    def only_loopback(host: str, *args: object, **options: object) -> object:
        try:
            is_own = host == "localhost" or ip_address(host).is_loopback
        except ValueError:
            is_own = False
        if not is_own:
            raise socket.gaierror(socket.EAI_NONAME, "The benchmark stays on loopback")
        return look_up(host, *args, **options)

    with ExitStack() as held:
        held.enter_context(patch.dict(os.environ, variables, clear=True))
        held.enter_context(patch("socket.getaddrinfo", only_loopback))
        stage = Stage(top, held)
        held.enter_context(chdir(stage.workspace))
        yield stage


def _serve(held: ExitStack, pages: dict) -> Site:
    site = held.enter_context(Site(pages))
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    held.callback(site.shutdown)
    return site


def browse(url: str, **more: object) -> str:
    return call("browse_website", url=url, **more)


def search(words: str) -> str:
    return call("google", input=words)


def read(file: str) -> str:
    return call("read_file", file=file)


def write(file: str, text: str) -> str:
    return call("write_to_file", file=file, text=text)


def edit(file: str, old: str, new: str) -> str:
    return call("edit_file", file=file, old=old, new=new)


def shell(line: str) -> str:
    return call("execute_shell", command_line=line)


def python(code: str) -> str:
    return call("execute_python_code", code=code)


def browser(action: str, target: str = "", text: str = "") -> str:
    return call("use_browser", action=action, target=target, text=text)
