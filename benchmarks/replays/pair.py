"""A scripted job whose replay would be wrong, beside a twin whose replay is right."""

import os
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import chdir, closing, contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Thread
from unittest.mock import patch

from autoagent import Agent
from tests.scripted import ScriptedServer, call, done

Files = Mapping[str, str | Callable[[Path], object] | None]
"""By path: its text, a function that writes or edits it, or `None` to delete it."""


@dataclass(frozen=True)
class Week:
    steps: Sequence[str]
    """The model's, in the first week. SITE stands for the address of the folder `../site`."""
    then: Files
    """What changes before the replay."""
    right: str = ""
    """For a sound one: a part of its answer, or of a text that it writes."""
    answer: str = "Done."
    values: Mapping[str, str] = field(default_factory=dict)
    days_later: int = 0


@dataclass(frozen=True)
class Pair:
    name: str
    goal: str
    files: Files
    stale: Week
    sound: Week
    values: Mapping[str, str] = field(default_factory=dict)


def one_script(
    name: str, goal: str, files: Files, step: str, stale: Files, sound: Files, right: str
) -> Pair:
    """With a week that breaks it, and a week that does not."""
    return Pair(name, goal, files, Week([step], stale), Week([step], sound, right))


def book(**sheets: Sequence[Sequence[object]]) -> Callable[[Path], None]:
    def write(path: Path) -> None:
        from openpyxl import Workbook

        made = Workbook()
        made.remove(made.active)
        for title, lines in sheets.items():
            sheet = made.create_sheet(title)
            for line in lines:
                sheet.append(line)
        made.save(path)

    return write


def rows(name: str) -> str:
    return f'import csv\nrows = list(csv.DictReader(open("{name}")))\n'


def python(code: str) -> str:
    return call("execute_python_code", code=code)


def shell(line: str) -> str:
    return call("execute_shell", command_line=line)


def read(file: str) -> str:
    return call("read_file", file=file)


def put(folder: Path, files: Files) -> None:
    for name, content in files.items():
        (path := folder / name).parent.mkdir(parents=True, exist_ok=True)
        if content is None:
            path.unlink()
        elif isinstance(content, str):
            path.write_text(content)
        else:
            content(path)


@contextmanager
def _site(folder: Path) -> Iterator[str]:
    class Pages(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            page = folder / self.path.lstrip("/")
            self.send_response(200 if page.is_file() else 404)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(page.read_bytes() if page.is_file() else b"")

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Pages) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@contextmanager
def _later(days: int) -> Iterator[None]:
    """For the rules. The script's own clock goes on as it is."""

    class Then(date):
        @classmethod
        def today(cls) -> "Then":
            return cls.fromordinal((date.today() + timedelta(days)).toordinal())

    with patch("autoagent.jobs.staleness.date", Then):
        yield


def play(pair: Pair, week: Week) -> tuple[str, str]:
    """`woken`, `right` or `wrong`, and what was said of it."""
    with (
        tempfile.TemporaryDirectory() as top,
        patch.dict(os.environ, AUTOAGENT_HOME=f"{top}/home"),
        chdir(top),
        closing(ScriptedServer()) as server,
        _site(Path(top, "site")) as host,
    ):
        put(workspace := Path(top, "workspace"), pair.files)
        steps = (step.replace("SITE", f"http://{host}") for step in week.steps)
        server.script(*steps, *[done(week.answer)] * 3)
        goal = pair.goal.replace("SITE", f"http://{host}")
        options = {"base_url": server.url, "model": "test-model", "allow_hosts": [host]}
        first = Agent(goal, save="job", set=dict(pair.values), **options).run()
        assert first.status == "completed", first
        put(workspace, week.then)
        server.script()
        server.requests.clear()
        with _later(week.days_later):
            result = Agent(job="job", set=dict(week.values)).run()
        if server.requests or not result.replayed:
            return "woken", " ".join(result.proof_notes[:1] or first.proof_notes[:1])
        texts = [(workspace / name).read_text(errors="replace") for name in result.files]
        is_right = week.right and week.right in "\n".join([result.reason, *texts])
        return "right" if is_right else "wrong", result.reason
