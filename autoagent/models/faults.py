"""What a server's error means: ask again, ask for less, or stop and tell the user."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from autoagent.core.errors import AutoagentError
from autoagent.core.model import (
    SIGNATURES,
    DeclinedError,
    QuotaError,
    RefusedFeatureError,
    SetupError,
    TransientError,
    UnavailableError,
    WindowOverflowError,
)
from autoagent.core.secrets import REDACTED
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.models.endpoint import Endpoint
from autoagent.models.resets import stated_wait, until_googles_midnight

URL_CURE = ("Check ", Option("base_url"), ": it usually ends in /v1.")
_LONG_KEY = 16
_REASON_CHARACTERS = 300
# A wait that is longer than this is for a quota, and no throttle.
_THROTTLE_SECONDS = 120
_PART_OF_A_KEY = re.compile(r"(?<![\w*-])[\w-]*(\*{3,}|(?<=[\w-])\.\.\.(?=\w))[\w*-]*")
# What an error inside a stream would have had as its status. Any other may pass.
_STATUS_OF = {
    "invalid_request_error": 400,
    "INVALID_ARGUMENT": 400,
    "FAILED_PRECONDITION": 400,
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "permission_error": 403,
    "PERMISSION_DENIED": 403,
    "not_found_error": 404,
    "model_not_found": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
}
_BAD_IMAGE = re.compile(r"\w*image\w*")
_WRONG_PLACE = re.compile(r"data_residency_mismatch|unsupported_country|location is not supported")
_REFUSING = (400, 403, 404, 415, 422, 501)

_EMPTY_ACCOUNT = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|billing_hard_limit|credit balance"
    r"|key limit exceeded",
    re.I,
)
# DashScope words its limit on tokens a minute as an empty account.
_THROTTLE = re.compile(r"#token-limit|Throttling\.|Allocated quota exceeded|in_flight_budget")
_SPENT = re.compile(
    r"specified (\w+ )?API usage limits|spend(ing)?[_ ](limit|cap)|usage_limit_reached"
    r"|budget has been exceeded",
    re.I,
)
_SHUT_OUT = re.compile(
    r"(account|organi[sz]ation|project|workspace)\b.{0,40}\b(suspended|disabled|deactivated)"
    r"|(not|n't) have access to (the )?model",
    re.I,
)
_DAILY_QUOTA = re.compile(r"quotaId\W+\w*PerDay")
_REPLY_LIMIT = re.compile(r"can only afford (\d+)|max_tokens: \d+ > (\d+), which is the maximum")
_LEAST_REPLY_TOKENS = 256
_FILTERED = re.compile(
    r"content_filter\b|content[_ ](management )?policy|data_?inspection_?failed|Content Exists Risk"
    r"|was flagged|(cyber|bio)_policy|content filtering policy|PROHIBITED_CONTENT"
    r"|policy_violation|invalid_prompt\b",
    re.I,
)
_NEEDS_RESPONSES = re.compile(r"(only supported in|use( the)?) /?v1/responses", re.I)
_NO_TOOLS = re.compile(
    r"(not support|that support) tool|tools param requires|enable-auto-tool-choice"
    r"|(tools?|function calling) (is |are )?not supported",
    re.I,
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(available |model's |maximum )?context|context (size|window|length) "
    r"(has been |is )?(exceeded|only)|(prompt|input|tokens\)) (is )?too long"
    r"|(greater|longer) than the context length|context (the )?overflow|range of input length"
    r"|input token count.{0,20} exceeds"
    # More than the account may send in a minute, so waiting would not help.
    r"|request too large for",
    re.I,
)
_WINDOW = re.compile(
    r"(?:context length (?:is|of)(?: only)?|model length of|context size \(|n_ctx\W+|limit of"
    r"|tokens >|TPM\): Limit|context window of"
    r"|tokens allowed \(|should be \[1,|\+ \d+ >)\s*([\d,]{3,})"
)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.{0,120}\b(not found|does not exist|not supported)"
    r"|not a valid model|(unknown|invalid|no such) model|no endpoints found for"
    r"|not_found_error.{0,40}\bmodel: |model: .{0,200}not_found_error|Model Not Exist"
    r"|model_decommissioned|DeploymentModelDeprecated"
    r"|model\b.{0,120}\b(been (deprecated|retired|decommissioned|shut down)|no longer available)",
    re.I,
)
_FORMAT_WORDS = r"response[_ ]format|json[_ ](schema|object|mode)|schema|structured|guided|grammar"
_FEATURE_WORDS = {
    "json_schema": _FORMAT_WORDS,
    "json_object": _FORMAT_WORDS,
    "images": r"image|vision|multimodal",
    "stream": r"\bstream(ing)?\b",
    "reasoning_effort": r"reasoning|\bthink|effort|output_config",
    "include": r"encrypted content is not supported|['\"`]include['\"`]",
    "summary": r"summar(y|ies)|param(eter)?\W+reasoning'",
    "block_binding": r"block_binding\W{1,3}(Extra|unknown)|anthropic-beta|beta (flag|header)",
    "thinking": r"adaptive|thinking\W{1,3}(is not|not|Extra|type)|support thinking",
    "replay": r"messages\W.{0,120}(reasoning|extra_content)|reasoning_(content|details)",
    SIGNATURES: r"signature|encrypted.content.{0,120}(verified|decrypted)|invalid_encrypted"
    r"|required (following|'reasoning') item|Item with id",
}
# llama.cpp and Ollama refuse with a 500; but a 500 that merely says "stream" is a passing fault.
_REFUSAL = re.compile(
    r"support|implemented|invalid|unrecognized|unknown|missing|must be|conver[st]|parse", re.I
)


def fault_from(
    status: int | None,
    body: object,
    headers: Mapping[str, str],
    endpoint: Endpoint,
    model: str,
    sent: Sequence[str],
) -> Exception:
    """The exception for an error response. `status` is `None` for an error inside a stream."""
    everything, address = str(body)[:5_000], endpoint.address
    said, in_stream = reason_in(body, endpoint), status is None
    status = status or _status_in(body)
    # Before any search for words, as this quotes the model.
    if "failed_generation" in (error := _error_in(body)) or error.get("code") == "tool_use_failed":
        return BadCallError(str(error.get("failed_generation") or ""))
    if _FILTERED.search(everything) and status != 429:
        return DeclinedError(f"The server's content filter refused the request: {said}.")
    wait = stated_wait(everything, headers)
    if fault := _of_the_account(status, everything, said, endpoint, wait):
        return fault
    if status in (400, 403) and _SHUT_OUT.search(said):
        return SetupError(f"The server at {address} denies this account access ({said}).")
    if _WRONG_PLACE.search(everything):
        return SetupError(f"The server does not serve this region ({said}).")
    if status == 401 or (status in (400, 403) and re.search(r"api.?key", everything, re.I)):
        return _of_the_key(everything, said, endpoint)
    if _NEEDS_RESPONSES.search(everything):
        text = f"{model} needs the Responses API ({said}). Use "
        return SetupError(text, Option("api", "responses"))
    if status != 429 and _NO_TOOLS.search(everything):
        return SetupError(
            f"The server takes no tools for {model} ({said}). Start a run with ",
            Option("format", "json"),
        )
    if status == 413 or _OVERFLOW.search(everything):
        window = _WINDOW.search(everything)
        return WindowOverflowError(int(window[1].replace(",", "")) if window else None, said)
    if status in _REFUSING or (status == 500 and _REFUSAL.search(said)):
        for feature in sent:
            if re.search(_FEATURE_WORDS.get(feature, feature), everything, re.I):
                return RefusedFeatureError(feature, f"The server refused the request: {said}")
    if status is None or status in (402, 408, 409, 429) or status >= 500:
        cause = "is limiting requests" if status in (402, 429) else "failed"
        detail = f"{status}: {said}" if status else said
        if status in (402, 429) and wait and wait > _THROTTLE_SECONDS:
            return QuotaError(f"The server {cause} ({detail}).", wait=wait)
        return TransientError(f"The server {cause} ({detail}).", wait=wait)
    if "DeploymentNotFound" in everything:
        return UnavailableError(
            f'The server at {address} has no deployment "{model}" ({said}). '
            "Give a deployment's name, not a model's, to ",
            Option("model"),
        )
    if _NO_MODEL.search(everything) or status == 410:
        return UnknownModelError(f'The server at {address} has no model "{model}" ({said}).')
    no_provider = "No endpoints found" in said  # OpenRouter's way to refuse a parameter.
    if status in (404, 405) and not no_provider:
        return SetupError(
            f"No chat API answers at {address} ({status}: {said}). ",
            *URL_CURE,
            " For another protocol, set ",
            Option("api"),
        )
    message = f"The server refused the request ({status}): {said}."
    # Servers often refuse a reply format without saying so.
    formats = [f for f in sent if f in ("json_schema", "json_object", "grammar")]
    if formats and not in_stream and (status in (400, 422) or no_provider):
        return RefusedFeatureError(formats[0], message)
    return AutoagentError(message)


def reason_in(body: object, endpoint: Endpoint) -> str:
    """The server's own words, without the key or a part of it."""
    text = _message(body)[:5_000]
    is_about_key = re.search(r"key|token", text, re.I)
    # Before the cut, which could leave a part that redaction would miss.
    for key in filter(None, (endpoint.api_key, endpoint.token)):
        if len(key) >= _LONG_KEY:
            text = text.replace(key, REDACTED)
        elif is_about_key:
            text = re.sub(rf"(?<![\w-]){re.escape(key)}(?![\w-])", REDACTED, text)
    text = _PART_OF_A_KEY.sub(REDACTED, text) if is_about_key else text
    return one_line(text, _REASON_CHARACTERS).removesuffix(".")


