"""What may run unasked, what needs approval, and what may not run at all."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, Final, NamedTuple

from autoagent.core.commands import Command, Effect, Outbound
from autoagent.core.errors import UsageError, did_you_mean
from autoagent.core.settings import Option, Settings
from autoagent.engine.command_kinds import kind_of
from autoagent.engine.registry import Registry
from autoagent.sandbox.network import cure_for
from autoagent.web.addresses import authority
from autoagent.web.domains import REGISTRIES, parse_domain


@dataclass(frozen=True)
class Approval:
    """A command that waits for a yes."""

    name: str
    args: Mapping[str, Any]
    effect: Effect
    diff: str | None = None
    """What a write would change."""
    warning: str | None = None
    """Set when this very call must be looked at, whatever was approved before."""
    from_code: bool = False

    @property
    def kind(self) -> str:
        """What `ALWAYS` would allow, in words: the command, or one kind of shell command."""
        return _kind(self.name, self.args)


class Always(Enum):
    ALWAYS = "always"


ALWAYS: Final = Always.ALWAYS
Answer = bool | str | Always
"""`True` runs the command, `False` skips it, and text skips it with feedback.

`ALWAYS` runs it, and all of its `kind` from now on, apart from those with a `warning`.
"""
Approver = Callable[[Approval], Answer]


def _kind(name: str, args: Mapping[str, Any]) -> str:
    return kind_of(str(args.get("command_line", ""))) if name == "execute_shell" else name


def _only_looks_at_process(command: Command, args: Mapping[str, Any]) -> bool:
    acts = args.get("input") is not None or args.get("stop")
    return command.name == "use_process" and command.is_built_in and not acts


class Refusal(NamedTuple):
    reason: str
    cure: Option | None = None


class Policy:
    def __init__(
        self, settings: Settings, registry: Registry, why_unconfined: Callable[[], str | None]
    ) -> None:
        self._continuous = settings.continuous
        self._registry = registry
        self._allow = self._names(Option("allow"), settings.allow)
        self._deny = self._names(Option("deny"), settings.deny)
        if name := next((c.name for c in registry if c.finishes and c.name in self._deny), None):
            raise UsageError(Option("deny"), f" cannot take {name}: no run could end without it.")
        self._unconfined = (lambda: None) if settings.no_sandbox else why_unconfined
        self._domains = [parse_domain(e) for e in settings.allow_domains if e != REGISTRIES]
        self._always: set[str] = set()
        self._is_conversation = False

    def converse(self, always: set[str]) -> None:
        """What only reads runs unasked. `always` lasts from turn to turn."""
        self._always, self._is_conversation = always, True

    def allow_always(self, command: Command, args: Mapping[str, Any]) -> None:
        self._always.add(_kind(command.name, args))

    def _names(self, option: Option, words: Sequence[str]) -> set[str]:
        left_out = self._registry.servers.left_out if self._registry.servers else ()
        known = {
            *Effect,
            *left_out,
            *(c.name for c in self._registry),
            *(c.group or "" for c in self._registry),
        }
        names = set()
        for word in map(str.strip, ",".join(words).split(",") if words else ()):
            command = self._registry.find(word)
            if not word or (word not in known and command is None):
                if left_out and option.name == "allow":  # It may be a tool of such a server.
                    continue
                raise UsageError(
                    option,
                    f' takes an effect ({", ".join(Effect)}) or a command, not "{word}".'
                    + did_you_mean(word, known),
                )
            names.add(command.name if command and word not in known else word)
        return names

    def refusal(self, command: Command) -> Refusal | None:
        """Why the command may not run in this run, if so."""
        effects = () if command.essential else command.effects
        if self._deny & {command.name, command.group, *effects}:
            return Refusal("The user denied it.")
        if reason := self._registry.why_unavailable(command):
            return Refusal(reason)
        if not self._continuous:
            return None
        if self.warning(command):
            cure = Option("no_sandbox")
            return Refusal(f"It needs {cure} here. {self._unconfined()}", cure)
        if command.is_lasting and not self._allowed(command):
            cure = Option("allow", command.name)
            return Refusal(f"It needs {cure}.", cure)
        return None

    def needs_approval(self, command: Command, args: Mapping[str, Any] | None = None) -> bool:
        if command.is_question or self._continuous:
            return False
        if self.warning(command):
            return True
        if self._is_conversation and args and _only_looks_at_process(command, args):
            return False
        return not (self._allowed(command) or _kind(command.name, args or {}) in self._always)

    def may_try_reading(self, command: Command, args: Mapping[str, Any]) -> bool:
        """Whether the call would be asked about, and need not be if it turns out only to read."""
        is_shell = command.name == "execute_shell" and command.is_built_in
        return self._is_conversation and is_shell and self.needs_approval(command, args)

    def warning(self, command: Command) -> str | None:
        if command.confined and self._unconfined():
            return f"This runs with no sandbox. {self._unconfined()}"
        return None

    def lacks_domain(self, outbound: Outbound) -> Option | None:
        """The flag that would let the model send anything to that host, unless it was given."""
        from autoagent.web.fetch import parse_url

        url = parse_url(outbound.address)
        host, port = url.raw_host.decode(), url.port or (443 if url.scheme == "https" else 80)
        if any(domain.covers(host, port) for domain in self._domains):
            return None
        return cure_for(authority(host, port))

    def _allowed(self, command: Command) -> bool:
        effects = command.effects - ({Effect.READ} if self._is_conversation else set())
        by_effect = not command.needs_allow and effects <= self._allow
        return by_effect or bool(self._allow & {command.name, command.group})
