"""Trying a run's fallbacks at its start, while someone is there to mend them."""

import re
from collections.abc import Callable

from autoagent.core.errors import AutoagentError, UsageError, did_you_mean
from autoagent.core.events import Event, Notice, Progress
from autoagent.core.home import Home
from autoagent.core.model import StandIn, TransientError
from autoagent.core.records import Usage
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.engine.requests import expected_cost
from autoagent.engine.run import Run
from autoagent.models.fallbacks import Fallback, lacks_server, refusal
from autoagent.models.faults import BadKeyError
from autoagent.models.pool import Models
from autoagent.window.tokens import estimate

# The least that the commands and a reply take beside the goals.
_LEAST_ROOM = 1_500
# A key may be good for requests, and have no right to the list of models.
_NO_RIGHT = re.compile(r"scope|permission", re.I)


def prepare_fallbacks(
    models: Models, home: Home, emit: Callable[[Event], None], is_resume: bool
) -> list[StandIn]:
    """Raises `UsageError` for one that cannot work, and says where each of the others runs."""
    try:
        return _prepare(models, home, emit)
    except UsageError as error:
        cure = (" To go on without fallbacks, give an empty ", Option("fallback_models"))
        raise UsageError(*error.parts, *cure * is_resume) from None


def _prepare(models: Models, home: Home, emit: Callable[[Event], None]) -> list[StandIn]:
    stand_ins = []
    for fallback in models.fallbacks():
        if fallback.endpoint is None:
            name, window = _embedded(fallback, home, emit)
            stand_in, place, doubt = models.add(fallback, name), "this machine", ""
        else:
            doubt = _doubt_about(fallback, models)
            model = models.get((stand_in := models.add(fallback, fallback.name)).key)
            key = fallback.endpoint.key_source
            place, window = model.server + f" with {key}" * bool(key), model.context_tokens
        if estimate("\n".join(fallback.settings.users_words)) + _LEAST_ROOM > window:
            problem = f"Its window of {window:,} tokens cannot hold the goals and the commands."
            raise refusal(fallback.name, problem)
        text = f"Fallback: {stand_in.name} on {place}, and a window of {window:,} tokens.{doubt}"
        emit(Notice(text=text))
        stand_ins.append(stand_in)
    return stand_ins


def tell_of_fallbacks(run: Run) -> None:
    """Once the run has begun: whose price a cap must guess, and who goes on after a kill."""
    for each in run.fallbacks:
        if not each.is_embedded:
            expected_cost(run, run.model(each.key), Usage(input_tokens=1))
    if key := run.serving(None):
        down = run.state.models.down[run.model(None).name]
        run.recorder.tell_user(f"{down.model}: {down.reason} {run.model(key).name} goes on.")


def _embedded(fallback: Fallback, home: Home, emit: Callable[[Event], None]) -> tuple[str, int]:
    """It is downloaded now, as the outage may be the network's, and started only when needed."""
    from autoagent.models.local import DEFAULT_CONTEXT_TOKENS, local_file
    from autoagent.models.local.header import read_header

    try:
        path = local_file(
            fallback.name,
            home,
            lambda text: emit(Notice(text=text)),
            lambda label, done, total: emit(Progress(label=label, done=done, total=total)),
        )
        header = read_header(path)
    except AutoagentError as error:
        raise refusal(fallback.name, str(error)) from None
    asked = fallback.settings.context_tokens or DEFAULT_CONTEXT_TOKENS
    return header.name, min(asked, header.context_tokens)


def _doubt_about(fallback: Fallback, models: Models) -> str:
    """The list of models costs nothing, and tries the address, the key and the name."""
    endpoint = fallback.endpoint
    assert endpoint
    if endpoint.provider and not endpoint.api_key and not endpoint.is_local:
        raise refusal(fallback.name, endpoint.kept_back or f"Set {endpoint.provider.key}.")
    wanted, listed, doubt = endpoint.name_of(fallback.name), [], ""
    try:
        listed = models.server_of(endpoint, fallback.settings.api).models()
    except TransientError as error:
        doubt = f" It does not answer now: {error}"
    except AutoagentError as error:
        if isinstance(error, BadKeyError) and not _NO_RIGHT.search(str(error)):
            raise refusal(fallback.name, str(error)) from None
        doubt = " It lists no models, so it is untried."
    # Servers list a name with a prefix, a tag or a date that a request may leave out.
    if any(wanted.removesuffix("-latest").lower() in name.lower() for name in listed):
        return ""
    if fallback.needs_listing:
        raise lacks_server(fallback.name)
    if not listed or (endpoint.provider and endpoint.provider.name == "azure"):
        return doubt
    hint = did_you_mean(wanted, listed) or f" It has: {one_line(', '.join(listed), 200)}."
    return f" The server does not list that model, so it may fail.{hint}"