class ServerError(Exception):
    """An error as the server sent it. Inside a stream, it has no status."""

    def __init__(
        self, body: object, status: int | None = None, headers: Mapping[str, str] | None = None
    ) -> None:
        self.body, self.status, self.headers = body, status, headers or {}


class UnknownModelError(UnavailableError):
    pass


class BadKeyError(SetupError):
    pass


class BadCallError(Exception):
    """The server could not read the model's call. `text` is what the model wrote."""

    def __init__(self, text: str) -> None:
        self.text = text


class ReplyLimitError(UnavailableError):
    """The request may work if it allows a reply of at most `tokens`."""

    def __init__(self, tokens: int, said: str) -> None:
        super().__init__(f"The server refused the request: {said}")
        self.tokens = tokens


@contextmanager
def proxy_errors() -> Iterator[None]:
    """An HTTP client reads the proxy variables as it is made, and raises on one it cannot use."""
    try:
        yield
    except Exception as error:
        raise AutoagentError(
            "Cannot use the proxy in ALL_PROXY, HTTPS_PROXY or HTTP_PROXY, or the file in "
            f"SSL_CERT_FILE ({type(error).__name__}). Write a proxy as http://HOST:PORT or "
            "socks5://HOST:PORT, or unset it."
        ) from error


def _of_the_account(
    status: int | None, everything: str, said: str, endpoint: Endpoint, wait: float | None
) -> Exception | None:
    account = f"The account behind {endpoint.key_source or 'this server'}"
    limit = _REPLY_LIMIT.search(everything)
    if limit and (tokens := int(limit[1] or limit[2])) >= _LEAST_REPLY_TOKENS:
        return ReplyLimitError(tokens, said)
    if _DAILY_QUOTA.search(everything):
        if re.search(r"\blimit: 0\b", everything):
            return UnavailableError(f"{account} has no quota for this model ({said}).")
        # Gemini may ask for a few seconds, though the day's quota is spent.
        wait = wait if wait and wait > _THROTTLE_SECONDS else until_googles_midnight()
        return QuotaError(f"{account} has spent its daily quota ({said}).", wait=wait)
    if _SPENT.search(everything):
        text = f"{account} has reached its spending limit ({said})."
        return QuotaError(text, wait=wait) if wait else UnavailableError(text)
    is_empty = _EMPTY_ACCOUNT.search(everything) or (status == 402 and not wait)
    if is_empty and not _THROTTLE.search(everything):
        text = f"{account} has no credit left ({said})."
        if wait and wait > _THROTTLE_SECONDS:
            return QuotaError(text, wait=wait)
        return UnavailableError(f"{text} Add some.")
    return None


