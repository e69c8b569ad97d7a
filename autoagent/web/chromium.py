"""Run a page's scripts in a headless Chromium whose only way out is the guarding proxy."""

import asyncio
import os
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from autoagent.core.errors import CommandError
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.browser import system_chromium
from autoagent.web.deadline import POLL_SECONDS, Deadline
from autoagent.web.proxy import GuardingProxy

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserContext, BrowserType, Page, Request

MAX_TRAFFIC_MEGABYTES = 100
_SETTLE_SECONDS = 8
_QUIET_SECONDS = 0.4
# Content that a timer brings is still missing when the network falls quiet.
_TIMER_SECONDS = 3
_HAS_CONTENT = r"""() => {
    const roots = window[Symbol.for("autoagent.shadows")]?.rootsIn(document) ?? [document];
    const parts = roots.slice(1).flatMap(root => [...root.childNodes]);
    const texts = parts.map(part => part.checkVisibility?.() ? part.innerText : part.wholeText);
    const tables = roots.flatMap(root => [...root.querySelectorAll("table")]);
    return !/^\s*$|loading ?(\.\.\.|…)|加载中/i.test([document.body?.innerText, ...texts].join(" "))
        && tables.every(table => table.querySelector("td"));
}"""
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "SYSTEMROOT", "LD_LIBRARY_PATH")
_FLAGS = (
    "--disable-background-networking",
    # Chromium would describe each form to Google, through the page's own proxy.
    "--autofill-server-url=data:,",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)
# Chromium calls home even with background networking off. Only the page's context gets the real
# proxy; the rest of the browser gets a name that the resolver rule above makes unfindable.
_DEAD_END = "http://nowhere.invalid"
# Without this, Chromium goes round any proxy for loopback and link-local addresses.
_NO_BYPASS = "<-loopback>"
# The flags stop WebRTC's own UDP, but not its multicast DNS.
_NO_WEBRTC = "delete window.RTCPeerConnection; delete window.webkitRTCPeerConnection"


@dataclass(frozen=True)
class Rendered:
    url: str
    html: str
    problems: list[str]
    """Requests of the page that were refused or failed."""
    sandboxed: bool


def script(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")


def render(url: str, rule: AddressRule, deadline: Deadline, max_characters: int) -> Rendered:
    """The page's HTML once its requests have died down. Raises `CommandError`."""
    from playwright.async_api import Error

    with GuardingProxy(rule) as proxy:
        try:
            return deadline.wait_for(
                lambda: asyncio.run(_render(url, proxy, deadline, max_characters)), grace=10
            )
        except Error as error:
            reason = one_line(error.message.partition("\n")[0], 200)
            raise CommandError(" ".join([f"{reason}.", *proxy.problems[-1:]])) from None


async def _render(url: str, proxy: GuardingProxy, deadline: Deadline, limit: int) -> Rendered:
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser, sandboxed = await launch(
            playwright.chromium, "--blink-settings=imagesEnabled=false"
        )
        # Polled, because a script that never yields leaves Playwright's own calls waiting.
        loading = asyncio.create_task(_load(browser, url, proxy.url, limit))
        try:
            while not (await asyncio.wait([loading], timeout=POLL_SECONDS))[0]:
                deadline.check()
                if proxy.received > MAX_TRAFFIC_MEGABYTES * 1_000_000:
                    raise CommandError(f"It loads over the limit of {MAX_TRAFFIC_MEGABYTES} MB.")
        finally:
            await browser.close()
            await asyncio.gather(loading, return_exceptions=True)
    final, html = loading.result()
    return Rendered(final, html, list(dict.fromkeys(proxy.problems)), sandboxed)


async def launch(chromium: "BrowserType", *flags: str) -> tuple["Browser", bool]:
    """The browser, and whether its own sandbox is on."""
    from playwright.async_api import Error

    async def start(sandboxed: bool) -> tuple["Browser", bool]:
        browser = await chromium.launch(
            executable_path=system_chromium(),
            args=[*_FLAGS, *flags],
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            proxy={"server": _DEAD_END, "bypass": _NO_BYPASS},
            chromium_sandbox=sandboxed,
            handle_sigint=False,  # In a conversation, Ctrl-C ends only the turn.
            timeout=30_000,
        )
        return browser, sandboxed

    # Chromium's sandbox cannot start as root, nor in most containers.
    if os.name != "posix" or os.geteuid() != 0:
        with suppress(Error):
            return await start(sandboxed=True)
    return await start(sandboxed=False)


async def guarded_context(
    browser: "Browser", proxy_url: str, *, downloads: bool
) -> "BrowserContext":
    url = urlsplit(proxy_url)
    server = f"http://{url.hostname}:{url.port}"
    context = await browser.new_context(
        proxy={
            "server": server,
            "bypass": _NO_BYPASS,
            "username": url.username,
            "password": url.password,
        },
        accept_downloads=downloads,
        service_workers="block",
    )
    await context.add_init_script(_NO_WEBRTC)
    await context.add_init_script(script("shadows.js"))
    return context


class Traffic:
    """The requests of a context's pages, watched to tell when a page is ready."""

    def __init__(self, context: "BrowserContext") -> None:
        self._open: set[Request] = set()
        self._last = 0.0
        context.on("request", self._began)
        context.on("requestfinished", self._ended)
        context.on("requestfailed", self._ended)

    def _began(self, request: "Request") -> None:
        if request.resource_type not in ("eventsource", "media"):
            self._open.add(request)

    def _ended(self, request: "Request") -> None:
        self._open.discard(request)
        self._last = time.monotonic()

    async def quiet(self) -> None:
        start = self._last = time.monotonic()
        while self._open or time.monotonic() < self._last + _QUIET_SECONDS:
            if time.monotonic() > start + _SETTLE_SECONDS:
                self._open.clear()  # A request that never ends is waited for only once.
                return
            await asyncio.sleep(POLL_SECONDS)


async def filled(page: "Page") -> None:
    """Give a page that still looks unfinished a little longer."""
    from playwright.async_api import Error

    with suppress(Error):
        await page.wait_for_function(_HAS_CONTENT, timeout=_TIMER_SECONDS * 1000, polling=100)


async def _load(browser: "Browser", url: str, proxy_url: str, limit: int) -> tuple[str, str]:
    context = await guarded_context(browser, proxy_url, downloads=False)
    traffic, page = Traffic(context), await context.new_page()
    await page.goto(url, wait_until="domcontentloaded", timeout=0)
    await traffic.quiet()
    await filled(page)
    if not page.url.startswith(("http://", "https://")):
        raise CommandError("Its scripts lead to a page that cannot be loaded.")
    html = str(await page.evaluate(script("flattened.js"), limit + 1))
    if len(html) > limit:
        raise CommandError(f"Its scripts make more than the limit of {limit:,} characters.")
    return page.url, html
