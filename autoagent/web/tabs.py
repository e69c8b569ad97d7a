"""Acting on the pages of a lasting browser, and telling what they then show."""

import asyncio
import re
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from playwright.async_api import (
    BrowserContext,
    Download,
    ElementHandle,
    Error,
    Frame,
    Page,
    Response,
    WebSocket,
)

from autoagent.core.errors import CommandError, did_you_mean
from autoagent.core.text import listed, one_line
from autoagent.web.chromium import Traffic, filled, script
from autoagent.web.deadline import POLL_SECONDS
from autoagent.web.dialogs import Dialogs, Reader
from autoagent.web.fetch import parse_url

MAX_OUTLINE_CHARACTERS = 1_000_000
MAX_FRAMES = 10
MAX_DOWNLOADS = 10
_ACT_MILLISECONDS = 4_000
_OUTLINE = script("outline.js")
_SOURCE = 'limit => document.documentElement?.outerHTML.slice(0, limit) ?? ""'
_ELEMENT = 'number => window[Symbol.for("autoagent")]?.targets.get(number)'
_OPTIONS = "element => element.options && [...element.options].map(o => [o.label, o.value])"
# The viewer's text cannot be read, and a download keeps the login that a new request would lack.
_SAVE_IF_PDF = """() => {
    if (document.contentType != "application/pdf" || window.saved) return false;
    Object.assign(document.createElement("a"), {href: location.href, download: ""}).click();
    return window.saved = true;
}"""


@dataclass
class View:
    url: str
    title: str
    html: str
    status: int
    notes: list[str]
    links: list[str]
    source: str
    """The start of the page's own HTML, which has its metadata."""
    screenshot: bytes | None = None
    downloads: list[tuple[str, str, Path]] = field(default_factory=list)
    """Each one's address, the name that the site gave it, and where it lies for now."""


@dataclass
class _Step:
    action: str
    target: str
    text: str
    element: ElementHandle | None = None
    """Kept, since by the time that the step is repeated its number may name another."""


