"""A browser that lasts between steps."""

import os
import re
import shutil
from collections.abc import Mapping
from itertools import count
from pathlib import Path, PurePath
from typing import Any, Literal

from autoagent.commands.web import digests_of, head_of, nested_in, sources_of
from autoagent.core.address_keys import keys_of_page
from autoagent.core.call import Call
from autoagent.core.commands import Effect, Outbound, Output, command
from autoagent.core.text import one_line, size_text
from autoagent.documents.pictures import picture_output
from autoagent.web.browser import UNSANDBOXED, browser_problem
from autoagent.web.deadline import Deadline
from autoagent.web.session import BrowserSession
from autoagent.window.tokens import estimate
from autoagent.workspace.paths import Workspace

STEP_SECONDS = 90
OUTLINE_TOKENS = 2_000
DOWNLOADS = "downloads"
_TARGET = re.compile(r"\[\d+ [\w-]+(?::[^\]\n]*)?\]")
_WEB = ("http://", "https://")
# Keys that spell nothing.
_CONTROL_KEY = re.compile(
    r"(Shift\+)?(Enter|Tab|Escape|Space|Backspace|Delete|Home|End|Page(Up|Down)"
    r"|Arrow(Up|Down|Left|Right))|(Control|Meta|ControlOrMeta)\+[aA]"
)


def _sends(session: BrowserSession, arguments: Mapping[str, Any]) -> Outbound | None:
    action, target, text = arguments["action"], arguments["target"], arguments["text"]
    if action == "open":
        return Outbound(target or text)
    if action == "press":
        target, text = target if text else "", text or target
    spells = action in ("type", "accept") or (
        action == "press" and not _CONTROL_KEY.fullmatch(text)
    )
    if spells and text.removesuffix("\n") and (address := session.receiver(action, target)):
        return Outbound(address, typed=text)
    return None


@command(
    effect=Effect.WEB, writes=True, needs_allow=True, unavailable=browser_problem, sends=_sends
)
def use_browser(
    call: Call,
    session: BrowserSession,
    workspace: Workspace,
    action: Literal["open", "click", "type", "choose", "press", "back", "look", "accept"],
    target: str = "",
    text: str = "",
) -> Output:
    """Work a page in a lasting browser. target is a URL to open, or a number from the outline.

    `text` is what to type (a final line break submits), the option to choose, or the key to press.
    "look" adds a screenshot; with `text`, it gives the parts of a long page that match it.
    A page's question is dismissed and shown; "accept" then repeats that step, and answers OK.
    Downloads are saved in the workspace. In code, it returns the whole outline.
    """
    from autoagent.documents.html import html_text
    from autoagent.web.metadata import metadata_of

    deadline = Deadline("The browser's step", STEP_SECONDS, call.checkpoint)
    see = action == "look" and call.sees_images and not call.from_code
    reader = None if call.from_code else (call.frame_id, call.step)
    view = session.act(action, target, text, deadline, see=see, reader=reader)
    if action in ("open", "type", "accept"):
        session.sent.append(nested_in(target or text) if action == "open" else text)
    fetched = digests_of(*(path for _, _, path in view.downloads))
    if not session.is_sandboxed:
        call.tell_user(UNSANDBOXED)
    notes = [*view.notes, *(_save(workspace, name, path) for _, name, path in view.downloads)]
    read = [url for url, _, _ in view.downloads if url.startswith(_WEB)]
    outline = title = date = ""
    if view.url.startswith("chrome-error:"):
        notes.insert(0, 'The page could not be loaded; "back" returns.')
    else:
        outline = deadline.wait_for(lambda: html_text(view.html))
        outline = re.sub(r"(?<=\]) +(?=\[\d)|(?<=\S) +(?= \[\d)", " ", outline)
    if view.status >= 400:
        notes.insert(0, f"The server answered {view.status}.")
    elif view.url.startswith(_WEB):
        read += [target or text] * (action == "open") + [view.url]
        title, date = deadline.wait_for(lambda: metadata_of(view.source, view.url))

    head = head_of(title or view.title, one_line(view.url, 500), date)
    head += "".join(f"[{note}]\n" for note in notes)
    room = max(min(call.result_tokens - estimate(head) - 100, OUTLINE_TOKENS), 100)
    shown = deadline.wait_for(lambda: _fitted(outline, text * (action == "look"), room))
    picture = view.screenshot and picture_output(view.screenshot, "page", show=True).image
    return Output(
        f"{head}\n{shown or '[The page has no text.]'}",
        whole=f"{head}\n{outline}" if shown != outline else None,
        image=picture or None,
        sources=sources_of(*read),
        title=title,
        date=date,
        given=keys_of_page("\n".join([*view.links, outline]), view.url, session.sent),
        fetched=fetched,
    )


def _fitted(outline: str, question: str, room: int) -> str:
    from autoagent.web.passages import select

    if len(outline) <= room * 8 and estimate(outline) <= room:
        return outline
    shown, _ = select(outline, question, room * 3 // 4, estimate)
    # A long list's controls, such as "Next", are at its end.
    later: list[str] = []
    for target in reversed(_TARGET.findall(outline)):
        if target not in shown:
            if estimate(" ".join([target, *later])) > room // 4:
                break
            later.insert(0, target)
    rest = f"\n\nIts last targets: {' '.join(later)}" if later else ""
    return f'[The page is long; "look" with words as text finds other parts.]\n{shown}{rest}'


def _save(workspace: Workspace, suggested: str, source: Path) -> str:
    """A site chooses the name, so the file goes in a folder of its own, and replaces nothing."""
    name = PurePath(re.sub(r"[\x00-\x1f/\\]", "_", suggested).lstrip(". ")[-80:] or "download")
    names = (f"{DOWNLOADS}/{name.stem}{f'-{n}' * (n > 1)}{name.suffix}" for n in count(1))
    file = next(file for file in names if not os.path.lexists(workspace.resolve(file)))
    with source.open("rb") as content, workspace.writing(file) as saved:
        shutil.copyfileobj(content, saved)
        size = saved.tell()
    source.unlink()
    return f"Downloaded {file} ({size_text(size)})."
