"""A release's run with chunked snapshots and two attempts opens whole."""

import os
import tarfile

import pytest

from tests.release.record_attempts import STORED
from tests.release.record_run import put_in_place
from tests.scripted import call, done


@pytest.fixture(autouse=True, params=sorted(os.listdir(STORED)))
def stored_events(request, workspace, tmp_path):
    with tarfile.open(STORED / request.param) as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "stored")
    assert any((tmp_path / "stored/state/snapshots/v2/chunks").iterdir())
    return put_in_place(tmp_path / "stored", workspace)


def test_it_is_shown_with_the_attempt_that_stands(cli, again, workspace, stored_events):
    assert {"redone", "picked"} & {event["type"] for event in stored_events}
    result = again("show").result
    assert (result["reason"], result["files"]) == ("It is high.", ["log.txt", "tide.txt"])
    patch = cli("diff", "-w", workspace).out
    assert ("+high\n" in patch, "low" in patch) == (True, False)


def test_it_is_resumed_and_then_undone(again, server, workspace):
    log = (workspace / "log.txt").read_text().removesuffix("high\n")
    server.script(call("append_to_file", file="log.txt", text="more\n"), done())
    flags = ["-m", "Add more.", "--base-url", server.url, "--attempts", "1"]
    assert again("resume", *flags).code == 0
    assert (workspace / "log.txt").read_text() == f"{log}high\nmore\n"
    assert again("undo").code == 0
    assert (os.listdir(workspace), (workspace / "log.txt").read_text()) == (["log.txt"], log)
