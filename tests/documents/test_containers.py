"""Notebooks, e-mail and archives."""

import gzip
import io
import json
import tarfile
from email.message import EmailMessage

import pytest

from autoagent.core.errors import CommandError
from autoagent.documents import document_text, limits
from autoagent.documents.formats import member_of
from tests.documents.making import zipped


def test_a_notebook_is_its_cells_without_base64():
    plot = {"output_type": "display_data", "data": {"image/png": "QUJD" * 9_000}}
    cells = [
        {"cell_type": "code", "source": ["plot()"], "outputs": [plot, {"text": ["4\n"]}]},
        {"cell_type": "markdown", "source": "Done."},
    ]
    assert document_text(json.dumps({"cells": cells}).encode(), "a.ipynb") == (
        "## Cell 1 (code)\n\n```\nplot()\n```\n\n[Picture: image/png]\n\nOutput:\n```\n4\n```\n\n"
        "## Cell 2 (markdown)\n\nDone."
    )


def test_an_email_gives_its_richer_text_and_its_attachments():
    message = EmailMessage()
    message["Subject"] = "会議"
    message.set_content("3060 days")
    message.add_alternative("<s>30</s>60 días", subtype="html", charset="iso-8859-1")
    message.add_attachment(zipped({"b.txt": "inner"}), "application", "zip", filename="a.zip")
    assert document_text(message.as_bytes(), "m.eml") == (
        "Subject: 会議\n\n~~30~~60 días\n\n[Attachment, which read_file opens: m.eml/a.zip]"
    )
    assert member_of(message.as_bytes(), "m.eml", "a.zip/b.txt") == b"inner"


def test_archives_are_listed_and_their_members_read():
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:xz") as archive:
        (entry := tarfile.TarInfo("./d/a.txt")).size = 2
        archive.addfile(entry, io.BytesIO(b"hi"))
        entry = tarfile.TarInfo("link")
        entry.type, entry.linkname = tarfile.SYMTYPE, "d/a.txt"
        archive.addfile(entry)
    data = buffer.getvalue()
    assert document_text(data, "t").endswith("d/a.txt (2 bytes)\nlink (a link to d/a.txt)")
    assert member_of(data, "t", "d/a.txt") == b"hi"
    assert member_of(gzip.compress(b"hi"), "a.csv.gz", "a.csv") == b"hi"
    with pytest.raises(CommandError, match=r'Did you mean "d/a\.txt"'):
        member_of(data, "t", "d/b.txt")


@pytest.mark.parametrize("limit", ["UNPACKED_BYTES", "MEMBERS", "NESTING"])
@pytest.mark.usefixtures("in_process")
def test_an_archive_has_limits(limit, monkeypatch):
    monkeypatch.setattr(limits, f"MAX_{limit}", 1)
    data = zipped({"a": "", "b.zip": zipped({"c": "text"})})
    with pytest.raises(CommandError, match="over the limit of 1 "):
        member_of(data, "a.zip", "b.zip/c")
