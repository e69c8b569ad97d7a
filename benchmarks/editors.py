"""Whether the editors keep the rest of real Office files, and LibreOffice opens the results.

Run as `python -m benchmarks.editors FOLDER`, on a folder of .xlsx, .xlsm, .docx and .pptx files.
One cell or one word is changed in each, and a row is added to each workbook and another deleted.

The manual's figures are for 100 ordinary files from `test-data` in https://github.com/apache/poi.
A file with no plain cell or unique word to change is passed over, as is one that is refused.
"""

import io
import re
import subprocess
import sys
import tempfile
import zipfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from lxml import etree
from openpyxl.utils import coordinate_to_tuple, get_column_letter, rows_from_range

from autoagent.core.errors import CommandError
from autoagent.documents.editing.story import Story
from autoagent.documents.editing.text import with_edit
from autoagent.documents.editing.workbook import with_cells, with_rows
from autoagent.documents.markup import every
from autoagent.documents.ooxml.book import Book, place_of
from autoagent.documents.ooxml.draft import Draft
from autoagent.documents.sheets import address

NUMBER, WORD = 987654, "Zugzwang"
FLAT = {".xlsx": "fods", ".xlsm": "fods", ".docx": "fodt", ".pptx": "fodp"}


def differing(old: bytes, new: bytes) -> Iterator[tuple[str, bytes, bytes]]:
    with zipfile.ZipFile(io.BytesIO(old)) as a, zipfile.ZipFile(io.BytesIO(new)) as b:
        assert a.namelist() == b.namelist(), "its list of parts differs"
        yield from ((n, a.read(n), b.read(n)) for n in a.namelist() if a.read(n) != b.read(n))


def apart_from_values(part: bytes, edited: str) -> bytes:
    """A sheet without that cell and the values of its formulas, and with every address given."""
    root = etree.fromstring(part)
    arrays = (f.get("ref", "") for f in every(root, "f") if f.get("t") == "array")
    computed = {name for area in arrays for row in rows_from_range(area) for name in row}
    etree.strip_elements(root, "{*}dimension", with_tail=False)
    number = 0
    for row in root.iterfind("{*}sheetData/{*}row"):
        number, column = int(row.get("r", number + 1)), 0
        row.set("r", str(number))
        for cell in row.iterfind("{*}c"):
            column = coordinate_to_tuple(name)[1] if (name := cell.get("r")) else column + 1
            cell.set("r", f"{get_column_letter(column)}{number}")
    computed.add(edited)
    for cell in every(root, "c"):
        if cell.get("r") in computed or cell.find("{*}f") is not None:
            cell.attrib.pop("t", None)
            cell[:] = cell.findall("{*}f")
            for formula in cell:
                formula.attrib.pop("ca", None)  # It asks Excel for the value.
    return etree.tostring(root, method="c14n")


