"""Time and size of a first install in a fresh clone, with empty caches, beside another commit's.

What the largest dependencies buy:

- xllamacpp and huggingface-hub: the embedded model, and its download.
- pandas, numpy and matplotlib: tables and charts in a sandbox that has no network.
- onnxruntime: recall by meaning.
- duckdb, sqlglot and wolfxl: SQL over tables, and workbooks that code edits whole.
- uv: the quick install.
- openai, apprise and cryptography: pictures and speech, notifications, and encrypted PDFs.
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]


def install(commit: str, scratch: Path) -> tuple[float, float]:
    """Seconds and megabytes."""
    clone = scratch / "clone"
    subprocess.run(["git", "clone", "-q", "--no-checkout", ROOT, clone], check=True)
    subprocess.run(["git", "-C", clone, "checkout", "-q", commit], check=True)
    caches = {name: str(scratch / name) for name in ("PIP_CACHE_DIR", "UV_CACHE_DIR")}
    started = time.perf_counter()
    subprocess.run([clone / "scripts" / "install"], env=os.environ | caches, check=True)
    seconds = time.perf_counter() - started
    return seconds, sum(path.lstat().st_size for path in (clone / ".venv").rglob("*")) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.install", description=__doc__)
    parser.add_argument("commits", nargs="+", help="the ratios are to the first")
    first = 0.0
    for commit in parser.parse_args().commits:
        with tempfile.TemporaryDirectory() as scratch:
            seconds, megabytes = install(commit, Path(scratch))
        first = first or seconds
        print(f"{commit}: {seconds:.0f} s ({seconds / first:.2f}), {megabytes:.0f} MB", flush=True)


if __name__ == "__main__":
    main()
