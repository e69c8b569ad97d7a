"""Giving a frame the instructions that it has come to need: a subfolder's, or a skill's."""

import re
from collections.abc import Collection, Iterator, Sequence

from autoagent.core.events import CallFinished, Told
from autoagent.core.prompts import render
from autoagent.engine.frame import Frame
from autoagent.workspace.instructions import Guide, Instructions, Skill

_START_CHARACTERS = 200
_WORD = re.compile(r"(?:[\w./@+-]|\\\W)+")
_QUOTED = re.compile(r"""(?=(["'])(.+?)\1)""")


def paths_in(code: str) -> list[str]:
    """Whatever may be a path, in a command line or a program."""
    words = [word.replace("\\", "") for word in _WORD.findall(code)]
    return [*words, *(text for _, text in _QUOTED.findall(code))]


def give_for_paths(frame: Frame, paths: Sequence[str], written: Collection[str]) -> None:
    """After a call that named these paths. A file that it wrote holds the agent's own words."""
    found, given = frame.workplace.services.get(Instructions), frame.state.window.instructions
    for folder, (guides, skills) in found.on_the_way_to(paths).items():
        new = [each for each in guides if _key(each) not in given and each.name not in written]
        for guide in found.fitting(new, frame.context_tokens):
            _give(frame, _key(guide), render("instructions.guides", guides=[guide]))
        if skills and (place := f"the skills of {folder}/") not in given:
            _give(frame, place, render("instructions.skills", skills=skills))
    for result in frame.state.answered[-1:]:
        if result.status == "ok" and not result.changes:
            for skill in found.opened(paths):
                _keep_opened(frame, skill, result)


def _key(guide: Guide) -> str:
    """Several folders may import one file, and it holds in each."""
    return f"{guide.name} (for {guide.folder}/)" if guide.is_import else guide.name


def _keep_opened(frame: Frame, skill: Skill, result: CallFinished) -> None:
    text = render("instructions.skill", skill=skill, text=skill.body, how="opened")
    if result.text.strip() == skill.source:
        _give(frame, skill.file, render("instructions.opened", skill=skill), later=text)
        return
    # The result is only a part, or the file has changed. `ls` or `git log` shows none of it.
    was_read = result.seen or skill.source[:_START_CHARACTERS] in result.text
    if was_read and skill.file not in frame.state.window.instructions:
        _give(frame, skill.file, text)


def give_started_skills(frame: Frame) -> None:
    """Those that the user called for at the start of a goal or a message."""
    found = frame.workplace.services.get(Instructions)
    if not found.skills or frame.opened.kind not in ("root", "member", "review"):
        return
    window = frame.state.window
    for message, is_new in _users_words(frame):
        if not (called := found.called_by(message)):
            continue
        skill, arguments = called
        given = [note.file for note in window.newest_notes] if is_new else window.instructions
        if not skill.for_user:
            why = "its front matter says user-invocable: false"
            frame.run.recorder.tell_user(f"The skill {skill.name} was not started: {why}.")
        elif skill.file not in given:
            how = "reviewed" if frame.opened.kind == "review" else "started"
            text = render("instructions.skill", skill=skill, text=skill.text(arguments), how=how)
            _give(frame, skill.file, text)


def _users_words(frame: Frame) -> Iterator[tuple[str, bool]]:
    """Each goal and message, and whether it has come since the model's last reply."""
    run, hint = frame.run, render("notices.hint", text="")
    for note in frame.state.window.newest_notes:
        is_follow_up = note.kind == "task" and frame.opened.kind == "root"
        if (note.message or is_follow_up) and note.text.startswith(hint):
            yield note.text.removeprefix(hint), True
        elif is_follow_up and note.task:
            yield note.task, True
    posts = [post.text for post in run.state.board if post.author == "user"]
    yield from ((text, False) for text in (*posts[::-1], *run.settings.goals))


def _give(frame: Frame, file: str, text: str, later: str = "") -> None:
    told = Told(frame=frame.id, kind="instructions", text=text, file=file, later=later)
    frame.run.recorder.record(told)
