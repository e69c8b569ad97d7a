"""A mode is a pure function from the board to the next speakers, or to the end."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autoagent.core.events import Posted
from autoagent.core.prompts import render
from autoagent.core.records import Outcome
from autoagent.core.text import count_of, one_line
from autoagent.engine.teams.board import Attempt
from autoagent.engine.teams.team import DONE, ROUTER, Member, Router, Team

ACCEPT, REJECT = "accept", "reject"
_FAILURES = ("stuck", "gave_up")


@dataclass(frozen=True)
class TeamTurn:
    """Who speaks next. Several speak at once, and the turn fails only if all of them do."""

    members: Sequence[Member]
    ask: str
    choices: Sequence[str] = ()
    """The answer must begin with one of these, which becomes the message's verdict."""
    may_fail: bool = False
    """A failure goes on the board, and does not end the run."""
    delivers: bool = False
    """The answer will be the team's."""
    advises: bool = False
    """The member comments on the work, and the goals are not its own to reach."""


Move = TeamTurn | Outcome


def pipeline(team: Team, attempt: Attempt) -> Move:
    done = len(attempt.posts)
    if done == len(team.members):
        return Outcome(status="completed", reason=attempt.posts[-1].text)
    member, later = team.members[done], team.names[done + 1 :]
    return TeamTurn(
        [member], render("teams.pipeline", role=member.role, later=later), delivers=not later
    )


def brainstorm(team: Team, attempt: Attempt) -> Move:
    *thinkers, merger = team.members
    posts = attempt.posts
    if posts and posts[-1].author == merger.name:
        return _completed(posts[-1].text, posts)
    # A failed check needs a mend, not more ideas.
    if attempt.is_mending or len(posts) >= len(thinkers) * attempt.rounds:
        return TeamTurn([merger], render("teams.merge"), delivers=True)
    return TeamTurn(thinkers, render("teams.brainstorm", again=bool(posts)), advises=True)


def debate(team: Team, attempt: Attempt) -> Move:
    posts, size = attempt.posts, len(team.members)
    if posts and posts[-1].verdict == ACCEPT:
        return Outcome(status="completed", reason=posts[-size].text)
    rounds, seat = divmod(len(posts), size)
    if rounds >= attempt.rounds:
        return _ran_out(rounds, f"{posts[-1].author} has accepted no proposal", posts[-1])
    speaker = [team.members[seat]]
    if seat == 0:
        return TeamTurn(speaker, render("teams.propose", again=bool(posts)))
    if seat < size - 1:
        return TeamTurn(speaker, render("teams.criticise", proposer=team.names[0]), advises=True)
    return TeamTurn(
        speaker, render("teams.judge", proposer=team.names[0]), (ACCEPT, REJECT), advises=True
    )


def flow(team: Team, attempt: Attempt) -> Move:
    name, state = next(iter(team.states.items()))
    visits: Counter[str] = Counter()
    for post in attempt.posts:
        visits[name] += 1
        name = state.next or state.outcomes[post.verdict or ""]
        state = team.states[name]
    if state.end:
        last = attempt.posts[-1]
        said = last.text or last.verdict or ""
        reason = said if state.end == "completed" else f'The flow ended in "{name}". {said}'
        return Outcome(status=state.end, reason=reason)
    if visits[name] >= attempt.rounds:
        return _ran_out(visits[name], f'the flow is back in "{name}"', attempt.posts[-1])
    member = team.member(state.member)
    return TeamTurn(
        [member], render("teams.part", part=state.task or member.role), [*state.outcomes]
    )


def router(team: Team, attempt: Attempt) -> Move:
    posts = attempt.posts
    if not posts or posts[-1].author != ROUTER:
        # The work cannot be done before anyone has worked, or on the strength of a failure.
        may_end = bool(posts) and posts[-1].verdict not in _FAILURES
        ask = render("teams.route", members=team.members, may_end=may_end)
        choices = [*team.names, DONE] if may_end else team.names
        return TeamTurn([_router_of(team)], ask, choices, delivers=may_end, advises=True)
    pick, work = posts[-1], posts[1::2]
    if pick.verdict == DONE:
        return _completed(pick.text or work[-1].text, work)
    if len(work) >= attempt.rounds:
        return _ran_out(len(work), f"the router still has work for {pick.verdict}", pick)
    return TeamTurn([team.member(pick.verdict)], render("teams.routed"), may_fail=True)


def _router_of(team: Team) -> Member:
    given = team.router or Router()
    role = given.role or render("teams.router_role")
    return Member(name=ROUTER, role=role, commands=(), model=given.model)


def _completed(answer: str, posts: Sequence[Posted]) -> Outcome:
    """The team got there, but the result does not hide who fell out on the way."""
    failed = {p.author: p.verdict for p in posts if p.verdict in _FAILURES}
    notes = [f"({name} did not finish a turn: {status}.)" for name, status in failed.items()]
    return Outcome(status="completed", reason="\n".join([answer, *notes]))


def _ran_out(rounds: int, standing: str, last: Posted) -> Outcome:
    said = f" {last.author} last said: {one_line(last.text, 300)}" if last.text else ""
    reason = f"The rounds ran out: after {count_of(rounds, 'round')}, {standing}.{said}"
    return Outcome(status="capped", reason=reason)


@dataclass(frozen=True)
class Mode:
    move: Callable[[Team, Attempt], Move]
    rounds: int = 1
    """Unless the file says otherwise."""
    keys: Sequence[str] = ("rounds",)
    """What the file may hold besides the members."""
    parts: Sequence[str] = ("one who works",)
    """The members that it cannot do without."""


MODES = {
    "pipeline": Mode(pipeline, keys=()),
    "brainstorm": Mode(brainstorm, 2, parts=("one with ideas", "and last the one who merges")),
    "debate": Mode(debate, 3, parts=("first the proposer", "a critic", "and last the judge")),
    "flow": Mode(flow, 5, keys=("rounds", "states")),
    "router": Mode(router, 10, keys=("rounds", "router")),
}