def edit_workbook(data: bytes, tally: Counter[str]) -> dict[str, bytes]:
    book = Book(data)
    cells = [
        (sheet, cell)
        for sheet in book.sheets.values()
        for cell in every(sheet.grid, "c")
        if book.stored(cell) is not None and cell.find("{*}f") is None
        if all(
            table.body.holds(place_of(cell)) or not table.area.holds(place_of(cell))
            for table in sheet.tables
        )
    ]
    # Excel too lets nobody type over what a pivot table has put there.
    cells = [(sheet, cell) for sheet, cell in cells if not any(sheet.part.related("pivotTable"))]
    if not (cells := [each for each in cells if type(book.stored(each[1])) is float] or cells):
        return {}
    sheet, cell = cells[len(cells) // 2]
    row, column = place = place_of(cell)
    edited = {"cell": with_cells(data, sheet.name, {place: NUMBER})}
    for name, old, new in differing(data, edited["cell"]):
        if name == book.part.path:
            assert new.count(b"fullCalcOnLoad") > old.count(b"fullCalcOnLoad"), f"{name} differs"
            tally["workbooks that now ask Excel to calculate"] += 1
            continue
        if b"<worksheetSource" in old:
            was, now = map(etree.fromstring, (old, new))
            was.set("refreshOnLoad", "1")
            assert etree.tostring(was) == etree.tostring(now), f"{name} differs"
            tally["pivot tables that now ask Excel to refresh"] += 1
            continue
        is_own = name == sheet.part.path.lstrip("/")
        own = address(place) * is_own
        assert apart_from_values(old, own) == apart_from_values(new, own), f"{name} differs"
        tally["other sheets with new values of formulas"] += not is_own
    try:
        changes = {"deleted": [row + 1], "inserted_after": row, "rows": [{column: NUMBER}]}
        edited["rows"] = with_rows(data, sheet.name, **changes)
    except CommandError as error:
        print(f"  Rows refused: {error}")
        tally["changes of rows refused"] += 1
    return edited


def edit_text(data: bytes, path: Path, tally: Counter[str]) -> dict[str, bytes]:
    main = Draft(data).main
    roots = [main.root, *(slide.root for slide in main.related("slide"))]
    holders = dict.fromkeys(p.getparent() for root in roots for p in every(root, "p"))
    words = re.findall(r"[^\W\d_]{4,}", " ".join(Story(holder).text for holder in holders))
    runs = "\n".join(each.text or "" for root in roots for each in every(root, "t"))
    # A word that is divided among runs is the harder case.
    for word in sorted(dict.fromkeys(words), key=lambda word: word in runs)[:30]:
        try:
            new, _, _, notes = with_edit(data, path.name, word, WORD)
        except CommandError:
            continue  # It stands in several places.
        if any("field" in note for note in notes):
            continue  # LibreOffice would fill it in anew, as the editor says.
        for name, *versions in (parts := list(differing(data, new))):
            before, after = (etree.fromstring(version) for version in versions)
            texts = ["".join(root.itertext()) for root in (before, after)]
            assert texts[1].replace(WORD, word) == texts[0], f"other text in {name} differs"
            kept = [
                Counter(e.tag for e in root.iter() if next(e.iterancestors("{*}rPr"), None) is None)
                for root in (before, after)
            ]
            lost = {str(tag).rpartition("}")[2] for tag in kept[0] - kept[1]}
            assert lost <= {"r", "rPr", "t"}, f"{name} has lost {lost}"
        assert len(parts) == 1, f"{len(parts)} parts differ"
        tally["words divided among runs"] += word not in runs
        return {"word": new}
    return {}


def unopened(files: list[Path], folder: Path) -> Iterator[Path]:
    """Those that LibreOffice does not open, or in which it does not find the change."""
    for kind in sorted(set(FLAT.values())):
        if own := [file for file in files if FLAT[file.suffix] == kind]:
            profile = f"-env:UserInstallation={(folder / 'profile').as_uri()}"
            options = [profile, "--headless", "--convert-to", kind, "--outdir", folder / "flat"]
            subprocess.run(["soffice", *options, *own], capture_output=True, check=False)
        for file in own:
            flat = folder / "flat" / f"{file.stem}.{kind}"
            # In a cell for dates, it is the day in 4604 that has that number; from 1904, in 4608.
            if not (
                flat.exists()
                and re.search(f"{NUMBER}|{WORD}|460[48]-|{NUMBER * 24}", flat.read_text())
            ):
                yield file


def main(source: Path) -> int:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as name:
        folder, files = Path(name), []
        for path in sorted(path for path in source.iterdir() if path.suffix in FLAT):
            data, is_workbook = path.read_bytes(), FLAT[path.suffix] == "fods"
            try:
                edited = edit_workbook(data, tally) if is_workbook else edit_text(data, path, tally)
            except (CommandError, zipfile.BadZipFile) as error:
                print(f"  Refused: {path.name}: {error}")
                tally["files refused"] += 1
                continue
            except Exception as error:
                print(f"{path.name}: {error!r}")
                tally["FAILED"] += 1
                continue
            tally["files with nothing to change"] += not edited
            for kind, new in edited.items():
                files.append(folder / f"{kind}-{path.suffix[1:]}-{path.name}")
                files[-1].write_bytes(new)
                tally[f"{kind} changed in {path.suffix}"] += 1
        for file in unopened(files, folder):
            print(f"LibreOffice does not show the change in {file.name}")
            tally["FAILED"] += 1
    print("\n".join(f"{tally[what]:4} {what}" for what in sorted({*tally, "FAILED"})))
    return int(tally["FAILED"] > 0)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
