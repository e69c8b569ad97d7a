"""The rule on addresses: after private data, a run sends a site only what it was given."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from autoagent.core.address_keys import key_of, keys_of_page
from autoagent.core.commands import Command, Effect, Outbound, Output
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.secrets import in_texts
from autoagent.core.settings import Option
from autoagent.engine.calls import FrameCall
from autoagent.engine.run import Run

_ADDRESS = re.compile(r"https?://\S+", re.I)
_URL_ARGUMENT = re.compile(r"(?:^|_)(?:ur[li]|link|address|host|site|endpoint)s?$", re.I)


@dataclass(frozen=True)
class Objection:
    refusal: str
    """For the model, in an unattended run."""
    notice: str
    """For the user, in an unattended run."""
    warning: str
    """For whoever approves."""


def objection_to(
    call: FrameCall, command: Command, arguments: Mapping[str, Any]
) -> Objection | None:
    run = call.frame.run
    for outbound in _outbound(call, command, arguments) if run.privacy.seen else ():
        try:
            cure = run.policy.lacks_domain(outbound)
        except CommandError:
            continue  # It is no address, as the command will say.
        if cure and not _was_given(run, outbound):
            return _objection(run, outbound, cure)
    return None


def given_by(command: Command, args: Mapping[str, Any], output: Output) -> tuple[str, ...]:
    if _is_web_plugin(command):
        return keys_of_page(output.text, sent=_texts_in(args))
    return output.given


def _is_web_plugin(command: Command) -> bool:
    return command.effect is Effect.WEB and not command.is_built_in


def _texts_in(value: object) -> list[str]:
    texts: list[str] = []

    def keep(text: str) -> str:
        texts.append(text)
        return text

    in_texts(list(value.values()) if isinstance(value, Mapping) else value, keep)
    return texts


def _outbound(call: FrameCall, command: Command, arguments: Mapping[str, Any]) -> list[Outbound]:
    if command.sends:
        supplied = call.frame.workplace.services.arguments(command.sends, call)
        outbound = command.sends(**supplied, arguments=arguments)
        return [outbound] if outbound else []
    found: list[str] = []
    for name, value in arguments.items() if _is_web_plugin(command) else ():
        for text in _texts_in(json.loads(json.dumps(value, default=str))):
            is_whole = _URL_ARGUMENT.search(name) or _ADDRESS.match(text.strip())
            found += [text] if is_whole else _ADDRESS.findall(text)
    return [Outbound(address) for address in found]


def _was_given(run: Run, outbound: Outbound) -> bool:
    if outbound.typed is None:
        return run.privacy.was_given(outbound.address, run.checkpoint)
    whole = re.compile(rf"(?<!\w){re.escape(outbound.typed.strip() or outbound.typed)}(?!\w)")
    return any(map(whole.search, list(run.state.given.said)))


def _objection(run: Run, outbound: Outbound, cure: Option) -> Objection:
    why = f"The run has seen private data ({run.privacy.seen})"
    if outbound.typed is None:
        what = "an address that the model made up"
        bare = key_of(outbound.address.partition("#")[0]) in run.state.given.keys
        refusal = render("notices.made_up", cure=cure, bare=bare)
    else:
        what = "text that the model made up"
        refusal = render("notices.made_up_text", cure=cure)
    return Objection(
        refusal,
        notice=f"{why}, so {what} was not sent. If you trust that host, give {cure}.",
        warning=f"{why}, and this sends {what} to {cure.value}. Check that it holds none of it.",
    )
