"""One member's turn: waking its frame with the news that it has not read."""

from autoagent.core.events import FrameOpened, Told
from autoagent.core.profile import Persona
from autoagent.core.prompts import render
from autoagent.engine.frame import open_frame
from autoagent.engine.run import Run
from autoagent.engine.state import FrameState
from autoagent.engine.teams.board import news, requests
from autoagent.engine.teams.modes import TeamTurn
from autoagent.engine.teams.team import Member
from autoagent.window.messages import BOARD_SHARE, fit_messages

_REQUESTS_SHARE = 0.1


def member_frames(run: Run) -> dict[str, FrameState]:
    """Of the members that have had a turn, by name."""
    return {f.opened.name: f for f in run.state.frames.values() if f.opened.kind == "member"}


def give_turn(run: Run, member: Member, turn: TeamTurn) -> int:
    """Wake the member's frame, unless it is already at this turn. Returns the frame's number."""
    frame = member_frames(run).get(member.name)
    if frame is None:
        commands = member.commands and tuple(
            command.name for name in member.commands if (command := run.registry.find(name))
        )
        opened = FrameOpened(
            kind="member", name=member.name, role=member.role, model=member.model, commands=commands
        )
        told = _told(run, member, turn, None)
        return open_frame(run, opened, told, Persona(member.name, member.role))
    if not frame.has_turn:
        run.recorder.record(_told(run, member, turn, frame))
    return frame.id


def _told(run: Run, member: Member, turn: TeamTurn, frame: FrameState | None) -> Told:
    settings, board, read = run.settings, run.state.board, frame.board_read if frame else 0
    model = run.model(run.serving(member.model))
    window = min(model.context_tokens, run.state.window_limits.get(model.name, 2**31))
    added = fit_messages(requests(board, read), int(window * _REQUESTS_SHARE), run.tokens)
    unread = news(board, read, member)
    texts = fit_messages([post.text for post in unread], int(window * BOARD_SHARE), run.tokens)
    left_out = len(unread) - len(texts)
    text = render(
        "teams.turn",
        # No compaction touches a frame's first turn, so the goals are said once.
        goals=() if frame else settings.goals,
        check=None if frame else settings.check,
        foreign=not "".join(settings.goals).isascii(),
        requests=added,
        left_out=left_out,
        news=list(zip(unread[left_out:], texts, strict=True)),
        ask=turn.ask,
        choices=turn.choices,
    )
    task = turn.ask if turn.advises else "\n".join([turn.ask, *settings.goals, *added])
    return Told(frame=frame.id if frame else 0, kind="task", text=text, task=task)
