"""Trying the model that a run would use, for one token and with no download."""

import re
from contextlib import closing
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import Literal

from autoagent.core.environment import Environment
from autoagent.core.errors import AutoagentError
from autoagent.core.home import Home
from autoagent.core.model import (
    Model,
    RefusedFeatureError,
    Request,
    TransientError,
    WindowOverflowError,
)
from autoagent.core.settings import Settings
from autoagent.models.endpoint import EMBEDDED
from autoagent.models.local import cached_model
from autoagent.models.local.header import read_header
from autoagent.models.pool import Models

TRIAL_SECONDS = 60
_LIMITS = {"max_tokens", "max_completion_tokens"}
# A reasoning model may answer a limit of one token with an error, having taken key and name.
_RAN_OUT = re.compile(r"output limit was reached|below minimum value", re.I)
_BETTER = "For a stronger model, set OPENAI_API_KEY or OPENAI_BASE_URL."


def try_model(
    settings: Settings, environment: Environment, home: Home
) -> tuple[Literal["ok", "note"], str]:
    """Raises `AutoagentError`, with the cure, if a run could not use it."""
    with closing(Models(settings, environment, home, lambda _: None)) as models:
        if models.is_embedded():
            return _embedded(environment.setting(settings, "model") or EMBEDDED, home)
        model = models.get()
        _ask_for_a_token(model)
    endpoint = models.endpoint
    assert endpoint
    key = f"the key in {endpoint.key_source}" if endpoint.api_key else "no key"
    return "ok", f"{model.name} answers at {endpoint.base_url}, with {key}."


def _embedded(name: str, home: Home) -> tuple[Literal["ok", "note"], str]:
    if find_spec("xllamacpp") is None:
        raise AutoagentError(f"The embedded model needs xllamacpp: install it. {_BETTER}")
    path = cached_model(home) if name == EMBEDDED else Path(name).expanduser()
    if path is None:
        return "note", f"The first run will download the small embedded model. {_BETTER}"
    return "ok", f"The embedded engine will run {read_header(path).name}, from {path}."


def _ask_for_a_token(model: Model) -> None:
    request = Request([{"role": "user", "content": "Hi"}], max_tokens=1, seconds_left=TRIAL_SECONDS)
    refused: set[str] = set()
    while True:
        try:
            model.complete(replace(request, refused=refused), lambda: None)
            return
        except TransientError as error:
            raise error.given_up("Try again, or see its log.") from error
        except (AutoagentError, RefusedFeatureError, WindowOverflowError) as error:
            if _RAN_OUT.search(str(error)):
                return
            # Never without a limit: the reply could be long, and cost money.
            if not isinstance(error, RefusedFeatureError) or refused | {error.feature} >= _LIMITS:
                raise AutoagentError(str(error)) from error
            refused.add(error.feature)
