"""A browser that lasts for a run, with its cookies, behind the guarding proxy."""

import threading
from collections import deque
from collections.abc import Coroutine
from contextlib import AsyncExitStack, ExitStack, suppress
from typing import TYPE_CHECKING, Any, TypeVar

from autoagent.core.errors import CommandError
from autoagent.core.services import Service
from autoagent.core.text import one_line
from autoagent.web.addresses import AddressRule
from autoagent.web.deadline import POLL_SECONDS, Deadline

if TYPE_CHECKING:
    from autoagent.web.dialogs import Reader
    from autoagent.web.tabs import Tabs, View

MAX_STEP_MEGABYTES = 500
_CLOSING_SECONDS = 10
_LOST = 'The browser was closed, with its logins; "open" starts it again.'

T = TypeVar("T")


class BrowserSession(Service):
    """Playwright belongs to the thread that started it, so it gets one of its own."""

    def __init__(self, rule: AddressRule) -> None:
        self.is_sandboxed = True
        self.sent: deque[str] = deque(maxlen=100)
        """The latest of what the model has given to pages, which they may repeat."""
        self._rule = rule
        self._lock = threading.Lock()
        self._closing = ExitStack()
        self._tabs: Tabs | None = None

    def receiver(self, action: str, target: str) -> str | None:
        """The address of the page or frame that would get the step's text, if one is open."""
        tabs = self._tabs
        return tabs.receiver(action, target) if tabs else None

    def act(
        self,
        action: str,
        target: str,
        text: str,
        deadline: Deadline,
        *,
        see: bool,
        reader: "Reader",
    ) -> "View":
        from playwright.async_api import Error

        with self._lock:
            if self._tabs is None and action != "open":
                raise CommandError('No page is open. Start with action="open" and a URL as target.')
            try:
                tabs = self._tabs = self._tabs or self._start(deadline)
                view = self._wait(tabs.act(action, target, text, reader), deadline)
                view.screenshot = self._wait(tabs.screenshot(), deadline) if see else None
            except Error as error:
                self.close()
                reason = one_line(error.message.partition("\n")[0], 200)
                raise CommandError(f"{reason}. {_LOST}") from None
            except CommandError as error:
                raise CommandError(" ".join([str(error), *self._problems()[-1:]])) from None
            view.notes += [f"A request failed. {problem}" for problem in self._problems()[:3]]
            return view

    def close(self) -> None:
        self._tabs = None
        self._closing.close()

    def _problems(self) -> list[str]:
        problems = list(dict.fromkeys(self._proxy.problems))
        self._proxy.problems.clear()
        return problems

    def _start(self, deadline: Deadline) -> "Tabs":
        import asyncio

        from playwright.async_api import async_playwright

        from autoagent.web.chromium import guarded_context, launch
        from autoagent.web.proxy import GuardingProxy
        from autoagent.web.tabs import Tabs

        held, loop = AsyncExitStack(), asyncio.new_event_loop()
        thread = threading.Thread(target=loop.run_forever, name="browser", daemon=True)

        async def start() -> Tabs:
            playwright = await held.enter_async_context(async_playwright())
            browser, self.is_sandboxed = await launch(playwright.chromium)
            held.push_async_callback(browser.close)
            return Tabs(await guarded_context(browser, self._proxy.url, downloads=True))

        def stop() -> None:
            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(held.aclose(), loop).result(_CLOSING_SECONDS)
            loop.call_soon_threadsafe(loop.stop)
            thread.join()
            loop.close()

        self._loop = loop
        self._proxy = self._closing.enter_context(GuardingProxy(self._rule))
        thread.start()
        self._closing.callback(stop)
        return self._wait(start(), deadline)

    def _wait(self, work: Coroutine[Any, Any, T], deadline: Deadline) -> T:
        """Polled, because a script that never yields leaves Playwright's own calls waiting."""
        import asyncio
        from concurrent.futures import wait

        most = self._proxy.received + MAX_STEP_MEGABYTES * 1_000_000
        future = asyncio.run_coroutine_threadsafe(work, self._loop)
        try:
            while not wait([future], POLL_SECONDS).done:
                deadline.check()
                if self._proxy.received > most:
                    raise CommandError(f"The page loads over the limit of {MAX_STEP_MEGABYTES} MB.")
        except BaseException as error:
            future.cancel()
            self.close()
            if isinstance(error, CommandError):
                raise CommandError(f"{error} {_LOST}") from None
            raise
        return future.result()
