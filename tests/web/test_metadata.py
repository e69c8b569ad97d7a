"""Titles and dates: the page's own, or none."""

import io
import json

import pypdf
import pytest

from autoagent.web.dates import iso_date
from autoagent.web.markdown import _convert
from autoagent.web.metadata import html_metadata, metadata_of
from tests.documents.making import pdf
from tests.scripted import call, done
from tests.web.loopback import Reply, redirect

DAY, OTHER = "2024-03-05", "2023-11-20"


def time(day=DAY, attributes=""):
    return f'<time {attributes} datetime="{day}">then</time>'


def linked(data):
    return f'<script type="application/ld+json">{json.dumps(data)}</script>'


def titled_pdf(title):
    writer = pypdf.PdfWriter(clone_from=io.BytesIO(pdf([(9, 9, "Terms")])))
    writer.add_metadata({"/Title": title, "/CreationDate": "D:20240305101500+01'00'"})
    writer.write(buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_date_is_read_in_each_form_that_has_one_meaning():
    forms = ["2024-03-05T23:10:00-08:00", "2024/3/5", "20240305", "05.03.2024", "2024年3月5日"]
    forms += ["March 5th, 2024", "5 Mar 2024", "Tue, 05 Mar 2024 10:00:00 GMT"]
    assert {iso_date(form) for form in forms} == {DAY}
    unclear = ["03/05/2024", "2024", "2024-03", "2024-02-31", "2 days ago", "PT5M", None, {}]
    unset = ["0001-01-01T00:00:00", "1970-01-01", "2999-01-01"]
    assert {iso_date(form) for form in (*unclear, *unset)} == {""}


@pytest.mark.parametrize(
    ("html", "date"),
    [
        (f'<meta property="article:published_time" content="{DAY}T09:00Z">{time(OTHER)}', DAY),
        ('<meta name="citation_publication_date" content="2024/03/05">', DAY),
        (f'<meta name="DC.date" content="{OTHER}">{linked({"datePublished": DAY})}', DAY),
        (f'<meta property="article:modified_time" content="{DAY}">', ""),
        (
            linked(
                {"@graph": [{"@type": "Review", "datePublished": OTHER}, {"datePublished": DAY}]}
            ),
            DAY,
        ),
        (linked({"@type": "Product", "review": [{"datePublished": DAY}]}), ""),
        (linked([{"datePublished": DAY}, {"datePublished": OTHER}]), ""),
        (f'<script type="application/ld+json">{{</script><h1>A</h1>{time()}', DAY),
        (
            f"<article><h1>A</h1><p>By Ann, {time()}</p><article>{time(OTHER)}</article></article>",
            DAY,
        ),
        (f"<h1>A</h1><p>{time()}, updated {time(OTHER)}</p>", DAY),
        (f"<p>{time(OTHER)}</p><p>Published {time()}</p>", DAY),
        (f'<h1>A</h1><span itemprop="datePublished" content="{DAY}"></span>', DAY),
        (f"<h1>News</h1><article>{time()}</article><article>{time(OTHER)}</article>", ""),
        (f"<article><h1>A</h1><p>The bridge fell on {time()}.</p></article>", ""),
        (
            f'<h1>A</h1><div class="comments">{time(DAY, "pubdate")}</div><aside>{time()}</aside>',
            "",
        ),
        ("", ""),
    ],
)
def test_only_the_pages_own_day_of_publishing_is_its_date(html, date):
    assert html_metadata(html).date == date


@pytest.mark.parametrize(
    "html",
    [
        "<title> Café\n news </title><h1>Other</h1>",
        '<meta property="og:title" content="Café news"><svg><title>Icon</title></svg>',
        linked({"headline": "Café news"}),
        '<?xml version="1.0" encoding="latin-1"?><title></title><h1>Café <b>news</b></h1>',
    ],
)
def test_a_page_without_a_title_takes_its_headline(html):
    assert html_metadata(html).title == "Café news"


def test_a_pdfs_title_is_not_the_name_of_the_file_that_it_was_made_from():
    assert metadata_of(titled_pdf("Microsoft Word - final2.docx"), "a.pdf") == ("", DAY)
    assert metadata_of(b"%PDF-1.4 broken", "a.pdf") == ("", "")


def test_a_shadow_root_in_the_html_is_read_and_one_that_a_script_fills_is_named():
    shadow = (
        "<template shadowrootmode=closed><slot name=n></slot> costs €12<slot>.</slot></template>"
    )
    assert _convert(f"<x-a>{shadow}<b slot=n>Tea</b> </x-a>", "").text == "**Tea** costs €12."
    assert "component" in _convert("<p>Tea <x-price></x-price><script src=a></script>", "").gap


def test_the_model_and_the_result_get_each_sources_title_and_date(serve, play, monkeypatch):
    hit = {"title": "News", "url": "https://news.test/", "publishedDate": f"{OTHER}T00:00:00"}
    site = serve(
        {
            "/search": Reply(json.dumps({"results": [hit]}), "application/json"),
            "/old": redirect("/news"),
            "/news": f"<title>News</title><h1>News</h1>{time()}",
            "*": Reply(titled_pdf("Annual report"), "application/pdf"),
        }
    )
    monkeypatch.setenv("SEARXNG_URL", site.url)
    run = play(
        call("google", input="news"),
        call("browse_website", url=f"{site.url}/old"),
        call("browse_website", url=f"{site.url}/a.pdf"),
        call("download_file", url=f"{site.url}/b.pdf", file="b.pdf"),
        done(),
        flags=["--allow-host", site.host],
    )
    assert f"Dated: {OTHER}" in run.results[0]
    assert all(f"Dated: {DAY}" in result for result in run.results[1:4])
    finished = [(each["title"], each["date"]) for each in run.events("call_finished")[1:4]]
    assert finished == [("News", DAY), ("Annual report", DAY), ("Annual report", DAY)]
