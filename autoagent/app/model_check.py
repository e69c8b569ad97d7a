"""Trying the model that a run would use, with one short request and no download."""

from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from autoagent.commands.control import do_nothing
from autoagent.config.options import read_options
from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.model import (
    DeclinedError,
    Meter,
    Model,
    RefusedFeatureError,
    Reply,
    Request,
    Tool,
    TransientError,
    UserTurn,
    WindowOverflowError,
)
from autoagent.core.prompts import render
from autoagent.core.settings import Option, Settings
from autoagent.engine.parse_reply import read_reply
from autoagent.models.endpoint import EMBEDDED, unused_keys
from autoagent.models.fallbacks import refusal
from autoagent.models.local.cache import FALLBACK, PREFERRED, SMALLEST, cached_model
from autoagent.models.local.header import read_header
from autoagent.models.pool import Models
from autoagent.models.schema import open_schema

TRIAL_SECONDS = 60
TRIAL_TOKENS = 500
_LIMITS = {"max_tokens", "max_completion_tokens"}
_BETTER = "For a stronger model, set OPENAI_API_KEY or OPENAI_BASE_URL."
_PROTOCOLS = {"chat": "Chat Completions", "responses": "Responses", "messages": "Messages"}


def try_model(
    settings: Settings, environment: Environment, home: Home
) -> tuple[Literal["ok", "note"], str]:
    """Raises `AutoagentError`, with the cure, if a run could not use it."""
    chosen = read_options({"format": environment.setting(settings, "format")})
    with closing(Models(replace(settings, **chosen), environment, home, lambda _: None)) as models:
        if models.is_embedded():
            name = environment.setting(settings, "model")
            status, found = _embedded(name or EMBEDDED, home)
            unused = "" if name else unused_keys(environment)
            return "note" if unused else status, f"{found} {unused}".strip()
        model = models.get()
        reply, refused = _ask_for_a_command(model)
    endpoint = models.endpoint
    assert endpoint
    key = f"the key in {endpoint.key_source}" if endpoint.api_key else "no key"
    found = (
        f"{model.name} answers at {model.server}, with {key}, over the {_PROTOCOLS[model.api]} "
        f"protocol (--api {model.api}). A run will use a window of {model.context_tokens:,} tokens."
    )
    if endpoint.kept_back:
        found += f" {endpoint.kept_back}"
    if refused:
        found += f" The server refuses {', '.join(sorted(refused))}, which a run will leave out."
    if "decision" in read_reply(reply, model.format, 1):
        return "ok", f"{found} It gave a command in the {model.format} format."
    if reply.stop == "length":
        return "note", f"{found} Its reply was cut off, so the {model.format} format is unproven."
    other = Option("format", "react" if model.format == "json" else "json")
    return "note", f"{found} It gave no command in the {model.format} format. Try {other}."


def try_fallbacks(
    settings: Settings, environment: Environment, home: Home
) -> tuple[Literal["ok", "note"], str]:
    """One short request to each, which also shows an account that has no credit."""
    found, statuses = [], []
    with closing(Models(settings, environment, home, lambda _: None)) as models:
        for fallback in models.fallbacks():
            if fallback.endpoint is None:
                status, text = _embedded(fallback.name, home)
            else:
                model = models.get(models.add(fallback, fallback.name).key)
                try:
                    reply = _ask_for_a_command(model)[0]
                except AutoagentError as error:
                    raise refusal(fallback.name, str(error)) from error
                status = "ok" if "decision" in read_reply(reply, model.format, 1) else "note"
                gave = f"{'a' if status == 'ok' else 'no'} command in the {model.format} format"
                text = f"{model.name} answers at {model.server}. It gave {gave}."
            found.append(text)
            statuses.append(status)
    return "note" if "note" in statuses else "ok", "\n".join(found)


def _embedded(name: str, home: Home) -> tuple[Literal["ok", "note"], str]:
    if find_spec("xllamacpp") is None:
        raise AutoagentError(f"The embedded model needs xllamacpp: install it. {_BETTER}")
    path = cached_model(home) if name == EMBEDDED else Path(name).expanduser()
    if path is None:
        return "note", f"The first run will download the small embedded model. {_BETTER}"
    found = f"The embedded engine will run {read_header(path).name}, from {path}."
    if name == EMBEDDED and path.name == SMALLEST.file:
        found += (
            f" For a better model, delete that file. The next run then downloads {PREFERRED.name} "
            f"or {FALLBACK.name}, if there is room."
        )
    return "ok", found


def _ask_for_a_command(model: Model) -> tuple[Reply, set[str]]:
    """The reply, and the features that the server refused on the way."""
    tool = Tool(do_nothing.name, do_nothing.summary, {"type": "object", "properties": {}})
    schema = open_schema({"text": {"type": "string"}}, nested=True)
    refused: set[str] = set()
    request = Request(
        render("standard.trial", format=model.format),
        [UserTurn(render("standard.trial_task"))],
        tools=[tool] * (model.format == "tools"),
        schema=schema if model.format == "json" else None,
        max_tokens=TRIAL_TOKENS,
        refused=refused,
        seconds_left=TRIAL_SECONDS,
    )
    while True:
        try:
            return model.complete(request, lambda: None, Meter()), refused
        except TransientError as error:
            raise error.given_up("Try again, or see its log.") from error
        except (DeclinedError, WindowOverflowError) as error:
            raise AutoagentError(str(error)) from error
        except RefusedFeatureError as error:
            refused.add(error.feature)
            # Never without a limit: the reply could be long, and cost money.
            if refused >= _LIMITS or error.feature == "max_output_tokens":
                raise AutoagentError(str(error)) from error
