"""Paid requests for media: which server and model, when they can work, and what they cost."""

import threading
from collections.abc import Callable, Mapping
from concurrent.futures import Future, wait
from dataclasses import dataclass
from math import ceil
from typing import TYPE_CHECKING, TypeVar, cast

from autoagent.core.call import Call
from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError
from autoagent.core.records import Usage
from autoagent.core.services import Service
from autoagent.core.settings import Settings
from autoagent.core.text import one_line
from autoagent.models.endpoint import OPENAI_URL, Endpoint, find_endpoint
from autoagent.models.faults import reason_in
from autoagent.models.prices import given_price, price_of_units

if TYPE_CHECKING:
    from openai import OpenAI

TIMEOUT_SECONDS = 300

T = TypeVar("T")


@dataclass(frozen=True)
class Medium:
    variable: str
    """Names the model."""
    default_model: str
    unit: str
    """What is known of a request's size beforehand."""
    assumed_usd: float
    """A high price for one unit, which a cap counts for a model that has no known one."""
    billed_as: Mapping[str, float]
    """About how much one unit is in those of the price list."""

    def unavailable(self) -> Callable[..., str | None]:
        def reason(api: MediaApi) -> str | None:
            return api.why_not(self)

        return reason


IMAGE = Medium(
    "AUTOAGENT_IMAGE_MODEL",
    "gpt-image-2.6-flare",
    "picture",
    0.5,
    {"output_tokens": 4_000, "output_image_tokens": 4_000},
)
SPEECH = Medium(
    "AUTOAGENT_SPEECH_MODEL",
    "gpt-audio-1.5",
    "1,000 characters",
    0.1,
    {"input_characters": 1_000, "output_tokens": 1_500, "output_audio_tokens": 1_200},
)
TRANSCRIPTION = Medium(
    "AUTOAGENT_TRANSCRIPTION_MODEL",
    "gpt-transcribe",
    "megabyte of audio",
    0.1,
    {"audio_seconds": 60, "input_audio_seconds": 60},
)


class MediaApi(Service):
    def __init__(self, settings: Settings, environment: Environment) -> None:
        self._environment = environment
        self._endpoint = find_endpoint(settings, environment) or Endpoint(OPENAI_URL)
        self._base_url = self._endpoint.base_url
        self._has_cap = bool(settings.max_cost)
        price = given_price(environment.setting(settings, "price"))
        self._is_free = self._endpoint.is_local and price is not None and not any(price)

    def why_not(self, medium: Medium) -> str | None:
        if not self._endpoint.api_key:
            return (self._endpoint.kept_back or "OPENAI_API_KEY is not set").removesuffix(".")
        if self._environment.get(medium.variable):
            return None
        if not self._endpoint.is_openai:
            return f"the server is not OpenAI's, and {medium.variable} names no model on it"
        return None

    def request(
        self, call: Call, medium: Medium, size: float, send: Callable[["OpenAI", str], T]
    ) -> T:
        """Make one request of `size` units, which a stop or a time cap need not wait for."""
        # openai takes httpx from `sys.modules`, where another thread may have half loaded it.
        import httpx  # noqa: F401
        import openai

        from autoagent.models.transport import PLAIN_HEADERS, headers_for

        expected = {unit: ceil(size * count) for unit, count in medium.billed_as.items()}
        cost, assumed = self._cost(call, medium, size, expected)
        call.before_spending(cost or assumed)
        model = self.model(medium)
        reply: Future[T] = Future()

        def work() -> None:
            try:
                with openai.OpenAI(
                    api_key=self._endpoint.api_key,
                    base_url=self._base_url,
                    timeout=openai.Timeout(TIMEOUT_SECONDS, connect=10),
                    max_retries=0,  # A request that seems to have failed may still be billed.
                ) as client:
                    # The package fills others from the variables that are meant for OpenAI.
                    others = [n for n in client.default_headers if n.lower() not in PLAIN_HEADERS]
                    headers = dict.fromkeys(others, openai.omit) | headers_for(
                        self._endpoint, "chat"
                    )
                    # The package's types leave out `omit` here, though it is honoured.
                    own = client.with_options(default_headers=cast(dict[str, str], headers))
                    reply.set_result(send(own, model))
            except Exception as error:
                reply.set_exception(error)

        threading.Thread(target=work, daemon=True).start()
        try:
            while not wait([reply], timeout=0.1).done:
                call.checkpoint()
        except BaseException:
            call.spend(
                model, Usage(), None, cost or assumed
            )  # Nobody waits for it, but it may be billed.
            raise
        try:
            return reply.result()
        except openai.APIStatusError as error:
            said = error.body.get("message") if isinstance(error.body, dict) else error.body
            raise CommandError(self._refusal(medium, error.status_code, str(said or ""))) from error
        except openai.APITimeoutError as error:
            call.spend(model, Usage(), None, cost or assumed)
            raise CommandError(
                f"The server did not answer in time (the limit is {TIMEOUT_SECONDS} s)."
            ) from error
        except openai.APIConnectionError as error:
            raise CommandError(f"Cannot reach {self._base_url}: {error.__cause__}.") from error
        except ValueError as error:
            raise CommandError(f"The exchange with {self._base_url} failed: {error}.") from error

    def spend(
        self, call: Call, medium: Medium, size: float, usage: Usage, units: Mapping[str, float]
    ) -> None:
        """Count a request by its tokens, and by whatever else its model may be billed in."""
        model = self.model(medium)
        counts = {"input_tokens": usage.input_tokens, "output_tokens": usage.output_tokens, **units}
        reported = {unit: count for unit, count in counts.items() if count}
        call.spend(model, usage, *self._cost(call, medium, size, reported))

    def _cost(
        self, call: Call, medium: Medium, size: float, units: Mapping[str, float]
    ) -> tuple[float | None, float]:
        """The cost if it is known, and what a cap counts if it is not."""
        if self._is_free:
            return 0.0, 0.0
        model = self.model(medium)
        if (cost := price_of_units(model, self._base_url, **units)) is not None:
            return cost, 0.0
        if self._has_cap:
            call.tell_user(
                f"The price of {model} is unknown, so --max-cost assumes a high one: "
                f"${medium.assumed_usd:.2f} for each {medium.unit}."
            )
        return None, size * medium.assumed_usd

    def model(self, medium: Medium) -> str:
        return self._environment.get(medium.variable) or medium.default_model

    def _refusal(self, medium: Medium, status: int, said: str) -> str:
        if status == 401:
            reason = self._environment.redact(reason_in(said, self._endpoint))
            return f"The server refused the key in {self._endpoint.key_source} ({reason})."
        cure = f" The user can name another model in {medium.variable}." if status == 404 else ""
        said = one_line(self._environment.redact(said), 400).rstrip(".") or "no reason given"
        return f"The server answered {status} for {self.model(medium)}: {said}.{cure}"
