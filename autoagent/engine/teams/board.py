"""Reading the board. Besides the members, the user and the check post on it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from autoagent.core.events import Posted
from autoagent.engine.teams.team import CHECK, ROUTER, USER, Member

# The verdicts of the user's messages.
FOLLOW_UP, HINT, MORE_ROUNDS = "follow-up", "hint", "more rounds"


@dataclass(frozen=True)
class Attempt:
    """One go at the goals. A follow-up or a failed check starts another."""

    posts: Sequence[Posted]
    """The members' messages, oldest first."""
    rounds: int
    """How many it may take."""
    is_mending: bool
    """A failed check started it."""


def current_attempt(board: Sequence[Posted], rounds: int) -> Attempt:
    start = _after_last(board, lambda post: post.author == CHECK or _is(post, FOLLOW_UP))
    posts: list[Posted] = []
    allowed = rounds
    for post in board[start:]:
        if post.author != USER:
            posts.append(post)
        elif post.verdict == MORE_ROUNDS and posts:  # Before any, it was for the check's tries.
            allowed += rounds
    return Attempt(posts, allowed, is_mending=start > 0 and board[start - 1].author == CHECK)


def failed_checks(board: Sequence[Posted]) -> int:
    """How often the check has failed since the user last asked for more."""
    start = _after_last(board, lambda post: _is(post, FOLLOW_UP, MORE_ROUNDS))
    return sum(post.author == CHECK for post in board[start:])


def requests(board: Sequence[Posted], read: int) -> list[str]:
    """What the user has added: all that is unread, and all from the latest follow-up on."""
    start = min(read, max(_after_last(board, lambda post: _is(post, FOLLOW_UP)) - 1, 0))
    return [post.text for post in board[start:] if _is(post, FOLLOW_UP, HINT)]


def news(board: Sequence[Posted], read: int, member: Member) -> list[Posted]:
    """The messages for a member, past the first `read` of the board."""

    def is_for_member(post: Posted) -> bool:
        if post.author in (USER, member.name):
            return False
        if post.author == CHECK or (post.author, post.verdict) == (ROUTER, member.name):
            return True
        return member.subscribe is None or post.author in member.subscribe

    return list(filter(is_for_member, board[read:]))


def _is(post: Posted, *verdicts: str) -> bool:
    return post.author == USER and post.verdict in verdicts


def _after_last(board: Sequence[Posted], matches: Callable[[Posted], bool]) -> int:
    return next((end for end in range(len(board), 0, -1) if matches(board[end - 1])), 0)
