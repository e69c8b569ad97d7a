"""`use_browser` in a real Chromium, on a site with a login, a form and a paged table."""

import re
import time
from urllib.parse import parse_qsl

import pytest

from autoagent.web.addresses import AddressRule
from autoagent.web.browser import browser_problem
from tests.documents.making import pdf
from tests.scripted import call, done
from tests.web.components import SHOP, assert_read_as_shown
from tests.web.loopback import Reply

pytestmark = pytest.mark.skipif(bool(browser_problem()), reason="needs Playwright, Chromium")

LOGIN = """<title>Sign in</title><form method=post action=/login>
<label>User <input name=user></label>
<label for=p>Password</label><input id=p name=pass type=password>
<select name=region aria-label=Region><option>North<option value=s>South</select>
<input type=hidden name=unseen><button>Enter</button></form>"""
TABLE = """<style>.was {text-decoration: line-through}</style><img src="INNER/picture">
<table><tr><th>Item<th>Price<tbody id=rows></table><button id=more>Next</button>
<a href=/all.csv>Export</a> <a href=/terms.pdf>Terms</a> <a href="INNER/admin">Admin</a><script>
let page = 0;
const show = async () => rows.innerHTML = await (await fetch(`/rows?page=${++page}`)).text();
more.onclick = show; show();
</script>"""


def test_it_logs_in_pages_through_a_table_and_downloads(serve, play, workspace, monkeypatch):
    asked, route = set(), AddressRule.route
    monkeypatch.setattr(AddressRule, "route", lambda *a: asked.add(a[2]) or route(*a))

    def log_in(request):
        sent = dict(parse_qsl(request.body.decode()))
        assert sent == {"user": "ann", "pass": "open sesame", "region": "s"}
        return Reply(status=303, headers={"Location": "/table", "Set-Cookie": "in=1"})

    def private(reply):
        return lambda request: reply if request.headers["Cookie"] == "in=1" else Reply(status=403)

    inner = serve({"*": "secret"})
    site = serve(
        {
            "/": LOGIN,
            "/login": log_in,
            "/shop": SHOP,
            "/table": private(TABLE.replace("INNER", inner.url)),
            "/rows": lambda r: f"<tr><td>Item {r.query['page']}<td><i class=was>30</i>60",
            "/all.csv": private(Reply("a,b", headers={"Content-Disposition": "attachment"})),
            "/terms.pdf": private(Reply(pdf([(9, 9, "Terms")]), "application/pdf")),
        }
    )
    steps = [
        ("open", site.url),
        ("type", 1, "ann"),
        ("choose", 3, "Soutj"),
        ("choose", 3, "south"),
        ("type", "Password", "open sesame\n"),
        ("click", 1),
        ("click", 99),
        ("click", 2),
        ("click", 4),
        ("open", f"{site.url}/terms.pdf"),
        ("open", f"{site.url}/shop"),
    ]
    names = ("action", "target", "text")
    calls = [call("use_browser", **dict(zip(names, step, strict=False))) for step in steps]
    run = play(*calls, done(), flags=["--allow-host", site.host, "--allow", "use_browser"])
    form, typed, misspelt, _, first, second, absent, saved, refused, terms = run.results[:10]
    assert_read_as_shown(run.results[10])
    assert "Dated: 2024-03-05" in run.results[10]

    assert re.findall(r"\[\d.*?\]", form) == [
        "[1 text: User]",
        "[2 password: Password]",
        '[3 select: Region = "North" of: North; South]',
        "[4 button: Enter]",
    ]
    assert '[1 text: User = "ann"]' in typed
    assert 'Did you mean "South"?' in misspelt
    assert "| Item 1 | ~~30~~60 |" in first
    assert "| Item 2 |" in second
    assert "names no single target" in absent
    assert "Downloaded downloads/all.csv" in saved
    assert (workspace / "downloads/all.csv").read_text() == "a,b"
    assert "Downloaded downloads/terms.pdf" in terms
    assert all(f"--allow-host {inner.host}" in result for result in (first, refused))
    assert inner.connections == 0
    assert asked == {"127.0.0.1"}, "Chromium tells nobody of the forms that it sees"
    sources = {url for event in run.events("call_finished") for url in event["sources"]}
    assert {url.removeprefix(site.url) for url in sources} - {""} == {
        *("/", "/table", "/all.csv", "/terms.pdf", "/shop")
    }


