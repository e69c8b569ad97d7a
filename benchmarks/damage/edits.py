"""One cell or one word changed as a model would do it. The check is given the same code."""

import re
import warnings
from pathlib import Path

_CELL = """
import openpyxl
book = openpyxl.load_workbook(file, keep_vba=file.endswith(".xlsm"))
cells = (c for sheet in book.worksheets for row in sheet.iter_rows(max_row=50) for c in row)
next(c for c in cells if c.value and c.data_type == "s").value = "Changed"
book.save(file)
"""
_FRAME = """
import pandas
table = pandas.read_excel(file).astype(object)
table.iloc[0, 0] = "Changed"
table.to_excel(file, index=False)
"""
_WORD = """
import docx
document = docx.Document(file)
paragraphs = document.paragraphs
"""
_SLIDES = """
import pptx
document = pptx.Presentation(file)
frames = (s.text_frame for slide in document.slides for s in slide.shapes if s.has_text_frame)
paragraphs = [p for frame in frames for p in frame.paragraphs]
"""
_LONGEST = "paragraph = max(paragraphs, key=lambda p: len(p.text))\n"
_RUN = "run = max(paragraph.runs, key=lambda r: len(r.text))\nrun.text = changed(run.text)\n"
_PARAGRAPH = "paragraph.text = changed(paragraph.text)\n"
_SAVE = "document.save(file)\n"

EDITS = {
    ".xlsx": {"openpyxl": _CELL, "pandas": _FRAME},
    ".xlsm": {"openpyxl": _CELL},
    ".docx": {
        "python-docx, a run": _WORD + _LONGEST + _RUN + _SAVE,
        "python-docx, a paragraph": _WORD + _LONGEST + _PARAGRAPH + _SAVE,
    },
    ".pptx": {
        "python-pptx, a run": _SLIDES + _LONGEST + _RUN + _SAVE,
        "python-pptx, a paragraph": _SLIDES + _LONGEST + _PARAGRAPH + _SAVE,
    },
}


def changed(text: str) -> str:
    """With another first word of the same length, so that the judge can count letters."""
    new, found = re.subn(r"\w+", lambda word: "q" * len(word[0]), text, count=1)
    if not found:
        raise ValueError("There is no word to change.")
    return new


def edit(file: Path, code: str) -> bool:
    """False if the library cannot open the file, or finds nothing to change."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            exec(code, {"file": str(file), "changed": changed})
        except Exception:
            return False
    return True
