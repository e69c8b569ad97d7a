"""What a method of confinement takes and gives."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoagent.sandbox.view import View

LEFTOVER_NOTICE = "[Processes left in the background were stopped.]\n"


class CannotConfineError(Exception):
    """This method does not work here. The message says why, as a clause."""


@dataclass(frozen=True)
class Job:
    argv: list[str]
    folder: Path
    temporary: Path
    """Private to the job. It holds `tmp`, `home` and `shm`."""
    view: View
    network: bool


@dataclass(frozen=True)
class Launch:
    argv: list[str]
    descriptors: list[int] = field(default_factory=list)
    """Handed to the program; the agent's copies are closed once it has started."""
    landlock: dict[str, Any] | None = None
    """The arguments of `guest.broker.Broker`."""
    reports_leftovers: bool = False
    """The program prints `LEFTOVER_NOTICE` itself."""