ASKING = """<p>A shop, with enough to read.</p>
<button onclick="confirm('This also deletes the orders. Go on?') && confirm('Sure?')
    && fetch('/deleted')">Delete</button>
<button onclick="(given = prompt('New name?')) && fetch('/named?' + given)">Name</button>
<input aria-label=Note><script>onbeforeunload = event => event.preventDefault()</script>"""


def using(action, target="", text=""):
    return call("use_browser", action=action, target=target, text=text)


def asked_of(site):
    return [request.target for request in site.requests if request.target != "/favicon.ico"]


def test_a_question_is_dismissed_and_shown_and_may_then_be_accepted(serve, play):
    site, so_far = serve({"/": ASKING, "*": "<p>Elsewhere."}), []

    def noting(reply):
        return lambda _: so_far.append(asked_of(site)[1:]) or reply

    blind = "use_browser('click', 'Delete'); use_browser('accept')"
    run = play(
        using("open", site.url),
        call("execute_python_code", code=blind),
        using("accept"),
        using("accept"),
        noting(using("accept")),
        using("accept"),
        using("click", "Name"),
        using("accept", text="Ann"),
        using("open", f"{site.url}/away"),
        using("back"),
        using("open", f"{site.url}/away"),
        noting(using("accept")),
        done(),
        flags=["--allow-host", site.host, "--allow", "use_browser"],
    )
    _, by_code, unseen, second, _, spent, prompt, _, leaving, back = run.results[:10]
    assert "Code cannot accept" in by_code
    assert 'later step: "This also deletes the orders. Go on?"' in unseen
    assert 'asked "Sure?", and got Cancel' in second
    assert "No question" in spent
    assert 'asked "New name?", and got Cancel' in prompt
    assert all("whether to leave" in text and "A shop" in text for text in (leaving, back))
    assert so_far == [[], ["/deleted", "/named?Ann"]]
    assert asked_of(site)[-1] == "/away"


def test_accept_repeats_no_request_unsaid_and_takes_changing_and_late_questions(serve, play):
    page = """<p>A shop, with enough to read.</p><script>n = 0</script>
    <button onclick="fetch('/charge'); confirm('Receipt?')">Pay</button>
    <button onclick="confirm(`At ${Date.now()}, for ${++n}?`) && fetch('/' + n)">Count</button>
    <button onclick="setTimeout(() => confirm('Late?') && fetch('/late'), 1200)">Late</button>"""
    site, accept = serve({"/": page, "*": "ok"}), using("accept")
    run = play(
        using("open", site.url),
        *(using("click", "Pay"), accept),
        *(using("click", "Count"), accept, accept),
        *(using("click", "Late"), lambda _: time.sleep(1.2) or using("look"), accept),
        done(),
        flags=["--allow-host", site.host, "--allow", "use_browser"],
    )
    assert f"already sent GET {site.url}/charge" in run.results[2]
    assert 'for 2?", and got Cancel' in run.results[4]
    assert asked_of(site) == ["/", "/charge", "/3", "/late"]


def test_after_private_data_a_page_gets_only_the_users_words(serve, play, workspace):
    (workspace / "pay.csv").write_text("Ann,4711")
    page = "<form action=/find><input name=q aria-label=Find></form><a href=more>More</a>"
    site = serve({"*": page})
    run = play(
        call("read_file", file="pay.csv"),
        using("open", site.url),
        using("open", f"{site.url}/4711"),
        using("type", "Find", "4711\n"),
        using("press", "Find", "4"),
        using("type", "Find", "heat pumps"),
        using("press", "Enter"),
        using("open", f"{site.url}/more"),
        done(),
        flags=["--allow-host", site.host, "--allow", "use_browser"],
        goal=f"Look up heat pumps at {site.url}",
    )
    assert all(f"--allow-domain {site.host}" in text for text in run.results[2:5])
    assert asked_of(site) == ["/", "/find?q=heat+pumps", "/more"]


def test_unattended_it_needs_to_be_allowed(play):
    run = play(call("use_browser", action="look"), done())
    assert "--allow use_browser" in run.results[0]
