"""Replacing a passage in Word and PowerPoint files."""

import io
import zipfile

import docx
import pptx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from lxml import etree

from autoagent.core.errors import CommandError
from autoagent.documents.editing.text import with_edit
from tests.documents.making import saved, zipped

W = nsdecls("w")
MC = 'xmlns:mc="http://schemas.openxmlformats.org/markup-compatibility/2006"'


def run(text):
    """A star before it makes it bold."""
    look = "<w:rPr><w:b/></w:rPr>" * text.startswith("*")
    return text if text.startswith("<") else f"<w:r>{look}<w:t>{text.lstrip('*')}</w:t></w:r>"


def paragraph(*runs):
    return f"<w:p>{''.join(map(run, runs))}</w:p>"


def small(*paragraphs):
    link = '<Relationship Id="a" Type="x/officeDocument" Target="d.xml"/>'
    body = f"<w:document {W} {MC}><w:body>{''.join(paragraphs)}</w:body></w:document>"
    return zipped({"_rels/.rels": f"<Relationships>{link}</Relationships>", "d.xml": body})


def sketch(data):
    """Runs between bars, and paragraphs between slashes."""
    root = etree.fromstring(zipfile.ZipFile(io.BytesIO(data)).read("d.xml"))
    signs = {"b": "*", "tab": "→", "br": "↵", "drawing": "▣"}
    return " / ".join(
        "|".join(
            "".join(e.text or signs.get(etree.QName(e).localname, "") for e in each.iter())
            for each in p.iterchildren("{*}r")
        )
        for p in root.iter("{*}p")
    )


PICTURE, TAB, BREAK = (f"<w:r><w:{name}/></w:r>" for name in ("drawing", "tab", "br"))


@pytest.mark.parametrize(
    ("paragraphs", "old", "new", "expected"),
    [
        ([["Due in ", "*30", " days"]], "in 30 days", "in 45 weeks", "Due in |*45| weeks"),
        ([["Ac", "*m", "e Ltd"]], "Acme", "Zenith", "Zenith| Ltd"),
        ([["a ", PICTURE, "*b c"]], "a b", "x", "x|▣|* c"),
        ([["*Note:", " text"]], "Note: text", "Note: more text", "*Note:| more text"),
        ([["it’s\u00a010"]], "it's 10", "it's 12", "it’s\u00a012"),
        ([["a", TAB, "b"]], "a\tb", "a & b\tc", "a & b|→|c"),
        ([["a", BREAK, "b"]], "a\nb", "a\nb\nc", "a|↵|b↵c"),
        ([["*one", " two"]], "one", "one\n\nnew", "*one / *new| two"),
        ([["a"], ["*b"], ["c"]], "a\n\nb\n\nc", "a\n\nc", "a / c"),
        ([["a"], ["*b"]], "a\nb", "a b", "a| |*b"),
        ([["a"], [], ["b"]], "a\n\nb", "x\n\ny", "x /  / y"),
        ([["<w:del><w:r><w:delText>9</w:delText></w:r></w:del>", "1"]], "1", "2", "2"),
    ],
)
def test_words_that_stay_keep_their_formatting(paragraphs, old, new, expected):
    data = small(*(paragraph(*runs) for runs in paragraphs))
    assert sketch(with_edit(data, "a.docx", old, new).data) == expected


def test_a_text_box_and_its_copy_for_older_programs_are_one_place():
    box = f"<w:drawing><w:txbxContent>{paragraph('Acme')}</w:txbxContent></w:drawing>"
    both = f"<mc:Choice>{box}</mc:Choice><mc:Fallback>{box}</mc:Fallback>"
    data = small(paragraph(f"<w:r><mc:AlternateContent>{both}</mc:AlternateContent></w:r>"))
    edited = with_edit(data, "a.docx", "Acme", "Zenith")
    assert edited.places == 1
    assert sketch(edited.data).endswith("Zenith / Zenith")


def test_a_word_file_changes_only_in_the_parts_that_hold_the_passage():
    document = docx.Document()
    document.add_table(1, 1).cell(0, 0).text = "Acme pays"
    document.sections[0].footer.paragraphs[0].text = document.core_properties.title = "Acme"
    binding = (
        """w:prefixMappings="xmlns:d='http://purl.org/dc/elements/1.1/'" w:xpath="/*/d:title" """
    )
    control = (
        f"<w:sdtPr><w:dataBinding {binding}/></w:sdtPr><w:sdtContent>{run('Acme')}</w:sdtContent>"
    )
    document.add_paragraph()._p.append(parse_xml(f"<w:sdt {W}>{control}</w:sdt>"))
    data = saved(document.save)
    with pytest.raises(CommandError, match=r"3 times \(body, footer\)"):
        with_edit(data, "a.docx", "Acme", "Zenith")
    with pytest.raises(CommandError, match="The nearest paragraph: Acme pays"):
        with_edit(data, "a.docx", "| Acme pays |", "x")
    edited = with_edit(data, "a.docx", "Acme", "Zenith", everywhere=True).data
    old, new = (zipfile.ZipFile(io.BytesIO(each)) for each in (data, edited))
    changed = {name for name in old.namelist() if old.read(name) != new.read(name)}
    assert changed == {"word/document.xml", "word/footer1.xml", "docProps/core.xml"}
    assert not any(b"Acme" in new.read(name) for name in changed)


def test_slides_and_their_notes_are_edited_and_the_prompts_of_layouts_are_not():
    slide = (deck := pptx.Presentation()).slides.add_slide(deck.slide_layouts[1])
    first = slide.placeholders[1].text_frame.paragraphs[0]
    first.add_run().text, first.add_run().text, first.level = "Cli", "ck here", 1
    slide.notes_slide.notes_text_frame.text = "Click"
    edited = with_edit(saved(deck.save), "a.pptx", "Click", "Look\nTap", everywhere=True)
    (slide,) = pptx.Presentation(io.BytesIO(edited.data)).slides
    lines = [(p.text, p.level) for p in slide.placeholders[1].text_frame.paragraphs]
    assert edited.places == 2
    assert lines == [("Look", 1), ("Tap here", 1)]
    assert slide.notes_slide.notes_text_frame.text == "Look\nTap"
