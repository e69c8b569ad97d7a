"""The commands of a run, by name."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

from autoagent.core.commands import Command
from autoagent.core.errors import UsageError
from autoagent.core.services import Services


class ToolServers(Protocol):
    """Other programs, whose tools may come and go during a run."""

    commands: Sequence[Command]
    """Those on offer now. A name never passes from one tool to another."""
    by_name: Mapping[str, Command]
    """Also those that are gone, which earlier calls name."""
    left_out: Collection[str]
    """The groups of the servers that did not start, and that the run goes on without."""

    @property
    def instructions(self) -> Mapping[str, str]:
        """By the `group` of each server's commands."""

    def refresh(self, checkpoint: Callable[[], None]) -> list[str]:
        """Take in any changes, and return a sentence on each for the user."""


class Registry:
    """Iterating gives the commands that the run began with, which are those that prompts list."""

    def __init__(
        self, commands: Iterable[Command], services: Services, servers: ToolServers | None = None
    ) -> None:
        self.servers, self._fixed = servers, list(commands)
        self._commands: dict[str, Command] = {}
        for command in self.current():
            if self._commands.setdefault(command.name, command) is not command:
                raise UsageError(f'Two commands are named "{command.name}". Rename one of them.')
        self._aliases = {alias: c for c in self._commands.values() for alias in c.aliases}
        self._unavailable = {
            c.name: c.unavailable(**services.arguments(c.unavailable))
            for c in self
            if c.unavailable
        }

    def __iter__(self) -> Iterator[Command]:
        return iter(self._commands.values())

    def current(self) -> list[Command]:
        return list(dict.fromkeys([*self._fixed, *(self.servers.commands if self.servers else ())]))

    def find(self, name: str) -> Command | None:
        served = self.servers.by_name.get(name) if self.servers else None
        return served or self._commands.get(name) or self._aliases.get(name)

    def stores_note(self, name: str) -> bool:
        return bool((command := self.find(name.strip())) and command.stores_note)

    def why_unavailable(self, command: Command) -> str | None:
        return self._unavailable.get(command.name)
