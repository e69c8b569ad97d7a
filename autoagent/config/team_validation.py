"""What can be wrong with a team whose keys and values all have the right form."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import NamedTuple

from autoagent.core.errors import did_you_mean
from autoagent.core.text import count_of, one_line
from autoagent.engine.teams.modes import MODES
from autoagent.engine.teams.team import CHECK, DONE, ROUTER, USER, State, Team

Place = tuple[str | int, ...]
"""The keys and list positions that lead to a value."""


class Problem(NamedTuple):
    place: Place
    text: str


def unknown(what: str, word: str, choices: Collection[str]) -> str:
    nearest = did_you_mean(word.lower(), choices) or did_you_mean(word, choices)
    listed = f" Use one of: {one_line(', '.join(choices), 300)}."
    return f'There is no {what} "{one_line(word, 60)}".{nearest or listed}'


def first_problem(team: Team) -> Problem | None:
    return next(_problems(team), None)


def _problems(team: Team) -> Iterator[Problem]:
    """Each check counts on those before it having passed."""
    if team.mode not in MODES:
        yield Problem(("mode",), unknown("mode", team.mode, MODES))
    mode = MODES[team.mode]
    for key in sorted(team.model_fields_set - {"version", "mode", "members", *mode.keys}):
        yield Problem((key,), f'The mode {team.mode} has no use for "{key}". Remove it.')
    if len(team.members) < len(mode.parts):
        least = count_of(len(mode.parts), "member")
        yield Problem(
            ("members",), f"The mode {team.mode} needs at least {least}: {', '.join(mode.parts)}."
        )
    yield from _in_members(team)
    if "states" in mode.keys:
        if not team.states:
            yield Problem(("mode",), 'A flow needs "states".')
        for name, state in team.states.items():
            yield from _in_state(team, name, state)
        yield from _in_paths(team.states)


def _in_members(team: Team) -> Iterator[Problem]:
    reserved = {USER, CHECK, *((ROUTER, DONE) if team.mode == "router" else ())}
    taken = set()
    for index, member in enumerate(team.members):
        place, name = ("members", index), member.name.casefold()
        if name in reserved:
            yield Problem((*place, "name"), f'The name "{member.name}" is reserved. Use another.')
        if name in taken:
            yield Problem((*place, "name"), f'Two members are named "{member.name}". Rename one.')
        taken.add(name)
        for position, author in enumerate(member.subscribe or ()):
            if author not in team.names:
                yield Problem(
                    (*place, "subscribe", position), unknown("member", author, team.names)
                )


def _in_state(team: Team, name: str, state: State) -> Iterator[Problem]:
    place = ("states", name)
    if state.end:
        for key in sorted(state.model_fields_set - {"end"}):
            yield Problem((*place, key), f'An end state has no use for "{key}". Remove it.')
        return
    if state.member is None:
        yield Problem(place, f'The state "{name}" needs a "member", or "end: completed".')
    elif state.member not in team.names:
        yield Problem((*place, "member"), unknown("member", state.member, team.names))
    if bool(state.next) == bool(state.outcomes):
        yield Problem(place, f'The state "{name}" needs exactly one of "next" and "outcomes".')
    if state.next and state.next not in team.states:
        yield Problem((*place, "next"), unknown("state", state.next, team.states))
    taken = set()
    for outcome, target in state.outcomes.items():
        if outcome.casefold() in taken:
            yield Problem((*place, "outcomes", outcome), f'The outcome "{outcome}" is given twice.')
        taken.add(outcome.casefold())
        if target not in team.states:
            yield Problem((*place, "outcomes", outcome), unknown("state", target, team.states))


def _in_paths(states: Mapping[str, State]) -> Iterator[Problem]:
    start = next(iter(states))
    if states[start].end:
        yield Problem(("states", start), "A flow starts in its first state, so that cannot end it.")
    onward = {name: state.targets for name, state in states.items()}
    back: dict[str, list[str]] = {name: [] for name in states}
    for name, targets in onward.items():
        for target in targets:
            back[target].append(name)
    reached = _reach([start], onward)
    ending = _reach((name for name, state in states.items() if state.end), back)
    for name in states:
        if name not in reached:
            text = f'The state "{name}" cannot be reached from the first state, "{start}".'
            yield Problem(("states", name), text)
    for name in states:
        if name not in ending:
            text = f'The state "{name}" never ends: it leads to no state with "end: completed".'
            yield Problem(("states", name), text)


def _reach(starts: Iterable[str], links: Mapping[str, list[str]]) -> set[str]:
    reached, waiting = set(), list(starts)
    while waiting:
        if (name := waiting.pop()) not in reached:
            reached.add(name)
            waiting += links[name]
    return reached
