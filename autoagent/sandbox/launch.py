"""What a method of confinement takes and gives."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from autoagent.sandbox.guard import Guard
from autoagent.sandbox.view import View


class CannotConfineError(Exception):
    """This method does not work here. The message says why, as a clause."""


@dataclass(frozen=True)
class Plan:
    view: View
    private: Path
    """A folder with `tmp` and `shm`, for a method that can mount them."""
    network: bool
    """All of the network is open."""
    listeners: Path
    """Where the sockets that code listens on are noted, if it has no network of its own."""
    proxy_port: int | None = None
    unix_sockets: bool = False
    guard: Guard | None = None
    """What decides code's calls on files, where the method can hand them over."""
    temporary: Path | None = None
    """Code's $TMPDIR."""


@dataclass(frozen=True)
class Launch:
    around_server: list[str] = field(default_factory=list)
    """The words before the command that starts the server, and so all programs."""
    around_program: Callable[[str], list[str]] | None = None
    """The words before each program, given the path of its terminal."""
    descriptors: list[int] = field(default_factory=list)
    """Handed over; the agent's copies are closed once the server has started."""
    broker: dict[str, Any] | None = None
    """The arguments of `guest.broker.Broker`."""
    for_broker: list[int] = field(default_factory=list)
    """The descriptors that those name, handed over likewise."""
