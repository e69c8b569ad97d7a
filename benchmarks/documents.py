"""How long `read_file` takes over a table of a million rows, and PDFium beside pypdf.

Run as `python -m benchmarks.documents`.
"""

import io
import zipfile

import pandas
import pypdf

from autoagent.documents import document_text
from autoagent.documents.delimited import table_preview
from benchmarks.snapshots import seconds
from tests.documents.making import pdf, saved, workbook

ROWS, PAGES = 1_000_000, 50


def large_workbook(*, declared: bool) -> bytes:
    rows = "".join(
        f'<row r="{n}"><c r="A{n}"><v>{n}</v></c><c r="B{n}"><v>{n * 0.37}</v></c>'
        f'<c r="C{n}" t="inlineStr"><is><t>name {n}</t></is></c></row>'
        for n in range(1, ROWS + 1)
    )
    size = f'<dimension ref="A1:C{ROWS}"/>' * declared
    sheet = f"<worksheet>{size}<sheetData>{rows}</sheetData></worksheet>"
    with (
        zipfile.ZipFile(io.BytesIO(saved(workbook([1]).save))) as small,
        zipfile.ZipFile(
            buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1
        ) as large,
    ):
        for name in small.namelist():
            large.writestr(name, sheet if name.endswith("sheet1.xml") else small.read(name))
    return buffer.getvalue()


def main() -> None:
    table = "".join(f'{n},{n * 0.37},"name, {n}"\n' for n in range(ROWS)).encode()
    books = [large_workbook(declared=declared) for declared in (True, False)]
    page = [(50, 750 - 12 * n, f"Line {n} of a page of ordinary prose. " * 2) for n in range(55)]
    prose = pdf(*[page] * PAGES)
    jobs = {
        "CSV": lambda: table_preview(io.BytesIO(table), len(table)),
        "CSV, pandas.read_csv": lambda: pandas.read_csv(io.BytesIO(table)),
        "Workbook that declares its size": lambda: document_text(books[0], "a.xlsx"),
        "Workbook that does not": lambda: document_text(books[1], "a.xlsx"),
        f"PDF of {PAGES} pages": lambda: document_text(prose, "a.pdf"),
        "The same, pypdf plain and laid out": lambda: [
            page.extract_text(extraction_mode=mode)
            for page in pypdf.PdfReader(io.BytesIO(prose)).pages
            for mode in ("plain", "layout")
        ],
    }
    for name, job in jobs.items():
        print(f"{name}: {seconds(job):.2f} s")


if __name__ == "__main__":
    main()
