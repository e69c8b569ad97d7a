import io
import zipfile

import pytest

from autoagent.documents.comparing import compare
from autoagent.documents.editing.recalculation import with_values
from autoagent.documents.editing.workbook import with_cells, with_rows
from tests.documents.making import rezipped, saved, workbook

CACHE = "xl/pivotCache/pivotCacheDefinition1.xml"
LINK = (
    b'<Relationship Id="p" Target="/%s" Type="http://schemas.openxmlformats.org/officeDocument/'
    b'2006/relationships/pivotCacheDefinition"/>' % CACHE.encode()
)


def pivoted(quantity=2, above=()):
    book = workbook(*above, ["item", "qty"], ["pen", quantity], ["ink", 3])
    styles = b'<Relationship Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/styles"'
    data = io.BytesIO(rezipped(saved(book.save), (styles, LINK + styles)))
    with zipfile.ZipFile(data, "a") as package:
        source = '<cacheSource><worksheetSource ref="A1:B3" sheet="Sheet"/></cacheSource>'
        package.writestr(CACHE, f"<pivotCacheDefinition>{source}</pivotCacheDefinition>")
    return data.getvalue()


@pytest.mark.parametrize(
    ("edit", "is_refreshed"),
    [
        (lambda data: with_cells(data, "", {(2, 2): 9}), True),
        (lambda data: with_rows(data, "", deleted=[2]), True),
        (lambda data: with_rows(data, "", inserted_after=3, rows=[{1: "cap"}]), True),
        (lambda data: with_values(pivoted(9), data)[0], True),
        (lambda data: with_cells(data, "", {(9, 9): 9}), False),
        (lambda data: with_values(data, data)[0], False),
    ],
)
def test_a_pivot_table_is_refreshed_on_opening_only_if_its_rows_changed(edit, is_refreshed):
    cache = zipfile.ZipFile(io.BytesIO(edit(pivoted()))).read(CACHE)
    assert (b'refreshOnLoad="1"' in cache) is is_refreshed


def test_a_pivot_table_whose_rows_moved_away_is_damage():
    [loss] = compare("a.xlsx", pivoted(), pivoted(above=[["Stock"]])).losses.values()
    assert str(loss) == "1 correct pivot table range (Sheet!A1:B3)"
