"""Files and texts that come with a message."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from autoagent.core.commands import Image
from autoagent.core.decoding import decode
from autoagent.core.errors import UsageError
from autoagent.core.events import ROOT, CallFinished, Told
from autoagent.core.prompts import render
from autoagent.core.records import Version
from autoagent.core.settings import Option
from autoagent.engine import gate
from autoagent.engine.frame import Frame
from autoagent.engine.loop import work
from autoagent.engine.run import Run
from autoagent.workspace.secret_files import is_secret_name

MAX_ATTACHMENTS = 20
MAX_OUTSIDE_BYTES = 1_000_000
_WINDOW_SHARE = 0.3


@dataclass(frozen=True)
class Attachment:
    """A path, absolute or in the workspace. With `text`, any name, such as an editor's buffer."""

    name: str
    text: str | None = None
    picture: Image | None = None


def resolved(attachments: Sequence[Attachment], workspace: Path) -> list[Attachment]:
    """Each then has its text or a path in the workspace. Raises `UsageError` before any is sent."""
    if len(unique := dict.fromkeys(attachments)) > MAX_ATTACHMENTS:
        raise UsageError(f"A message takes at most {MAX_ATTACHMENTS} attachments. Name a folder.")
    return [each if each.text is not None else _located(each.name, workspace) for each in unique]


def _located(name: str, workspace: Path) -> Attachment:
    try:
        path = (workspace / Path(name).expanduser()).resolve(strict=True)
        if path.is_relative_to(workspace):
            return Attachment(str(path.relative_to(workspace)))
        if is_secret_name(path.name):
            problem = "it holds secrets"
        elif not path.is_file() or path.stat().st_size > MAX_OUTSIDE_BYTES:
            problem = f"from outside, only a file of up to {MAX_OUTSIDE_BYTES:,} bytes is read"
        elif (content := decode(path.read_bytes())).binary:
            problem = "it is not text, and lies outside the workspace. Copy it in"
        else:
            return Attachment(name, content.text)
    except (OSError, ValueError, RuntimeError) as error:
        problem = getattr(error, "strerror", None) or str(error)
    raise UsageError(f"Cannot attach {name}: {problem}. Nothing was sent.")


def attach(run: Run, attachments: Sequence[Attachment]) -> None:
    """A file of the workspace is read through the gate, as the model would read it."""
    listeners = [f.id for f in run.state.frames.values() if f.opened.kind in ("root", "member")]
    if not (attachments and listeners):
        return
    frame = Frame(run, ROOT if ROOT in listeners else listeners[0])
    room = int(frame.context_tokens * _WINDOW_SHARE) // len(attachments)
    for each in attachments:
        versions: dict[str, Version] = {}
        text, is_picture = each.text, False
        if text is None:
            is_folder = (run.workplace.workspace.root / each.name).is_dir()
            name, key = ("search_files", "directory") if is_folder else ("read_file", "file")
            _, output, _ = gate.dispatch_for_subtask(
                work, frame, run.state.steps, name, {key: each.name}
            )
            text, is_picture = output.text, output.image is not None
            if read := run.recorder.journal.last(CallFinished):
                versions = read.versions
        text = run.environment.redact(text)  # Before the cut, which could halve a secret.
        picture, key_of_picture = each.picture if frame.model.sees_images else None, None
        if picture:
            key_of_picture = (
                min([0, *(t.picture or 0 for t in run.recorder.journal.find(Told))]) - 1
            )
        elif each.picture:
            text += " You cannot see it."
            run.recorder.tell_user(
                f"{frame.model.name} cannot see pictures. If it can, give {Option('vision')}."
            )
        shown = text[: run.tokens.fitting(text, room)]
        said = render(
            "conversation.attached",
            name=each.name,
            text=shown,
            is_cut=len(shown) < len(text),
            is_picture=is_picture,
        )
        told = Told(kind="guidance", text=said, versions=versions, picture=key_of_picture)
        run.recorder.record(
            *(told.model_copy(update={"frame": one}) for one in listeners), image=picture
        )
