"""Small files that cost a reader far more time or memory than their size suggests."""

import gzip
import tarfile
import zlib

from tests.documents.making import zipped

_MEGABYTE = 1_000_000


def odt(body):
    content = (
        '<document-content xmlns="urn:oasis:names:tc:opendocument:xmlns:office:1.0">'
        f"<body><text>{body}</text></body></document-content>"
    )
    return zipped({"META-INF/manifest.xml": "<manifest/>", "content.xml": content})


def repeated_cells(depth, times=100):
    body = "<p>ten letters</p>"
    for _ in range(depth):
        cell = f'<table-cell number-columns-repeated="{times}">{body}</table-cell>'
        body = f"<table><table-row>{cell}</table-row></table>"
    return odt(body)


def long_name(megabytes, kind=tarfile.GNUTYPE_LONGNAME):
    header = tarfile.TarInfo("././@LongLink")
    header.type, header.size = kind, megabytes * _MEGABYTE
    # Packed pieces may follow each other, which saves packing the whole name.
    pieces = gzip.compress(b"a" * _MEGABYTE) * megabytes
    return gzip.compress(header.tobuf(tarfile.GNU_FORMAT)) + pieces


def mailbox(messages, recipients=1):
    to = ", ".join(f"Person {n} <p{n}@example.com>" for n in range(recipients))
    start = "From ada@example.com Mon Jan  5 09:00:00 2026\nFrom: Ada <ada@example.com>"
    return f"{start}\nTo: {to}\nSubject: Minutes\n\nSee you there.\n\n".encode() * messages


def drawn_many_times(depth):
    """A PDF in which each form draws the next ten times. PDFium spells them all out in one call."""
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[3 0 R]/Count 1>>",
        b"<</Type/Page/Parent 2 0 R/MediaBox[0 0 612 792]/Contents 4 0 R"
        b"/Resources<</XObject<</X 5 0 R>>>>>>",
    ]
    for level in range(depth + 1):
        content = zlib.compress(b"/X Do " * 10 if level < depth else b"0 0 9 9 re f")
        objects.append(
            b"<</Subtype/Form/BBox[0 0 612 792]/Resources<</XObject<</X %d 0 R>>>>"
            b"/Filter/FlateDecode/Length %d>>stream\n%b\nendstream"
            % (level + 5, len(content), content)
        )
    body = b"".join(b"%d 0 obj\n%b\nendobj\n" % pair for pair in enumerate(objects, 1))
    return b"%PDF-1.4\n" + body + b"trailer<</Root 1 0 R>>\n%%EOF"
