"""Every reader keeps its limits of time and memory while it works."""

import io
import os
import subprocess
import sys
import tarfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import PIL.Image
import pytest

from autoagent.core.errors import CommandError, Halt
from autoagent.documents import bounds, document_text, limits, problems_in, worker
from autoagent.documents.bounds import bounded, time_limit, watched_by
from autoagent.documents.formats import is_document, member_of, pdf_page
from autoagent.documents.html import html_text
from autoagent.documents.pictures import picture_output
from autoagent.documents.syntax import problem_with, statements
from tests.documents import costly, stand_ins
from tests.documents.making import saved, zipped


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True).stdout
    return state.strip()[:1] not in (b"", b"Z")


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def wait_for_their_end(note):
    wait_until(lambda: not any(map(is_running, note.read_text().split())))


def test_repeats_inside_repeats_are_refused_before_they_are_spelled_out(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 200_000_000)
    with pytest.raises(CommandError, match="limit of 20,000,000 characters"):
        document_text(costly.repeated_cells(4), "a.odt")
    assert document_text(costly.repeated_cells(4, times=2), "a.odt").count("ten letters") == 16


@pytest.mark.parametrize("kind", [tarfile.GNUTYPE_LONGNAME, tarfile.XHDTYPE])
def test_a_huge_name_in_a_tar_file_is_refused_unread(kind):
    with pytest.raises(CommandError, match="limit of 1,000,000 bytes for a member's name"):
        document_text(costly.long_name(900, kind), "a.tar.gz")


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_long_name_in_a_tar_file_is_read(form):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz", format=form) as archive:
        archive.addfile(tarfile.TarInfo(name := "folder/" * 500 + "é.txt"))
    assert f"{name} (0 bytes)" in document_text(buffer.getvalue(), "a.tar.gz")


def test_a_mailbox_of_too_many_messages_is_refused_unparsed():
    with pytest.raises(CommandError, match="limit of 50,000 messages"):
        document_text(costly.mailbox(50_001), "a.mbox")
    assert document_text(costly.mailbox(3), "a.mbox").count("See you there.") == 3


@pytest.mark.parametrize(
    "read",
    [
        lambda: document_text(costly.drawn_many_times(9), "a.pdf"),
        lambda: pdf_page(costly.drawn_many_times(9), "a.pdf", 1, drawn=True),
        lambda: document_text(costly.odt("<p/>" * 2_000_000), "a.odt"),
        lambda: member_of(zipped({"a": bytes(30_000_000)}), "a.zip", "a"),
        lambda: is_document(b'{"cells": [' + b"[]," * 4_000_000 + b"[]]}", "a.ipynb"),
        lambda: html_text("<p>" + "word " * 4_000_000),
        lambda: picture_output(saved(PIL.Image.new("1", (7000, 7000)).save, "png"), "a", show=True),
    ],
    ids=["pdf", "page", "xml", "member", "notebook", "html", "picture"],
)
def test_each_reader_is_held_to_the_limit_of_memory(read, monkeypatch):
    # A worker that has loaded NumPy has mapped most of what so low a limit allows.
    monkeypatch.setattr(bounds, "_idle", [])
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 100_000_000)
    with pytest.raises(CommandError, match="limit of 100 MB of memory"):
        read()


def test_a_file_past_a_limit_is_not_judged_and_the_next_one_is(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 100_000_000)
    assert problem_with("a.json", b"[" + b"[]," * 3_000_000) is None
    assert problems_in(costly.drawn_many_times(9), "a.pdf") == []
    assert statements("1\n" * 500_000) == []
    assert "Expecting value" in problem_with("a.json", b"[[],")
    assert len(statements("# A comment.\n" * 9_000 + "x = 1")) == 1


@pytest.mark.parametrize("has_proc", [worker._HAS_PROC, False])
def test_memory_is_watched_where_the_system_does_not_refuse_it(has_proc, monkeypatch):
    monkeypatch.setattr(worker, "_HAS_PROC", has_proc)
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 300_000_000)
    with pytest.raises(CommandError, match="limit of 300 MB of memory"):
        bounded("a", stand_ins.hold, 310)


def test_a_reader_that_aborts_for_want_of_address_space_is_past_its_memory(monkeypatch):
    monkeypatch.setattr(limits, "MAX_MEMORY_BYTES", 100_000_000)
    with pytest.raises(CommandError, match="limit of 100 MB of memory"):
        bounded("a", stand_ins.abort_if_refused, 250)


def test_a_librarys_own_word_for_no_memory_is_not_taken_for_damage():
    with pytest.raises(MemoryError), limits.explained("a"):
        raise RuntimeError("std::bad_alloc")


def test_time_inside_one_call_into_c_is_limited(monkeypatch):
    monkeypatch.setattr(limits, "MAX_SECONDS", 0.1)
    with pytest.raises(CommandError, match=r'"a" is over the limit of 0\.1 seconds'):
        bounded("a", stand_ins.spin)


def test_files_can_share_one_limit_of_time():
    with time_limit(0.1):
        for job in (stand_ins.spin, os.getpid):
            with pytest.raises(CommandError, match=r"limit of 0\.1 seconds"):
                bounded("a", job)
    assert bounded("a", abs, -1) == 1


@pytest.mark.parametrize("stop", [Halt("stopped", ""), KeyboardInterrupt()])
def test_a_stop_ends_the_reader_and_what_it_started(stop, tmp_path):
    def checkpoint():
        if (tmp_path / "pids").exists():
            raise stop

    with watched_by(checkpoint), pytest.raises(type(stop)):
        bounded("a", stand_ins.spin, tmp_path / "pids")
    wait_for_their_end(tmp_path / "pids")


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, this reader ends at its limit")
@pytest.mark.timeout(40)
def test_a_reader_dies_with_the_agent(tmp_path):
    code = (
        "import sys; from autoagent.documents.bounds import bounded; "
        "from tests.documents.stand_ins import spin; bounded('a', spin, sys.argv[1])"
    )
    command = [sys.executable, "-c", code, tmp_path / "pids"]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as agent:
        wait_until((tmp_path / "pids").exists)
        agent.kill()
    wait_for_their_end(tmp_path / "pids")


def test_a_crash_is_an_error_and_the_next_file_is_read():
    with pytest.raises(CommandError, match=r'"a.pdf" cannot be read.*crashed \(Segmentation'):
        bounded("a.pdf", stand_ins.crash)
    assert document_text(costly.odt("<p>Fine</p>"), "a.odt") == "Fine"


def test_a_worker_is_used_again_unless_it_has_died():
    pid = bounded("a", os.getpid)
    assert bounded("a", os.getpid) == pid != os.getpid()
    os.kill(pid, 9)
    wait_until(lambda: not bounds._idle[-1].is_alive())
    assert bounded("a", os.getpid) != pid


def test_threads_get_their_own_answers_from_a_few_workers(monkeypatch):
    monkeypatch.setattr(bounds, "_slots", threading.Semaphore(2))
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(lambda n: bounded("a", abs, -n), range(99))) == list(range(99))
        assert len(set(threads.map(lambda n: bounded("a", os.getpid), range(99)))) <= 2


def test_a_worker_has_no_keys_and_imports_nothing_from_the_current_folder(monkeypatch):
    monkeypatch.setattr(bounds, "_idle", idle := [])
    monkeypatch.setenv("OPENAI_API_KEY", "private-value")
    monkeypatch.setattr(sys, "path", ["", os.getcwd(), *sys.path])
    variables, path = bounded("a", stand_ins.surroundings)
    idle.pop().kill()
    assert "private-value" not in variables.values()
    assert not {"", os.getcwd()} & set(path)
