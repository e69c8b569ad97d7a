"""Whether there is a browser. Every run asks, so this imports little."""

import os
import shutil
from importlib.util import find_spec
from pathlib import Path

from platformdirs import user_cache_path

from autoagent.core.extras import install_hint

UNSANDBOXED = "Chromium's own sandbox cannot start here, so pages render without it."
_PROGRAMS = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")


def browser_problem() -> str | None:
    """Why pages cannot be rendered here, with the cure; `None` if they can. Starts nothing."""
    if find_spec("playwright") is None:
        return f'the "browser" extra is not installed. {install_hint("browser")}'
    chosen = os.environ.get("PLAYWRIGHT_BROWSERS_PATH")
    own = Path(chosen) if chosen else user_cache_path("ms-playwright", False, opinion=False)
    if system_chromium() or chosen == "0" or any(own.glob("chromium*")):
        return None
    return "there is no Chromium (install one, or run: playwright install chromium)"


def system_chromium() -> str | None:
    return next(filter(None, map(shutil.which, _PROGRAMS)), None)
