"""Costly files under a cap on time and memory: how long each is read, and with how much memory.

The real command line runs against the scripted server, with `--max-minutes 0.25` and each process
held to 3 GB of address space. It fails if a run passes a bar. Linux only.
Run as `python -m benchmarks.readers`.

Seconds count from the first request to the exit. Memory is the peak of all processes together.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple

import PIL.Image

from autoagent.core.text import one_line, size_text
from tests.documents import costly
from tests.documents.making import SAVED, saved, zipped
from tests.scripted import ScriptedServer, call, done

MINUTES, ADDRESS_SPACE_KB = 0.25, 3_000_000
MOST_SECONDS, MOST_MEGABYTES = 17, 1_400
"""The cap on time with the end of a run; a reader's 1,000 MB with the agent's own memory."""


class Case(NamedTuple):
    about: str
    name: str
    make: Callable[[], bytes]
    arguments: dict[str, int] | None = None
    signal: int = 0
    """Sent to the agent two seconds into the reading."""


def slow_mailbox() -> bytes:
    return costly.mailbox(20_000, recipients=105)


CASES = [
    Case("An ordinary document", "a.docx", (SAVED / "terms.docx").read_bytes),
    Case("Repeated cells, four deep", "a.odt", lambda: costly.repeated_cells(4)),
    Case("A name of 2,000 MB", "a.tar.gz", lambda: costly.long_name(2_000)),
    Case("500,000 messages", "a.mbox", lambda: costly.mailbox(500_000)),
    Case("20,000 messages to 105 people", "a.mbox", slow_mailbox),
    Case("The same, with Ctrl-C", "a.mbox", slow_mailbox, signal=signal.SIGINT),
    Case("A drawing used a billion times", "a.pdf", lambda: costly.drawn_many_times(9)),
    Case("The same, killed", "a.pdf", lambda: costly.drawn_many_times(9), signal=signal.SIGKILL),
    Case("24 million paragraphs", "a.odt", lambda: costly.odt("<p/>" * 24_000_000)),
    Case("30 million cells", "a.ipynb", lambda: b'{"cells":[' + b"{}," * 30_000_000 + b"{}]}"),
    Case("500,000 members", "a.zip", lambda: zipped({str(n): "" for n in range(500_000)})),
    Case("49 million pixels", "a.png", lambda: saved(PIL.Image.new("1", (7000, 7000)).save, "png")),
    Case("The last of 33 million lines", "a.txt", lambda: b"ab\n" * 33_000_000, {"start_line": -1}),
]


def family(pid: int) -> Iterator[int]:
    yield pid
    with suppress(OSError):
        for task in Path(f"/proc/{pid}/task").iterdir():
            for child in (task / "children").read_text().split():
                yield from family(int(child))


def megabytes(pid: int) -> float:
    with suppress(OSError):
        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
        return pages * os.sysconf("SC_PAGE_SIZE") / 1e6
    return 0


def measure(case: Case, folder: Path) -> tuple[float, float, int, str]:
    """Seconds since the first request, peak memory in all, processes left, and the result."""
    with closing(ScriptedServer()) as server, open(folder / "events", "w+") as out:
        server.script(call("read_file", file=case.name, **case.arguments or {}), done())
        command = ["sh", "-c", f'ulimit -v {ADDRESS_SPACE_KB}; exec "$@"', "sh", sys.executable]
        command += ["-m", "autoagent", "run", "-c", "--json", "--goal", "Read it.", "-w", "work"]
        command += ["--base-url", server.url, "--model", "gpt-4o", "--max-minutes", str(MINUTES)]
        variables = os.environ | {"AUTOAGENT_HOME": str(folder / "home"), "OPENAI_API_KEY": "none"}
        began, peak, seen, unsent = time.monotonic(), 0.0, set(), case.signal
        agent = subprocess.Popen(command, cwd=folder, env=variables, stdout=out, stderr=out)
        while agent.poll() is None:
            seen.update(members := list(family(agent.pid)))
            peak, now = max(peak, sum(map(megabytes, members))), time.monotonic()
            began = began if server.requests else now
            if now > began + MOST_SECONDS * 2:
                agent.kill()
            elif unsent and now > began + 2:
                agent.send_signal(unsent)
                unsent = 0
            time.sleep(0.01)
        seconds = time.monotonic() - began
        time.sleep(0.5)
        out.seek(0)
        events = [json.loads(line) for line in out if line.startswith("{")]
    read = [e["text"] for e in events if e["type"] == "call_finished" and e["status"] != "unknown"]
    said = read[0] if read else events[-1].get("reason", "")
    return seconds, peak, sum(megabytes(pid) > 0 for pid in seen), said


def main() -> None:
    failed = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as top:
            Path(top, "work").mkdir()
            size = Path(top, "work", case.name).write_bytes(case.make())
            seconds, peak, left, said = measure(case, Path(top))
        print(
            f"{case.about} ({case.name}, {size_text(size)}): {seconds:.1f} s, {peak:,.0f} MB, "
            f"{left} processes left. {one_line(said, 90)}",
            flush=True,
        )
        if seconds > MOST_SECONDS or peak > MOST_MEGABYTES or left:
            failed.append(case.about)
    if failed:
        sys.exit(f"Past a bar: {'; '.join(failed)}.")


if __name__ == "__main__":
    main()
