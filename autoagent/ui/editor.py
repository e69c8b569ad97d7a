"""The line editor, for every question at a terminal."""

import asyncio
import os
import select
import sys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TextIO

from prompt_toolkit import PromptSession
from prompt_toolkit.completion import Completer
from prompt_toolkit.formatted_text import FormattedText
from prompt_toolkit.history import History
from prompt_toolkit.input.typeahead import clear_typeahead
from prompt_toolkit.input.vt100 import Vt100Input
from prompt_toolkit.key_binding import KeyBindings, KeyPress
from prompt_toolkit.keys import Keys
from prompt_toolkit.output.vt100 import Vt100_Output

from autoagent.ui import keyboard

_PASTE_GAP_SECONDS = 0.05
_POLL_SECONDS = 0.2
_LINE_ENDS = (Keys.ControlM, Keys.ControlJ)


@dataclass(frozen=True)
class Aids:
    history: History | None = None
    completer: Completer | None = None
    draft: str = ""
    from_elsewhere: Callable[[], str | None] | None = None
    """Asked now and then. An answer that it gives stands for a typed one."""


class _Keyboard(Vt100Input):
    """Where a terminal does not mark a paste, text that comes all at once is taken for one."""

    def read_keys(self) -> list[KeyPress]:
        keys = super().read_keys()
        if len(keys) < 2 or not _is_text(keys):
            return keys
        while not self.closed and select.select([self], [], [], _PASTE_GAP_SECONDS)[0]:
            keys += (more := super().read_keys())
            if not _is_text(more):
                return keys
        text = "".join(key.data for key in keys).replace("\r\n", "\n").replace("\r", "\n")
        if "\n" not in text[:-1] and "\t" in text[-2:]:  # Quick typing, and then Tab.
            return keys
        paste = KeyPress(Keys.BracketedPaste, text.removesuffix("\n"))
        return [paste, KeyPress(Keys.ControlM)] if text.endswith("\n") else [paste]


def _is_text(keys: list[KeyPress]) -> bool:
    return all(
        not isinstance(each.key, Keys) or each.key in (*_LINE_ENDS, Keys.ControlI) for each in keys
    )


def edit(question: str, terminal: TextIO, aids: Aids, *, keeps_typed: bool) -> str | None:
    """`None` once input has ended. Ctrl-C raises `KeyboardInterrupt`."""
    source, keys = _Keyboard(sys.stdin), KeyBindings()
    if not keeps_typed:
        keyboard.discard_typed()
        clear_typeahead(source)
    keys.add("escape", "enter")(lambda event: event.current_buffer.insert_text("\n"))
    output = Vt100_Output.from_pty(terminal, os.environ.get("TERM"), enable_bell=False)
    # Not every terminal says where its cursor is, and a late answer would count as typed.
    output.enable_cpr = False
    session = PromptSession[str](
        history=aids.history,
        completer=aids.completer,
        complete_while_typing=False,
        reserve_space_for_menu=6,
        enable_suspend=True,
        key_bindings=keys,
        input=source,
        output=output,
    )

    async def listen(from_elsewhere: Callable[[], str | None]) -> None:
        while (answer := from_elsewhere()) is None:
            await asyncio.sleep(_POLL_SECONDS)
        if not session.app.is_done:
            session.default_buffer.text = answer
            session.app.exit(result=answer)

    def begin() -> None:
        if aids.from_elsewhere:
            session.app.create_background_task(listen(aids.from_elsewhere))

    try:
        # With no colour at all, the space at the question's end would not be written.
        shown = FormattedText([("fg:default", question)])
        return session.prompt(shown, default=aids.draft, pre_run=begin, set_exception_handler=False)
    except EOFError:
        return None
