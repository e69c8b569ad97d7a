"""What a server's error means: ask again, ask for less, or stop and tell the user."""

import re
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from email.utils import parsedate_to_datetime

from autoagent.core.errors import AutoagentError
from autoagent.core.model import (
    SIGNATURES,
    DeclinedError,
    RefusedFeatureError,
    TransientError,
    WindowOverflowError,
)
from autoagent.core.secrets import REDACTED
from autoagent.core.settings import Option
from autoagent.core.text import one_line
from autoagent.models.endpoint import Endpoint

URL_CURE = ("Check ", Option("base_url"), ": it usually ends in /v1.")
_LONG_KEY = 16
_REFUSING = (400, 403, 404, 415, 422, 501)

_EMPTY_ACCOUNT = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|billing_hard_limit|credit balance"
    r"|key limit exceeded",
    re.I,
)
# DashScope words its limit on tokens a minute as an empty account.
_THROTTLE = re.compile(r"#token-limit|Throttling\.|Allocated quota exceeded")
_SPENT = re.compile(r"specified (\w+ )?API usage limits|spend(ing)?[_ ](limit|cap)", re.I)
_DAILY_QUOTA = re.compile(r"quotaId\W+\w*PerDay")
_REPLY_LIMIT = re.compile(r"can only afford (\d+)|max_tokens: \d+ > (\d+), which is the maximum")
_LEAST_REPLY_TOKENS = 256
_FILTERED = re.compile(
    r"content_filter\b|content[_ ](management )?policy|data_?inspection_?failed|Content Exists Risk"
    r"|was flagged|(cyber|bio)_policy|content filtering policy|PROHIBITED_CONTENT",
    re.I,
)
_NEEDS_RESPONSES = re.compile(r"(only supported in|use( the)?) /?v1/responses", re.I)
_NO_TOOLS = re.compile(
    r"(not support|that support) tool|tools param requires|enable-auto-tool-choice"
    r"|(tools?|function calling) (is |are )?not supported",
    re.I,
)
_RETRY_DELAY = re.compile(r"retryDelay\W+(\d+(?:\.\d+)?)s")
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
    r"|not_found_error.{0,40}\bmodel: |model: .{0,200}not_found_error|Model Not Exist",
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
    # A long key is hidden before the cut, which could leave a part that redaction would miss.
    key = endpoint.api_key if len(endpoint.api_key or "") >= _LONG_KEY else None
    said = one_line(_message(body).replace(key, REDACTED) if key else _message(body), 200)
    status = status or _status_in(body)
    # Before any search for words, as this quotes the model.
    if "failed_generation" in (error := _error_in(body)) or error.get("code") == "tool_use_failed":
        return BadCallError(str(error.get("failed_generation") or ""))
    if fault := _of_the_account(status, everything, said, endpoint):
        return fault
    if _FILTERED.search(everything) and status != 429:
        return DeclinedError(f"The server's content filter refused the request: {said}")
    if status == 401 or (status in (400, 403) and re.search(r"api.?key", everything, re.I)):
        if endpoint.api_key:
            return AutoagentError(f"The server refused the key in {endpoint.key_source}. Mend it.")
        variable = endpoint.provider.key if endpoint.provider else "OPENAI_API_KEY"
        cure = endpoint.kept_back or f"Set {variable}."
        return AutoagentError(f"The server at {address} needs a key. {cure}")
    if _NEEDS_RESPONSES.search(everything):
        return AutoagentError(f"{model} needs the Responses API. Use ", Option("api", "responses"))
    if status != 429 and _NO_TOOLS.search(everything):
        return AutoagentError(
            f"The server takes no tools for {model} ({said}). Start a run with ",
            Option("format", "json"),
        )
    if status == 413 or _OVERFLOW.search(everything):
        window = _WINDOW.search(everything)
        return WindowOverflowError(int(window[1].replace(",", "")) if window else None)
    if status in _REFUSING or (status == 500 and _REFUSAL.search(said)):
        for feature in sent:
            if re.search(_FEATURE_WORDS.get(feature, feature), everything, re.I):
                return RefusedFeatureError(feature, f"The server refused the request: {said}")
    if status is None or status in (408, 409, 429) or status >= 500:
        cause = "is limiting requests" if status == 429 else "failed"
        detail = f"{status}: {said}" if status else said
        delay = _RETRY_DELAY.search(everything)
        wait = float(delay[1]) if delay else _retry_after(headers)
        return TransientError(f"The server {cause} ({detail}).", wait=wait)
    if "DeploymentNotFound" in everything:
        return AutoagentError(
            f'The server at {address} has no deployment "{model}". Give a deployment\'s name, '
            "not a model's, to ",
            Option("model"),
        )
    if _NO_MODEL.search(everything):
        return UnknownModelError(f'The server at {address} has no model "{model}".')
    no_provider = "No endpoints found" in said  # OpenRouter's way to refuse a parameter.
    if status in (404, 405) and not no_provider:
        return AutoagentError(
            f"No chat API answers at {address} ({status}). ",
            *URL_CURE,
            " For another protocol, set ",
            Option("api"),
        )
    message = f"The server refused the request ({status}): {said}"
    # Servers often refuse a reply format without saying so.
    formats = [f for f in sent if f in ("json_schema", "json_object", "grammar")]
    if formats and (status in (400, 422) or no_provider):
        return RefusedFeatureError(formats[0], message)
    return AutoagentError(message)


class UnknownModelError(AutoagentError):
    pass


class BadCallError(Exception):
    """The server could not read the model's call. `text` is what the model wrote."""

    def __init__(self, text: str) -> None:
        self.text = text


class ReplyLimitError(AutoagentError):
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
    status: int | None, everything: str, said: str, endpoint: Endpoint
) -> AutoagentError | None:
    account = f"The account behind {endpoint.key_source or 'this server'}"
    limit = _REPLY_LIMIT.search(everything)
    if limit and (tokens := int(limit[1] or limit[2])) >= _LEAST_REPLY_TOKENS:
        return ReplyLimitError(tokens, said)
    if _DAILY_QUOTA.search(everything):
        return AutoagentError(f"{account} has spent its daily quota. Resume tomorrow, or raise it.")
    if _SPENT.search(everything):
        return AutoagentError(f"{account} has reached its spending limit: {said}")
    if status == 402 or (_EMPTY_ACCOUNT.search(everything) and not _THROTTLE.search(everything)):
        return AutoagentError(f"{account} has no credit left. Add some, then resume.")
    return None


def _error_in(body: object) -> Mapping[str, object]:
    """Gemini wraps its error in a list, and the openai package has unwrapped some others."""
    body = body[0] if isinstance(body, list) and body else body
    if not isinstance(body, dict):
        return {}
    return error if isinstance(error := body.get("error"), dict) else body


def _status_in(body: object) -> int | None:
    """Once a stream has begun with a 200, an error carries its status inside."""
    code = _error_in(body).get("code")
    return code if isinstance(code, int) and 400 <= code < 600 else None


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
    return "an HTML page" if text.lstrip().startswith("<") else text


def _retry_after(headers: Mapping[str, str]) -> float | None:
    try:
        if milliseconds := headers.get("retry-after-ms"):
            return int(float(milliseconds)) / 1000
        value = headers.get("retry-after", "")
        if re.fullmatch(r"[\d.]+", value):
            return float(value)
        return parsedate_to_datetime(value).timestamp() - time.time()
    except (ValueError, OverflowError):
        return None
