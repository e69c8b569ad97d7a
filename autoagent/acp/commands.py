"""What the user can type after a slash: our own commands, and the skills."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from acp import schema

from autoagent.acp.folder import CURRENT_FOLDER, Folder
from autoagent.app.assembly import user_skills
from autoagent.config.options import read_options, settings_for_start
from autoagent.core.errors import AutoagentError, UsageError
from autoagent.ui.plain import printable

_OWN = {
    "undo": "Take back the last turn, with its files.",
    "apply": "Merge in the work that waits in a copy.",
}
_FORMS = ("/undo", "/undo --force", "/apply")


def available_commands(workspace: Path, flags: Mapping[str, Any]) -> list[schema.AvailableCommand]:
    commands = [schema.AvailableCommand(name=name, description=text) for name, text in _OWN.items()]
    words = schema.AvailableCommandInput(schema.UnstructuredCommandInput(hint="Any details"))
    with suppress(AutoagentError):  # The first turn says what is wrong with the settings.
        folder = Folder(workspace, flags)
        with CURRENT_FOLDER:
            settings = settings_for_start(read_options(folder.options), folder.environment)
        commands += [
            schema.AvailableCommand(
                name=printable(skill.command), description=printable(skill.description), input=words
            )
            for skill in user_skills(settings, folder.environment, folder.home)
            if skill.command not in _OWN
        ]
    return commands


def own_command(message: str) -> str | None:
    """With stray words it is refused: the model would try to do by hand what it names."""
    words = message.split()
    if not words or words[0] not in _FORMS:
        return None
    if (command := " ".join(words)) not in _FORMS:
        raise UsageError(f"Nothing was done. Send one of these by itself: {', '.join(_FORMS)}")
    return command
