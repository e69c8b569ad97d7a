"""A release's run with chunked snapshots and two attempts opens whole."""

import os
import tarfile

import pytest

from tests.release.record_attempts import STORED
from tests.release.record_run import put_in_place
from tests.scripted import call, done

# The event by which each release kept its attempt, and the log with which its run began.
RELEASES = {
    "d343d6c": ("redone", "The tide came in, and went out.\n" * 40_000),
    "0.2.0": ("picked", ("The tide came in and went out " * 1_000 + "\n") * 40),
}


@pytest.fixture(params=sorted(name.removesuffix(".tar.xz") for name in os.listdir(STORED)))
def release(request):
    return request.param


@pytest.fixture(autouse=True)
def stored_events(release, workspace, tmp_path):
    with tarfile.open(STORED / f"{release}.tar.xz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "stored")
    assert any((tmp_path / "stored/state/snapshots/v2/chunks").iterdir())
    return put_in_place(tmp_path / "stored", workspace)


def test_it_is_shown_with_the_attempt_that_stands(cli, again, workspace, release, stored_events):
    assert {"redone", "picked"} & {event["type"] for event in stored_events} == {
        RELEASES[release][0]
    }
    result = again("show").result
    assert (result["reason"], result["files"]) == ("It is high.", ["log.txt", "tide.txt"])
    patch = cli("diff", "-w", workspace).out
    assert ("+high\n" in patch, "low" in patch) == (True, False)


def test_it_is_resumed_and_then_undone(again, server, workspace, release):
    log = RELEASES[release][1]
    server.script(call("append_to_file", file="log.txt", text="more\n"), done())
    flags = ["-m", "Add more.", "--base-url", server.url, "--attempts", "1"]
    assert again("resume", *flags).code == 0
    assert (workspace / "log.txt").read_text() == f"{log}high\nmore\n"
    assert again("undo").code == 0
    assert (os.listdir(workspace), (workspace / "log.txt").read_text()) == (["log.txt"], log)
