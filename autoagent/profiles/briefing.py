"""What every profile may tell a model about its run."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from autoagent.core.commands import Command, Effect
from autoagent.core.prompts import render
from autoagent.core.relocation import mention_of
from autoagent.core.services import Services
from autoagent.core.settings import Settings
from autoagent.core.text import listed, one_line
from autoagent.workspace.checkout import branch_of, uncommitted
from autoagent.workspace.file_kinds import suffixes_in
from autoagent.workspace.instructions import Instructions
from autoagent.workspace.outline import outline
from autoagent.workspace.paths import Workspace

_FILES_NAMED = 25
_DRAFTS_NAMED = 10
_NAME_CHARACTERS = 80
_LINE_CHARACTERS = 300


def advertised(command: Command) -> list[str]:
    """The arguments that the prompt names. A write's rare ones are left to its results."""
    is_write = command.is_built_in and command.effect is Effect.WRITE
    left_out = ("encoding", "whole_words") if is_write else ()
    return [name for name in command.argument_names if name not in left_out]


@dataclass(frozen=True)
class Briefing:
    settings: Settings
    services: Services
    date: str
    given: Sequence[str]
    """What `-f` copied in."""

    @property
    def workspace(self) -> Workspace:
        return self.services.get(Workspace)

    @property
    def check(self) -> str | None:
        """A model runs it as it is shown, and in a copy the user's own path may be closed."""
        settings = self.settings
        if settings.check and (settings.wants_copy or settings.wants_attempts):
            return re.sub(mention_of(settings.workspace), ".", settings.check)
        return settings.check

    def files(self, context_tokens: int) -> dict[str, object]:
        """Template values that list the workspace."""
        files = self.workspace.listing(_FILES_NAMED + 1)
        names = [one_line(name, _NAME_CHARACTERS) for name in files[:_FILES_NAMED]]
        lines = outline(self.workspace, context_tokens) if len(files) > _FILES_NAMED else []
        return {"files": names, "outline": lines, "given": self.given}

    def for_present_files(self, commands: Sequence[Command]) -> dict[str, object]:
        """Template values on the commands for the kinds of file that the workspace holds now."""
        held = suffixes_in(self.workspace.root)
        edits = any(c.name == "edit_file" and c.is_built_in for c in commands)
        return {
            "further": [self.line(c) for c in commands if not held.isdisjoint(c.for_files)],
            "edits_documents": edits and not held.isdisjoint((".docx", ".pptx", ".docm", ".pptm")),
        }

    def checkout(self, *, is_first: bool = False) -> str:
        """The branch and the uncommitted files. They change, so they belong in no preamble.

        Only the run's first agent can be sure that the uncommitted work is the user's.
        """
        if not (repository := self.workspace.repository):
            return ""
        names = [one_line(p, _NAME_CHARACTERS) for p in uncommitted(repository, whole_folders=True)]
        return render(
            "standard.checkout",
            branch=one_line(branch_of(repository), _NAME_CHARACTERS),
            files=listed(names, _DRAFTS_NAMED),
            is_users=is_first,
        ).strip()

    def repository(self, context_tokens: int) -> str:
        """All that an opening turn says of the repository."""
        return "\n\n".join(filter(None, [self.instructions(context_tokens), self.checkout()]))

    def instructions(self, context_tokens: int) -> str:
        """The sections on the repository's instructions and the skills; empty without any."""
        found = self.services.get(Instructions)
        guides = found.fitting(found.guides, context_tokens)
        sections = [render("instructions.guides", guides=guides)] if guides else []
        sections += [render("instructions.skills", skills=found.offered)] if found.offered else []
        return "\n\n".join(sections)

    def line(self, command: Command) -> str:
        hint = command.hint(**self.services.arguments(command.hint)) if command.hint else ""
        summary = one_line(command.summary, _LINE_CHARACTERS)
        if command.is_built_in:  # The names say enough, and a number in quotes is taken too.
            # The objection that `meant` answers names it. Only a native tool must declare it.
            shown = (name for name in advertised(command) if name != "meant")
            names = (name + "?" * (name not in command.required) for name in shown)
            signature = f"{command.name}({', '.join(names)})"
        else:
            signature = command.signature
        return f"{one_line(signature, _LINE_CHARACTERS)}: {summary} {hint}".strip()
