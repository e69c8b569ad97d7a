"""What a team file says. A run stores it, so that a resume does not depend on the file."""

from typing import Annotated, Literal

from pydantic import ConfigDict, Field

from autoagent.core.records import Record

MAX_MEMBERS = 20
MAX_ROUNDS = 100
MAX_NAME_CHARACTERS = 40

USER, CHECK, ROUTER, DONE = "user", "check", "router", "done"

Text = Annotated[str, Field(min_length=1)]
Name = Annotated[str, Field(max_length=MAX_NAME_CHARACTERS, pattern=r"^\w([\w .'-]*\w)?$")]


class _Section(Record):
    model_config = ConfigDict(extra="forbid")


class Member(_Section):
    name: Name
    role: Text
    commands: tuple[Text, ...] | None = None
    """`None` is all that the run offers."""
    model: Text | None = None
    subscribe: tuple[Text, ...] | None = None
    """Whose messages it reads; `None` is everyone's."""


class Router(_Section):
    role: Text | None = None
    model: Text | None = None


class State(_Section):
    """A flow's state. It has an `end`, or a member and one of `next` and `outcomes`."""

    member: Text | None = None
    task: Text | None = None
    next: Text | None = None
    outcomes: dict[Name, Text] = Field(default_factory=dict)
    end: Literal["completed", "gave_up"] | None = None

    @property
    def targets(self) -> list[str]:
        return [self.next] if self.next else list(self.outcomes.values())


class Team(_Section):
    version: Annotated[int, Field(ge=1, le=1)] = 1
    mode: Text
    members: Annotated[tuple[Member, ...], Field(max_length=MAX_MEMBERS)]
    rounds: Annotated[int, Field(ge=1, le=MAX_ROUNDS)] | None = None
    router: Router | None = None
    states: dict[Name, State] = Field(default_factory=dict)
    """A flow starts in the first."""

    @property
    def names(self) -> list[str]:
        return [member.name for member in self.members]

    def member(self, name: str | None) -> Member:
        return next(member for member in self.members if member.name == name)


class TeamFile(Record):
    """What `Settings.team` holds."""

    team: Team
    command_places: dict[str, str]
    """Where the file names each command: only a run knows which commands there are."""
