"""What the guard costs: the same commands under bubblewrap with it and without, in turns.

Run as `python -m benchmarks.guard`.
"""

import statistics
import tempfile
import time
from contextlib import ExitStack, closing
from pathlib import Path
from unittest.mock import patch

from autoagent.sandbox import confinement
from autoagent.sandbox.confinement import Sandbox
from benchmarks.repository import fill
from tests.sandbox.sandboxes import services_in, shell

ROUNDS = 7
FILES = 5_000
COMMANDS = {
    "`echo`": "echo 1",
    "Importing pandas": "python -c 'import pandas'",
    f"`git status` among {FILES:,} files": "git status",
    f"`grep -r` through {FILES:,} files": "grep -rl needle package*",
    f"Copying and deleting {FILES:,} files": "mkdir copy && cp -r package* copy && rm -r copy",
}


def sandbox_in(stack: ExitStack, *, guard: bool) -> Sandbox:
    top = Path(stack.enter_context(tempfile.TemporaryDirectory()))
    fill(top / "workspace", FILES)
    sandbox = stack.enter_context(closing(services_in(top, "bubblewrap"))).get(Sandbox)
    with patch.object(confinement, "_ORDER", [("bubblewrap", guard)]):
        assert sandbox.method, sandbox.why_unconfined
    milliseconds(sandbox, "git init -q && git add -A && git commit -qm all")
    return sandbox


def milliseconds(sandbox: Sandbox, command_line: str) -> float:
    start = time.perf_counter()
    result = shell(sandbox, command_line, 120)
    assert result.failure is None, result.output
    return (time.perf_counter() - start) * 1000


if __name__ == "__main__":
    print("| Command | With the guard | Without | Ratio |\n|---|---|---|---|")
    with ExitStack() as stack:
        both = [sandbox_in(stack, guard=guard) for guard in (True, False)]
        for title, line in COMMANDS.items():
            rounds = [[milliseconds(sandbox, line) for sandbox in both] for _ in range(ROUNDS)]
            guarded, plain = map(statistics.median, zip(*rounds, strict=True))
            print(f"| {title} | {guarded:,.0f} ms | {plain:,.0f} ms | {guarded / plain:.1f} |")
