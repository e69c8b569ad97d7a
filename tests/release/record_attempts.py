"""Records a run with a file that is stored in chunks, and two attempts, of which one stands.

Run `python -m tests.release.record_attempts VERSION` in a checkout of that release, and say in
`test_stored_attempts.py` what it holds.
"""

import shutil
import sys
from pathlib import Path

from autoagent.cli.main import invoke
from tests.release.record_run import TOP, WORKSPACE, store
from tests.scripted import call, done

STORED = Path(__file__).parent / "stored_attempts"
# In few lines, since the search for claims takes its time over each.
LOG = ("The tide came in and went out " * 1_000 + "\n") * 40


def attempt(word, end):
    append = call("append_to_file", file="log.txt", text=f"{word}\n")
    return [append, call("write_to_file", file="tide.txt", text=word), end]


def record(server):
    (WORKSPACE / "log.txt").write_text(LOG)
    low = attempt("low", call("give_up", reason="It is too dark."))
    server.script(*low, *attempt("high", done("It is high.")))
    flags = ["--base-url", server.url, "--model", "test-model", "--attempts", "2"]
    assert invoke(["run", "-c", "--goal", "Note the tide.", "-w", str(WORKSPACE), *flags]) == 0


if __name__ == "__main__":
    # Packed, since it is megabytes of the same few words.
    store(record, unpacked := TOP.with_name("autoagent-unpacked"))
    shutil.make_archive(str(STORED / sys.argv[1]), "xztar", unpacked)
    shutil.rmtree(unpacked)
