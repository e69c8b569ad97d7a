"""Run a page's scripts in a headless Chromium whose only way out is the guarding proxy."""

import asyncio
import os
import shutil
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

from platformdirs import user_cache_path

from autoagent.core.errors import CommandError
from autoagent.core.extras import install_hint
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import POLL_SECONDS, Deadline
from autoagent.web.proxy import GuardingProxy

if TYPE_CHECKING:
    from playwright.async_api import Browser, BrowserType

MAX_TRAFFIC_MEGABYTES = 100
_SETTLE_SECONDS = 8
# Content that a timer brings is still missing when the network falls quiet.
_TIMER_SECONDS = 3
_HAS_CONTENT = r"() => !/^\s*$|loading ?(\.\.\.|…)|加载中/i.test(document.body?.innerText ?? '')"
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
_INHERITED = ("PATH", "HOME", "LANG", "TMPDIR", "SYSTEMROOT", "LD_LIBRARY_PATH")
_FLAGS = (
    "--disable-background-networking",
    "--disable-quic",
    "--webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--blink-settings=imagesEnabled=false",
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


def browser_problem() -> str | None:
    """Why pages cannot be rendered here, with the cure; `None` if they can. Starts nothing."""
    if find_spec("playwright") is None:
        return f'the "browser" extra is not installed. {install_hint("browser")}'
    chosen = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    own = Path(chosen) if chosen else user_cache_path("ms-playwright", False, opinion=False)
    if _system_chromium() or chosen == "0" or any(own.glob("chromium*")):
        return None
    return "there is no Chromium (install one, or run: playwright install chromium)"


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


def _system_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)


async def _render(url: str, proxy: GuardingProxy, deadline: Deadline, limit: int) -> Rendered:
    from playwright.async_api import async_playwright

    async with async_playwright() as playwright:
        browser, sandboxed = await _launch(playwright.chromium)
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


async def _launch(chromium: "BrowserType") -> tuple["Browser", bool]:
    from playwright.async_api import Error

    async def launch(sandboxed: bool) -> tuple["Browser", bool]:
        browser = await chromium.launch(
            executable_path=_system_chromium(),
            args=_FLAGS,
            env={name: os.environ[name] for name in _INHERITED if name in os.environ},
            proxy={"server": _DEAD_END, "bypass": _NO_BYPASS},
            chromium_sandbox=sandboxed,
            timeout=30_000,
        )
        return browser, sandboxed

    # Chromium's sandbox cannot start as root, nor in most containers.
    if os.name != "posix" or os.geteuid() != 0:
        with suppress(Error):
            return await launch(sandboxed=True)
    return await launch(sandboxed=False)


async def _load(browser: "Browser", url: str, proxy_url: str, limit: int) -> tuple[str, str]:
    from playwright.async_api import TimeoutError as StillBusyError

    page = await browser.new_page(
        proxy={"server": proxy_url, "bypass": _NO_BYPASS},
        accept_downloads=False,
        service_workers="block",
    )
    await page.context.add_init_script(_NO_WEBRTC)
    await page.goto(url, wait_until="domcontentloaded", timeout=0)
    with suppress(StillBusyError):
        await page.wait_for_load_state("networkidle", timeout=_SETTLE_SECONDS * 1000)
    with suppress(StillBusyError):
        await page.wait_for_function(_HAS_CONTENT, timeout=_TIMER_SECONDS * 1000)
    if not page.url.startswith(("http://", "https://")):
        raise CommandError("Its scripts lead to a page that cannot be loaded.")
    html = str(await page.evaluate(f"document.documentElement.outerHTML.slice(0, {limit + 1})"))
    if len(html) > limit:
        raise CommandError(f"Its scripts make more than the limit of {limit:,} characters.")
    return page.url, html
