"""Keeping Python's garbage collector out of start-up.

Imports make objects that stay for good, and sweeping them delays the first request.
"""

import gc


def hold(until_run_starts: bool) -> None:
    gc.set_threshold(50_000)
    if until_run_starts:
        gc.disable()


def release() -> None:
    """Collect again, but never look at what start-up made."""
    if not gc.isenabled():
        gc.freeze()
        gc.enable()
