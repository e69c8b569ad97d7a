"""What a search service answers: hits, or a refusal."""

from typing import NotRequired, TypedDict


class Hit(TypedDict):
    title: str
    url: str
    snippet: str
    date: NotRequired[str]
    """As YYYY-MM-DD, if the service gives one."""


class BlockedError(Exception):
    """The service is refusing or failing for now, which is not the same as finding nothing."""

    def __init__(self, reason: str, retry_after: float = 0) -> None:
        super().__init__(reason)
        self.retry_after = retry_after