class Tabs:
    def __init__(self, context: BrowserContext) -> None:
        self._context = context
        self._traffic = Traffic(context)
        self._notes: list[str] = []
        self._downloads: list[Download] = []
        self._statuses: dict[str, int] = {}
        self._targets: dict[int, tuple[Frame, str]] = {}
        self._last_status = 0
        self._next = 1
        self._dialogs = Dialogs()
        self._step = _Step("look", "", "")
        """The latest that acted on the page."""
        context.set_default_timeout(_ACT_MILLISECONDS)
        context.on("page", self._watch)
        context.on("response", self._answered)
        context.on("request", lambda sent: self._dialogs.note_sent(f"{sent.method} {sent.url}"))

    @property
    def _page(self) -> Page:
        if not self._context.pages:
            raise CommandError('No page is open. Start with action="open" and a URL as target.')
        return self._context.pages[-1]

    def _watch(self, page: Page) -> None:
        page.on("download", lambda download: self._downloads.append(download))
        page.on("dialog", self._dialogs.answer)
        page.on("filechooser", lambda _: self._notes.append("Files cannot be uploaded."))
        page.on("websocket", self._watch_socket)

    def _watch_socket(self, socket: WebSocket) -> None:
        socket.on("framesent", lambda _: self._dialogs.note_sent(f"a message to {socket.url}"))

    def receiver(self, action: str, target: str) -> str | None:
        if not self._context.pages:
            return None
        number = self._number(target)
        frame = self._targets[number][0] if number else None
        address = frame.url if frame else self._dialogs.asker if action == "accept" else ""
        # A frame that a script filled has no address of its own.
        addresses = (address, *(page.url for page in reversed(self._context.pages)))
        return next((a for a in addresses if a.startswith("http")), "http://unknown.invalid")

    def _answered(self, response: Response) -> None:
        if response.request.is_navigation_request():
            self._statuses[response.url] = self._last_status = response.status

    async def act(self, action: str, target: str, text: str, reader: Reader) -> View:
        if action == "accept":
            self._dialogs.accept_shown(text, reader)
        elif action != "look":
            self._dialogs.forget()
            self._step = _Step(action, target, text)
        view = await self._act(_Step(action, "", "") if action == "look" else self._step)
        view.notes[:0] = self._dialogs.take_notes(reader)
        return view

    async def _act(self, step: _Step) -> View:
        before, action = list(self._context.pages), step.action
        try:
            await self._do(step)
        except Error as error:
            if "Download is starting" not in error.message and not self._dialogs.held_page:
                await (
                    self._traffic.quiet()
                )  # Or Chromium's error page would cut into the next step.
                if "ERR_HTTP_RESPONSE_CODE_FAILURE" in error.message:
                    raise CommandError(f"The server answered {self._last_status}.") from None
                raise CommandError(_why(action, error)) from None
        await self._dialogs.wait_for_agreed()
        await self._traffic.quiet()
        with suppress(Error):
            if await self._page.evaluate(_SAVE_IF_PDF):
                await self._traffic.quiet()
        downloads = await self._finished_downloads()
        if self._page not in before and before:
            if self._page.url == "about:blank" and downloads:
                await self._page.close()
            else:
                self._notes.append('This is a new tab; "back" closes it.')
        if action != "type" and not downloads:
            await filled(self._page)
        try:
            view = await self._view()
        except Error:  # The page moved on just as it was being read.
            await self._traffic.quiet()
            view = await self._view()
        view.downloads = downloads
        return view

    async def screenshot(self) -> bytes:
        return await self._page.screenshot(timeout=15_000)

    async def _do(self, step: _Step) -> None:
        target, text = step.target, step.text
        match step.action:
            case "open":
                url = str(parse_url(target or text))
                page = self._page if self._context.pages else await self._context.new_page()
                await self._leave(page.goto(url, wait_until="domcontentloaded", timeout=0))
            case "back":
                page, was = self._page, self._page.url
                await self._leave(page.go_back(wait_until="commit", timeout=0))
                if page.url == was and len(self._context.pages) > 1 and not self._dialogs.held_page:
                    await page.close()
            case "press" if target and text:
                await (await self._element(step, target)).press(text)
            case "press":
                await self._page.keyboard.press(text or target)
            case "click":
                await _click(await self._element(step, target or text))
            case "type":
                await _type(await self._element(step, target), text)
            case "choose":
                await _choose(await self._element(step, target), text)

    async def _leave(self, navigation: Awaitable[object]) -> None:
        """Playwright may wait for ever on a navigation that the page has held back."""
        leaving = asyncio.ensure_future(navigation)
        try:
            while not (await asyncio.wait([leaving], timeout=POLL_SECONDS))[0]:
                if self._dialogs.held_page:
                    return
            leaving.result()
        finally:
            leaving.cancel()

    def _number(self, target: str) -> int | None:
        wanted = target.strip().casefold()
        if found := re.fullmatch(r"\[?#?(\d{1,9})( \w+(:.*)?)?\]?", wanted):
            numbers = [int(found[1])]
        else:
            numbers = [n for n, (_, label) in self._targets.items() if label.casefold() == wanted]
        return numbers[0] if wanted and len(numbers) == 1 and numbers[0] in self._targets else None

    async def _element(self, step: _Step, target: str) -> ElementHandle:
        page = self._page
        with suppress(Error):
            if step.element is None and (number := self._number(target)):
                frame = self._targets[number][0]
                if frame.page is page:
                    step.element = (await frame.evaluate_handle(_ELEMENT, number)).as_element()
            if step.element and await step.element.evaluate("e => e.isConnected"):
                return step.element
        raise CommandError(
            f'"{one_line(target, 80)}" names no single target on the page as it is now. '
            'Give a number from the latest outline; action="look" shows it again.'
        )

    async def _finished_downloads(self) -> list[tuple[str, str, Path]]:
        finished = []
        for download in self._downloads[:MAX_DOWNLOADS]:
            if failure := await download.failure():
                self._notes.append(f"A download failed: {failure}.")
            else:
                finished.append((download.url, download.suggested_filename, await download.path()))
        if len(self._downloads) > MAX_DOWNLOADS:
            self._notes.append(f"Downloads past the limit of {MAX_DOWNLOADS} a step are dropped.")
        for download in self._downloads[MAX_DOWNLOADS:]:
            await download.cancel()
        self._downloads.clear()
        return finished

    async def _view(self) -> View:
        page, html = self._page, ""
        if (
            not await page.evaluate('Symbol.for("autoagent") in window')
            and len(page.context.pages) < 2
        ):
            self._next = 1
        self._targets = {}
        links: list[str] = []
        for frame in page.frames[: MAX_FRAMES + 1]:
            if frame.parent_frame and not await _is_shown(frame):
                continue
            asked = {"next": self._next, "limit": MAX_OUTLINE_CHARACTERS}
            drawn = await frame.evaluate(_OUTLINE, asked)
            self._next = int(drawn["next"])
            self._targets |= {int(n): (frame, str(label)) for n, label in drawn["targets"].items()}
            html += "<h2>In a frame</h2>" * bool(frame.parent_frame) + str(drawn["html"])
            links += map(str, drawn["links"])
            if drawn["isCut"]:
                self._notes.append(f"It is cut at {MAX_OUTLINE_CHARACTERS:,} characters.")
        if len(page.frames) > MAX_FRAMES + 1:
            self._notes.append(f"Only the first {MAX_FRAMES} of its frames are read.")
        status = self._statuses.get(page.url.partition("#")[0], 200)
        notes, self._notes = list(dict.fromkeys(self._notes))[:10], []
        source = str(await page.evaluate(_SOURCE, MAX_OUTLINE_CHARACTERS))
        return View(page.url, await page.title(), html, status, notes, links, source)


