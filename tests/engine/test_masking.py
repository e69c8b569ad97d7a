"""A long result is masked in pieces, with the same outcome as in one."""

import base64
import random

import pytest

from autoagent.core.errors import Halt
from autoagent.core.secrets import Secrets
from autoagent.engine import masking
from tests.scripted import call, done


@pytest.mark.parametrize("end", ["", "\n"])
@pytest.mark.parametrize("piece", [1, 70, 333])
def test_no_cut_changes_what_is_masked(monkeypatch, tmp_path, piece, end):
    monkeypatch.setattr(masking, "_PIECE", piece)
    monkeypatch.setattr(masking, "_MARGIN", 500)
    body = base64.encodebytes(random.Random(1).randbytes(200)).decode()
    key = "-----{0} PRIVATE KEY-----\n".format
    parts = ["bare q7Zp2Lx9Vw4k\n", key("BEGIN") + body + key("END"), "a1B2c3D4\ne5F6g7H8\n"]
    text = ("plain line\n\n" * 90).join([*parts, "DB_PASSWORD=q7Zp2Lx9Vw4k" + end])
    whole, pieces = Secrets(), Secrets()
    for secrets in (whole, pieces):
        secrets.keep_in(tmp_path)
        secrets.learn({"API_KEY": "a1B2c3D4\ne5F6g7H8"})

    shown = masking.masked(text, pieces, lambda: None)

    assert shown == whole.mask(text)
    assert not any(secret in shown for secret in ("q7Zp", body[:20], "e5F6"))


def test_a_cap_ends_the_masking_of_a_read_and_resume_reads_again(play, cli, workspace, monkeypatch):
    (workspace / "a.txt").write_text("a line\n" * 50)

    def capped(*_):
        raise Halt("capped", "Out of time.")

    with monkeypatch.context() as patch:
        patch.setattr(masking, "_PIECE", 100)
        patch.setattr(masking, "_line_end", capped)
        assert play(call("read_file", file="a.txt"), done()).result["status"] == "capped"
    resumed = cli("resume", "-c", "--json", "-w", workspace)
    assert (resumed.code, "a line" in resumed.out) == (0, True)
