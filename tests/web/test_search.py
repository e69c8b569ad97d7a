import json
from urllib.parse import parse_qs

import pytest

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.web import backends, search
from autoagent.web.deadline import Deadline
from tests.web.loopback import Reply, allowing, duckduckgo_page, point_ddgs_at, redirect

HIT = {"title": "Maths & more", "url": "https://tutor.test/", "snippet": "数学 lessons"}


def as_json(**data):
    return Reply(json.dumps(data), "application/json")


def in_turn(*replies):
    queue = iter(replies)
    return lambda _: next(queue)


@pytest.fixture
def site(serve, monkeypatch):
    """Stands in for every search service."""
    site = serve({})
    point_ddgs_at(site, monkeypatch)
    monkeypatch.setattr(backends, "BRAVE_URL", f"{site.url}/res/v1/web/search")
    return site


@pytest.fixture(autouse=True)
def pauses(monkeypatch):
    taken = []
    monkeypatch.setattr(Deadline, "sleep", lambda _, seconds: taken.append(max(seconds, 0)))
    return taken


def searcher(*allow_hosts, **environment):
    service = search.Searcher(allowing(*allow_hosts), Environment(environment))
    return lambda query="maths": service.search(query, lambda: None)


def test_the_backend_follows_the_environment():
    both = {"SEARXNG_URL": "http://searx.test", "BRAVE_API_KEY": "k"}
    chosen = [search.search_backend(Environment(e)) for e in ({}, {"BRAVE_API_KEY": "k"}, both)]
    assert chosen == ["ddgs", "Brave", "SearXNG"]


def test_ddgs_gives_titles_urls_and_snippets(site):
    site.pages["/html/"] = duckduckgo_page([HIT.values()])
    assert searcher(site.host)("数学 & maths") == [HIT]
    assert parse_qs(site.requests[0].body.decode())["q"] == ["数学 & maths"]


def test_ddgs_finding_nothing_is_not_retried(site):
    site.pages["/html/"] = in_turn(duckduckgo_page([]), duckduckgo_page([HIT.values()]))
    assert searcher(site.host)() == []
    assert [parse_qs(r.body.decode())["q"] for r in site.requests] == [["maths"], ["weather"]]


@pytest.mark.parametrize("status", [200, 202, 429, 500])
def test_ddgs_being_blocked_is_not_mistaken_for_finding_nothing(site, status):
    site.pages["/html/"] = Reply("Prove that you are human", status=status)
    why = "even for a common word" if status == 200 else f"duckduckgo answered {status}"
    with pytest.raises(CommandError, match=f"blocked or rate-limited.*{why}"):
        searcher(site.host)()


def test_ddgs_says_when_it_reaches_no_engine(site):
    with pytest.raises(CommandError, match="No search engine could be reached"):
        searcher()()
    assert site.connections == 0


def test_refusals_bring_longer_pauses_that_carry_over_to_the_next_search(site, pauses):
    busy = Reply(status=429)
    site.pages["/search"] = in_turn(busy, busy, busy, as_json(results=[]))
    ask = searcher(SEARXNG_URL=site.url)
    with pytest.raises(CommandError, match="SearXNG answered 429"):
        ask()
    assert ask() == []
    assert pauses == pytest.approx([0, *search.PAUSES], abs=0.9)


def test_a_long_retry_after_is_obeyed_without_waiting(site):
    site.pages["/search"] = Reply(status=429, headers={"Retry-After": "900"})
    ask = searcher(SEARXNG_URL=site.url)
    for _ in range(2):
        with pytest.raises(CommandError, match=r"Try again in \d{3} s"):
            ask()
    assert len(site.requests) == 1


@pytest.mark.parametrize("path", ["/searx", "/searx/", "/searx/search"])
def test_the_users_searxng_is_trusted_though_private(site, path):
    row = {"title": HIT["title"], "url": HIT["url"], "content": HIT["snippet"]}
    site.pages["/searx/search"] = as_json(results=[row, row, {"url": "magnet:?x"}, None])
    assert searcher(SEARXNG_URL=site.url + path)() == [HIT]
    assert site.requests[0].query == {"q": "maths", "format": "json"}


def test_trust_in_searxng_does_not_pass_to_where_it_redirects(site, serve):
    inner = serve({})
    site.pages["/search"] = redirect(inner.url)
    with pytest.raises(CommandError, match="not a public address"):
        searcher(SEARXNG_URL=site.url)()
    assert inner.connections == 0


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=403), 'add "json" to search.formats'),
        (Reply(status=404), "check SEARXNG_URL"),
        (Reply("<html>"), "not search results"),
        (as_json(results=[], unresponsive_engines=[["bing", "CAPTCHA"]]), "blocked.*CAPTCHA"),
    ],
)
def test_searxng_faults_are_named(site, reply, message):
    site.pages["/search"] = reply
    with pytest.raises(CommandError, match=message):
        searcher(SEARXNG_URL=site.url)()


def test_brave_gets_the_key_and_loses_its_markup(site):
    row = {
        "title": "Maths &amp; more",
        "url": HIT["url"],
        "description": "<strong>数学</strong> lessons",
    }
    site.pages["/res/v1/web/search"] = in_turn(
        Reply(status=429), as_json(web={"results": [row]}), as_json(query={}), Reply(status=422)
    )
    ask = searcher(site.host, BRAVE_API_KEY="key-1")
    assert (ask(), ask()) == ([HIT], [])
    assert site.requests[0].headers["X-Subscription-Token"] == "key-1"
    with pytest.raises(CommandError, match="check BRAVE_API_KEY"):
        ask()


@pytest.mark.parametrize("query", [" ", "x" * 401], ids=["blank", "long"])
def test_an_unusable_query_is_not_sent(site, query):
    with pytest.raises(CommandError, match="1 to 400 characters"):
        searcher(site.host)(query)
    assert site.connections == 0
