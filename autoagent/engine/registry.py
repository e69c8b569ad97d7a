"""The commands of a run, by name."""

from collections.abc import Iterable, Iterator

from autoagent.core.commands import Command
from autoagent.core.errors import UsageError
from autoagent.core.services import Services


class Registry:
    def __init__(self, commands: Iterable[Command], services: Services) -> None:
        self._commands: dict[str, Command] = {}
        for command in commands:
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

    def find(self, name: str) -> Command | None:
        return self._commands.get(name) or self._aliases.get(name)

    def stores_note(self, name: str) -> bool:
        return bool((command := self.find(name.strip())) and command.stores_note)

    def why_unavailable(self, command: Command) -> str | None:
        return self._unavailable.get(command.name)
