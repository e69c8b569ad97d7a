"""A real Chromium. Every address in these pages belongs to the test's own servers."""

import pytest

from autoagent.core.errors import Halt
from autoagent.web import browser
from autoagent.web.addresses import AddressRule
from autoagent.web.pages import read_page
from tests.web.components import SHOP, assert_read_as_shown
from tests.web.loopback import Reply, allowing, redirect, within

pytestmark = pytest.mark.skipif(
    bool(browser.browser_problem()), reason="needs Playwright, Chromium"
)

APP = """<div id="root"></div><script src="INNER/script"></script>
<iframe src="INNER/frame"></iframe>
<link rel="stylesheet" href="INNER/style"><link rel="preconnect" href="INNER"><script>
const blank = document.body.appendChild(document.createElement("iframe")).contentWindow;
document.title = `WebRTC: ${typeof RTCPeerConnection}, ${typeof blank.RTCPeerConnection}`;
navigator.sendBeacon("INNER/beacon");
new Worker(URL.createObjectURL(new Blob(['fetch("INNER/worker")'])));
Promise.allSettled([
    fetch("/figure").then(answer => answer.text()),
    fetch("INNER/fetch", {mode: "no-cors"}),
    fetch("/bounce", {mode: "no-cors"}),
    new Promise((open, fail) => Object.assign(
        new WebSocket("INNER".replace("http", "ws")), {onopen: open, onerror: fail})),
]).then(([figure, ...rest]) => setTimeout(() =>
    root.innerHTML = `<h1>${figure.value} pupils</h1>${rest.map(each => each.status)}`, 700));
</script>"""


def test_a_page_renders_and_none_of_its_requests_reach_a_private_host(serve, monkeypatch):
    asked = set()
    route = AddressRule.route
    monkeypatch.setattr(AddressRule, "route", lambda *a: asked.add(a[2]) or route(*a))
    inner = serve({"*": "secret"})
    app = APP.replace("INNER", inner.url)
    site = serve({"/": app, "/figure": Reply("412"), "/bounce": redirect(inner.url)})
    page = read_page(site.url, allowing(site.host), within(100))
    assert page.title == "WebRTC: undefined, undefined"
    assert "# 412 pupils\n\nrejected,rejected,rejected" in page.text
    assert f"--allow-host {inner.host}" in page.note
    assert inner.connections == 0
    assert asked == {"127.0.0.1"}, "Chromium contacts nothing by itself"


def test_a_wordy_page_names_render_and_is_rendered_with_its_shadow_roots(serve):
    table = "<table><tr><th>Price<tbody id=b></table><script>b.innerHTML = '<td>' + 6 * 7</script>"
    site = serve({"/": f"{SHOP}<p>{'Words. ' * 600}</p>{table}"})
    assert "render=true" in read_page(site.url, allowing(site.host), within(100)).note
    page = read_page(site.url, allowing(site.host), within(100), render=True)
    assert ("| 42 |" in page.text, page.date) == (True, "2024-03-05")
    assert_read_as_shown(page.text)


def test_a_script_that_never_ends_does_not_hold_a_stopped_run(serve):
    script = "const r = new XMLHttpRequest(); r.open('GET', '/go', false); r.send(); for (;;);"
    site = serve({"/": f"<script>{script}</script>"})

    def checkpoint():
        if any(request.target == "/go" for request in site.requests):
            raise Halt("stopped", "by the user")

    with pytest.raises(Halt):
        read_page(site.url, allowing(site.host), within(100, checkpoint))
