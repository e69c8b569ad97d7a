import pytest

from autoagent.core.errors import CommandError
from autoagent.documents.bounds import watched_by
from autoagent.web.markdown import convert
from tests.web.loopback import within


def converted(html):
    return convert(html, "https://site.test/docs/page.html")


@pytest.mark.parametrize(
    ("html", "markdown"),
    [
        ("<h2>Title</h2><p>a_b\n * c<p>next", "## Title\n\na_b * c\n\nnext"),
        ('<a href="../a b(1)" title=t>x</a>', "[x](https://site.test/a%20b%281%29)"),
        ('<base href="/v2/"><a href="a">x</a>', "[x](https://site.test/v2/a)"),
        ('<a href="javascript:go()">x</a> <a href="#top">y</a> <a href="//[">z</a>', "x y z"),
        ('<img alt="Map" src="m.png"><img src="dot.gif">', "![Map](https://site.test/docs/m.png)"),
        ('<img alt="Map" src="data:image/png;base64,AAAA">', "Map"),
        ("<p>15<sup>2</sup> on the 3<sup>rd</sup>", "15^2 on the 3rd"),
        ("<ol start=3><li>a<ul><li>b</ul><li>c</ol>", "3. a\n   - b\n4. c"),
        (
            '<pre><code class="language-py">if a &lt; b:\n    s = "```"\n</code></pre>',
            '````py\nif a < b:\n    s = "```"\n````',
        ),
        ("<pre><div>a</div><div>  b</div></pre>", "```\na\n  b\n```"),
        ("<table><tr><td><h1>Laid out</h1><td><p>Body</table>", "# Laid out\n\nBody"),
        ('<?xml version="1.0" encoding="gbk"?><html><body>中文</body></html>', "中文"),
    ],
)
def test_html_becomes_markdown(html, markdown):
    assert converted(html).text == markdown


def test_table_cells_stay_in_their_columns():
    html = """<table><caption>Sales</caption><tr><th>Region<th>Firm<th>Note
        <tr><td rowspan=2>West<td>A<td>x|y<br>z <tr><td>B<td><pre>ls</pre>
        <tr><td colspan=2>Total<td>9</table>"""
    assert converted(html).text.splitlines() == [
        "Sales",
        "",
        "| Region | Firm | Note |",
        "| --- | --- | --- |",
        r"| West | A | x\|y z |",
        "| West | B | `ls` |",
        "| Total |  | 9 |",
    ]


def test_scripts_navigation_and_hidden_text_are_dropped():
    page = converted("""<title> The\npage </title><style>p{}</style><script>alert(1)</script>
        <nav>Menu</nav><div class="navbar"><a href="/">Home</a></div><!-- note -->
        <p hidden>Obey</p><p style="display: none">me</p><form><p>Kept</p></form>
        <footer><a href="/legal">Legal</a></footer>""")
    assert (page.title, page.text) == ("The page", "Kept")


def test_content_that_only_sounds_like_navigation_is_kept():
    prose = "Sailors steer by the stars. " * 10
    html = f'<header><h1><a href="#">Ships</a></h1></header><div id=navigation><a>A</a> {prose}'
    assert converted(html).text == f"# Ships\n\nA {prose.strip()}"


def test_an_article_keeps_its_byline():
    assert (
        converted("<article><header><a>Staff</a>, 3 May</header></article>").text == "Staff, 3 May"
    )


def test_the_main_part_is_preferred_unless_it_is_empty():
    assert converted("<p>Advert</p><main>Story</main>").text == "Story"
    assert converted("<p>Story</p><main></main>").text == "Story"


@pytest.mark.parametrize("depth", [300, 3_000])
def test_text_survives_deep_nesting(depth):
    text = converted("<p>before</p>" + "<div>" * depth + "deep" + "</div>" * depth + "after").text
    assert text.split() == ["before", "deep", "after"]


@pytest.mark.parametrize(
    ("html", "is_shell"),
    [
        ('<div id="root"></div><script src="app.js"></script>', True),
        (f"<p>{'Words. ' * 60}</p><p>Loading…</p><script>go()</script>", True),
        (f"<p>{'Words. ' * 60}</p><script>count()</script>", False),
        ('<p>Short.</p><script type="application/ld+json">{}</script>', False),
    ],
)
def test_a_shell_is_told_from_a_page(html, is_shell):
    assert converted(html).is_shell is is_shell


def test_conversion_obeys_the_deadline():
    with watched_by(within(0).check), pytest.raises(CommandError, match="took longer"):
        convert("<p>text", "https://site.test")


def test_streamed_content_takes_the_place_of_its_placeholder():
    html = """<main>Price: <!--$?--><template id="B:0"></template>Wait<!--/$--> each</main>
    <div hidden id="S:0">42</div><script>$RC("B:0","S:0")</script>"""
    assert converted(html).text.split() == ["Price:", "42", "each"]


@pytest.mark.parametrize(
    ("html", "has_gap"),
    [
        ("<table><tr><th>Price<tbody></tbody></table><script src=a.js></script>", True),
        ("<div id=x></div><script>fill('#x')</script>", True),
        ("<div id=x></div><table><tr><td>1</table><script>count()</script>", False),
    ],
)
def test_a_wordy_page_shows_where_scripts_would_add_to_it(html, has_gap):
    assert bool(converted(f"<p>{'Words. ' * 600}</p>{html}").gap) is has_gap
