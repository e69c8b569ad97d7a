"""Read a model's reply: repair what has one clear reading, and refuse the rest."""

from autoagent.core.errors import UnusableReplyError
from autoagent.core.records import Decision
from autoagent.models.replies.refusals import MAX_CHARACTERS, refusal

__all__ = ["parse_reply"]

# None is here because some servers never give a reason.
_NATURAL_ENDS = {None, "stop", "stop_sequence", "end_turn", "eos", "eos_token", "tool_calls"}


def parse_reply(text: str, finish_reason: str | None) -> Decision:
    """The one command in a reply, be it JSON, ReAct or tool-call tags.

    Names are returned as written. An input that is plain text comes as `args={"": text}`.
    Raises `UnusableReplyError` with a reason for the model.
    """
    # Late, as compiling its patterns would delay the first request.
    from autoagent.models.replies.scan import find_decision

    if len(text) > MAX_CHARACTERS:
        raise refusal("too_long", limit=f"{MAX_CHARACTERS:,}")
    finished = finish_reason in _NATURAL_ENDS
    try:
        return find_decision(text, finished)
    except UnusableReplyError as error:
        if finished:
            raise
        # Whatever else looks wrong, the cut is what the model must hear about.
        raise refusal("cut_off") from error
