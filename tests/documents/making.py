"""Small documents for tests. Those in `saved/` are LibreOffice's, from the flat files there."""

import io
import zipfile
from pathlib import Path

import docx
import openpyxl
import pypdf
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from pypdf.generic import DictionaryObject, NameObject, StreamObject

SAVED = Path(__file__).with_name("saved")


def saved(save, *args):
    save(buffer := io.BytesIO(), *args)
    return buffer.getvalue()


def pdf(*pages, password=None, notes=()):
    """Each page is a list of (x, y, text), or of operators in a text."""
    writer = pypdf.PdfWriter()

    def dictionary(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    for texts in pages:
        page = writer.add_blank_page(612, 792)
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
        content = StreamObject()
        content.set_data(
            " ".join(
                t if isinstance(t, str) else "BT /F 10 Tf {} {} Td ({}) Tj ET".format(*t)
                for t in texts
            ).encode()
        )
        page.replace_contents(content)
    for note in notes:
        writer.add_annotation(0, note)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="RC4-128")
    return saved(writer.write)


def workbook(*rows):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    return book


def rezipped(data, *replacements):
    def write(buffer):
        with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
            for name in old.namelist():
                content = old.read(name)
                for pair in replacements:
                    content = content.replace(*pair)
                new.writestr(name, content)

    return saved(write)


def word(inner):
    """A document of one paragraph, with that XML in it."""
    document = docx.Document()
    document.element.body.insert(0, parse_xml(f"<w:p {nsdecls('w', 'm')}>{inner}</w:p>"))
    return saved(document.save)


def unzipped(data):
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def zipped(files):
    def write(buffer):
        with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
            for name, content in files.items():
                archive.writestr(name, content)

    return saved(write)