def _of_the_key(everything: str, said: str, endpoint: Endpoint) -> BadKeyError:
    if "anthropic-workspace-id" in everything.lower():
        cure = 'Set ANTHROPIC_CUSTOM_HEADERS="anthropic-workspace-id: ID".'
        return BadKeyError(f"The key in {endpoint.key_source} needs a workspace ({said}). {cure}")
    if endpoint.api_key:
        return BadKeyError(
            f"The server refused the key in {endpoint.key_source} ({said}). Mend it."
        )
    variable = endpoint.provider.key if endpoint.provider else "OPENAI_API_KEY"
    cure = endpoint.kept_back or f"Set {variable}."
    return BadKeyError(f"The server at {endpoint.address} needs a key ({said}). {cure}")


def _error_in(body: object) -> Mapping[str, object]:
    """Gemini wraps its error in a list, and the transport has unwrapped some others."""
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return {}
    return error if isinstance(error := body.get("error"), dict) else body


def _status_in(body: object) -> int | None:
    """Once a stream has begun with a 200, an error carries its status inside."""
    error = _error_in(body)
    names = [str(error.get(field)) for field in ("code", "status", "type")]
    if stated := [int(name) for name in names if re.fullmatch(r"[45]\d\d", name)]:
        return stated[0]
    if _BAD_IMAGE.fullmatch(names[0]):
        return 400
    return next((_STATUS_OF[name] for name in names if name in _STATUS_OF), None)


def _message(body: object) -> str:
    body = _error_in(body) or body
    # OpenRouter's own message is a stock phrase; the provider's is in `metadata.raw`.
    while isinstance(body, dict) and (
        inner := (isinstance(body.get("metadata"), dict) and body["metadata"].get("raw"))
        or body.get("error")
        or body.get("message")
        or body.get("detail")
    ):
        body = inner
    text = str(body or "no reason given")
    return "an HTML page" if re.match(r"\s*<[!?a-zA-Z]", text) else text