async def _is_shown(frame: Frame) -> bool:
    with suppress(Error):
        has_loaded = frame.url and not frame.url.startswith("chrome")
        return bool(has_loaded and await (await frame.frame_element()).is_visible())
    return False


async def _click(element: ElementHandle) -> None:
    if not await element.is_enabled():
        raise CommandError("That target is disabled.")
    # Where the click leads may be slow to answer, and is waited for afterwards.
    await element.click(no_wait_after=True)


async def _type(element: ElementHandle, text: str) -> None:
    submits = text.endswith("\n") and await element.evaluate("e => e.localName == 'input'")
    await element.fill(text.removesuffix("\n") if submits else text)
    if text.strip() and await element.evaluate("e => e.value === '' && /date|time/.test(e.type)"):
        raise CommandError("It did not take that. Type a date as 2024-01-31, and a time as 14:30.")
    # Some pages filter a list only when a key comes up.
    await element.press("Enter" if submits else "End", no_wait_after=True)


async def _choose(element: ElementHandle, text: str) -> None:
    if not (options := await element.evaluate(_OPTIONS)):
        raise CommandError("That target is not a list to choose from. Click it instead.")
    wanted = " ".join(text.split()).casefold()
    for side in (0, 1):
        for index, option in enumerate(options):
            if " ".join(option[side].split()).casefold() == wanted:
                await element.select_option(index=index)
                return
    labels = [label for label, _ in options]
    raise CommandError(
        f'It has no choice "{one_line(text, 80)}".{did_you_mean(text, labels)} '
        f"It has: {listed(labels, 50)}."
    )


def _why(action: str, error: Error) -> str:
    if cover := re.search(r"(<.*) intercepts pointer events", error.message):
        return f"Something covers that target, and must be closed first: {one_line(cover[1], 150)}"
    if error.name == "TimeoutError":
        return (
            f"Cannot {action} that: it is out of sight or read-only, or the page does not answer."
        )
    reason = error.message.partition("\n")[0].partition(": ")[2].removeprefix("Error: ")
    return f"Cannot {action} that: {one_line(reason or error.message, 200).rstrip('.')}."
