import json

import pytest

from autoagent.core.errors import CommandError
from autoagent.web import browser
from autoagent.web.pages import read_page
from tests.web.loopback import Reply, allowing, redirect, within

PDF = b"""%PDF-1.4
1 0 obj <</Type/Catalog/Pages 2 0 R>> endobj
2 0 obj <</Type/Pages/Kids[3 0 R]/Count 1>> endobj
3 0 obj <</Type/Page/Parent 2 0 R/MediaBox[0 0 200 200]/Contents 4 0 R
/Resources<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>>>>> endobj
4 0 obj <</Length 44>> stream
BT /F 12 Tf 20 100 Td (Revenue was 41) Tj ET
endstream endobj
trailer <</Root 1 0 R>>
startxref
0
%%EOF"""


@pytest.fixture
def read(serve):
    def read(reply, **other_pages):
        site = serve({"/": reply, **{f"/{name}": page for name, page in other_pages.items()}})
        return read_page(f"{site.url}/", allowing(site.host), within())

    return read


@pytest.mark.parametrize(
    ("body", "kind", "text"),
    [
        ("<p>Привет".encode("koi8-r"), "text/html; charset=KOI8-R", "Привет"),
        ('<meta charset="Shift_JIS"><p>日本①'.encode("cp932"), "text/html", "日本①"),
        ('<meta content="text/html; charset=gb2312">朱镕基'.encode("gbk"), "text/html", "朱镕基"),
        ("<meta charset=gbk>人口很多".encode("gbk"), "text/html; charset=utf-8", "人口很多"),
        ("<p>“café”".encode("cp1252"), "text/html; charset=iso-8859-1", "“café”"),
        ("<p>café".encode(), "text/html; charset=iso-8859-1", "café"),
        ("<p>café".encode("utf-16"), "text/html; charset=gbk", "café"),
        ("<meta charset=utf-16>café".encode(), "text/html; charset=zlib", "café"),
        ("<p>会議①".encode("cp932"), "text/html; charset=Windows-31J", "会議①"),
        ("<meta charset=x-sjis><p>会議".encode("cp932"), "text/html", "会議"),
        ("<p>สวัสดี".encode("cp874"), "text/html; charset=windows-874", "สวัสดี"),
        (b"<!DOCTYPE html><p>sniffed", "", "sniffed"),
        (b"a <b> c\n  d", "text/plain", "a <b> c\n  d"),
        (b"", "text/html", ""),
    ],
)
def test_text_is_decoded_as_a_browser_would(read, body, kind, text):
    assert read(Reply(body, kind)).text == text


def test_json_becomes_readable_and_stays_the_same_json(read):
    data = {"city": "上海 😀", "raw": '\\u4e0a "\x01', "big": 10**30}
    text = read(Reply(json.dumps(data), "application/json")).text
    assert "上海 😀" in text
    assert json.loads(text) == data


def test_a_pdf_is_read_whatever_the_server_calls_it(read):
    assert "Revenue was 41" in read(Reply(PDF, "application/octet-stream")).text


def test_other_binary_data_points_to_download_file(read):
    with pytest.raises(CommandError, match=r"image/png.*download_file"):
        read(Reply(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "image/png"))


def test_links_are_relative_to_where_redirects_and_refreshes_end(read):
    refresh = '<meta http-equiv="Refresh" content="0; URL=\'new/page\'">'
    page = read(redirect("/old"), old=refresh, **{"new/page": '<a href="next">on</a>'})
    assert page.url.endswith("/new/page")
    assert page.text == f"[on]({page.url.removesuffix('page')}next)"


def test_a_refresh_obeys_the_address_rule(read, serve):
    inner = serve({})
    with pytest.raises(CommandError, match="not a public address"):
        read(f'<meta http-equiv="refresh" content="0;url={inner.url}">')
    assert inner.connections == 0


def test_without_the_extra_a_shell_says_so(read, monkeypatch):
    monkeypatch.setattr(browser, "find_spec", lambda name: None)
    note = read('<div id="root"></div><script src="app.js"></script>').note
    assert "JavaScript" in note
    assert '"browser" extra' in note
