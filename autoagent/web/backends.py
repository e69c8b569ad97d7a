"""The three search services, each as a function from a query to hits."""

import html
import json
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.extras import lacking
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.dates import iso_date
from autoagent.web.deadline import Deadline
from autoagent.web.fetch import StatusError, fetch, parse_url
from autoagent.web.hits import BlockedError, Hit
from autoagent.web.proxy import GuardingProxy

MAX_HITS = 10
BRAVE_URL = "https://api.search.brave.com/res/v1/web/search"
_MAX_ANSWER_MEGABYTES = 5
_ENCYCLOPEDIAS = {"wikipedia", "grokipedia"}
_ALWAYS_FOUND = "weather"
_DATE_FIELDS = ("publishedDate", "pubdate", "page_age", "age", "date")
_HIGHLIGHT = re.compile(r"</?(strong|b|em|mark)>")


def ask_ddgs(query: str, _: Environment, rule: AddressRule, deadline: Deadline) -> list[Hit]:
    if problem := lacking("ddgs"):
        raise CommandError(f"Search {problem}. The user can set SEARXNG_URL or BRAVE_API_KEY.")
    from ddgs.ddgs import DDGS
    from ddgs.exceptions import DDGSException

    statuses: dict[str, int | None] = {}

    def watch(engine: Any) -> Any:
        def request(*args: Any, **kwargs: Any) -> Any:
            statuses[engine.name] = None
            response = send(*args, **kwargs)
            statuses[engine.name] = response.status_code
            return response

        send, engine.http_client.request = engine.http_client.request, request
        return engine

    class Watched(DDGS):
        """ddgs says "No results found." for any status but 200, so note each engine's."""

        def _get_engines(self, *args: Any, **kwargs: Any) -> list[Any]:
            return [watch(engine) for engine in super()._get_engines(*args, **kwargs)]

    with GuardingProxy(rule) as proxy:
        client = Watched(proxy=proxy.url, timeout=8)
        try:
            found = deadline.wait_for(lambda: client.text(query, max_results=MAX_HITS))
            return _hits(found, url="href", snippet="body")
        except DDGSException as error:
            reason = one_line(str(error), 200)
        if proxy.problems and not any(statuses.values()):
            raise CommandError(f"No search engine could be reached. {proxy.problems[-1]}")
        # An encyclopedia often has nothing, and some engine is often down: go by the majority.
        general = {name: status for name, status in statuses.items() if name not in _ENCYCLOPEDIAS}
        failures = [
            f"{name} answered {status}" if status else f"{name} did not answer"
            for name, status in sorted(general.items())
            if status != 200
        ]
        if len(failures) * 2 < len(general):
            # A CAPTCHA may come with status 200. Then a common word finds nothing either.
            engines = ",".join(name for name, status in general.items() if status == 200)
            with suppress(DDGSException):
                deadline.wait_for(
                    lambda: client.text(_ALWAYS_FOUND, max_results=1, backend=engines)
                )
                return []
            raise BlockedError("the engines find nothing even for a common word.")
    raise BlockedError(f"{', '.join(failures)}." if failures else reason)


def ask_searxng(
    query: str, environment: Environment, rule: AddressRule, deadline: Deadline
) -> list[Hit]:
    setting = environment.source("SEARXNG_URL")
    try:
        base = parse_url(environment.get("SEARXNG_URL") or "")
    except CommandError as error:
        raise CommandError(f"{setting} is wrong: {error}") from None
    path = base.path.rstrip("/").removesuffix("/search") + "/search"
    url = base.copy_with(path=path).copy_merge_params({"q": query, "format": "json"})
    try:
        answer = _get_json("SearXNG", str(url), rule.allowing(base.netloc.decode()), deadline)
    except StatusError as error:
        cure = 'add "json" to search.formats in its settings.yml'
        cure = cure if error.status == 403 else f"check {setting}"
        raise CommandError(f"SearXNG answered {error.status}. The user must {cure}.") from None
    hits = _hits(answer.get("results"), url="url", snippet="content")
    if not hits and (failed := answer.get("unresponsive_engines")):
        listed = one_line(json.dumps(failed, ensure_ascii=False), 300)
        raise BlockedError(f"these engines of SearXNG failed: {listed}.")
    return hits


def ask_brave(
    query: str, environment: Environment, rule: AddressRule, deadline: Deadline
) -> list[Hit]:
    key = (environment.get("BRAVE_API_KEY") or "").strip()
    setting = environment.source("BRAVE_API_KEY")
    if not (key.isascii() and key.isprintable()):
        raise CommandError(f"{setting} holds characters that no key has.")
    url = parse_url(BRAVE_URL).copy_merge_params({"q": query, "count": MAX_HITS})
    headers = {"X-Subscription-Token": key, "Accept": "application/json"}
    try:
        answer = _get_json("Brave", str(url), rule, deadline, headers)
    except StatusError as error:
        # 422 stands both for a wrong key and for a query that is too long.
        shorten = "Shorten the query if it is long; else the" if error.status == 422 else "The"
        raise CommandError(
            f"Brave answered {error.status}. {shorten} user must check {setting} and its plan."
        ) from None
    web = answer.get("web")
    hits = _hits(web.get("results") if isinstance(web, dict) else [], "url", "description")
    return [{**h, "title": _plain(h["title"]), "snippet": _plain(h["snippet"])} for h in hits]


BACKENDS: Mapping[str, Callable[[str, Environment, AddressRule, Deadline], list[Hit]]] = {
    "ddgs": ask_ddgs,
    "SearXNG": ask_searxng,
    "Brave": ask_brave,
}


def _get_json(
    service: str,
    url: str,
    rule: AddressRule,
    deadline: Deadline,
    headers: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    body = bytearray()
    try:
        fetch(
            url, rule, deadline, body.extend, max_megabytes=_MAX_ANSWER_MEGABYTES, headers=headers
        )
        answer = json.loads(body)
    except StatusError as error:
        if error.status != 429 and error.status < 500:
            raise
        wait = error.headers.get("Retry-After", "")
        seconds = int(wait) if re.fullmatch("[0-9]{1,9}", wait) else 0
        raise BlockedError(f"{service} answered {error.status}.", seconds) from None
    except (ValueError, RecursionError):
        answer = None
    if not isinstance(answer, dict) or not answer.keys() & {"results", "web", "query"}:
        raise CommandError(f"What came from {service} is not search results. Is its address right?")
    return answer


def _hits(results: object, url: str, snippet: str) -> list[Hit]:
    """`url` and `snippet` name the service's own fields."""
    rows: Iterable[object] = results if isinstance(results, list) else ()
    hits: dict[str, Hit] = {}
    for row in rows:
        if isinstance(row, dict) and re.fullmatch(r"https?://.+", link := str(row.get(url))):
            title, text = str(row.get("title") or link), str(row.get(snippet) or "")
            hit = Hit(title=one_line(title, 200), url=link, snippet=one_line(text, 400))
            if date := next(filter(None, (iso_date(row.get(f)) for f in _DATE_FIELDS)), ""):
                hit["date"] = date
            hits.setdefault(link, hit)
    return list(hits.values())[:MAX_HITS]


def _plain(text: str) -> str:
    return html.unescape(_HIGHLIGHT.sub("", text))
