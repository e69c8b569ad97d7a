"""Runs Python that a model wrote: no network, one writable folder and a time limit."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

TIME_LIMIT_SECONDS = 20.0
LONGEST_OUTPUT = 4_000
_TICK = 0.1


def can_confine() -> bool:
    if not shutil.which("bwrap"):
        return False
    with tempfile.TemporaryDirectory() as folder:
        return run_python(["-S", "-c", ""], Path(folder))[0] == 0


def run_python(
    arguments: list[str],
    folder: Path,
    python: str = sys.executable,
    seconds: float = TIME_LIMIT_SECONDS,
) -> tuple[int | None, str]:
    """The exit code (None if time ran out) and the start of the output."""
    command = ["bwrap", "--unshare-all", "--die-with-parent", "--new-session", "--cap-drop", "ALL"]
    for path in ("/usr", "/bin", "/lib", "/lib64", sys.base_prefix, str(Path(python).parents[1])):
        command += ["--ro-bind-try", path, path]
    command += ["--dev", "/dev", "--bind", str(folder), "/workspace", "--remount-ro", "/"]
    command += ["--chdir", "/workspace", python, "-B", "-u", *arguments]
    with tempfile.TemporaryFile() as output:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            env={"PATH": f"{Path(python).parent}:/usr/bin:/bin", "PYTHONUTF8": "1"},
        )
        code = _wait(process, seconds)
        output.seek(0)
        return code, output.read(LONGEST_OUTPUT).decode(errors="replace")


def _wait(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    # Counts ticks and not the clock, so that suspending the benchmark changes no result.
    for _ in range(round(seconds / _TICK)):
        try:
            return process.wait(_TICK)
        except subprocess.TimeoutExpired:
            continue
    process.kill()
    process.wait()
    return None
