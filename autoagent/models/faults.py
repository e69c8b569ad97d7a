"""What a server's error means: ask again, ask for less, or stop and tell the user."""

import re
import time
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime

from autoagent.core.errors import AutoagentError
from autoagent.core.model import RefusedFeatureError, TransientError, WindowOverflowError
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
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(available |model's |maximum )?context|context (size|window|length) "
    r"(has been |is )?(exceeded|only)|(prompt|input|tokens\)) (is )?too long"
    # More than the account may send in a minute, so waiting would not help.
    r"|request too large for",
    re.I,
)
_WINDOW = re.compile(
    r"(?:context length (?:is|of)(?: only)?|model length of|context size \(|n_ctx\W+|limit of"
    r"|tokens >|TPM\): Limit|context window of)\s*([\d,]{3,})"
)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.{0,120}\b(not found|does not exist|not supported)"
    r"|not a valid model|(unknown|invalid|no such) model|no endpoints found for",
    re.I,
)
_FORMAT_WORDS = r"response[_ ]format|json[_ ](schema|object|mode)|schema|structured|guided|grammar"
_FEATURE_WORDS = {
    "json_schema": _FORMAT_WORDS,
    "json_object": _FORMAT_WORDS,
    "images": r"image|vision|multimodal",
    "stream": r"\bstream(ing)?\b",
    "reasoning_effort": r"reasoning|\bthink",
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
    everything, address = str(body)[:5_000], address_of(endpoint)
    # A long key is hidden before the cut, which could leave a part that redaction would miss.
    key = endpoint.api_key if len(endpoint.api_key or "") >= _LONG_KEY else None
    said = one_line(_message(body).replace(key, REDACTED) if key else _message(body), 200)
    status = status or _status_in(body)
    if status == 402 or _EMPTY_ACCOUNT.search(everything):
        return AutoagentError(
            f"The account behind {endpoint.key_source or 'this server'} has no credit left. "
            "Add some, then resume."
        )
    if status == 401 or (status in (400, 403) and re.search(r"api.?key", everything, re.I)):
        if endpoint.api_key:
            return AutoagentError(f"The server refused the key in {endpoint.key_source}. Mend it.")
        return AutoagentError(f"The server at {address} needs a key. Set OPENAI_API_KEY.")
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
        return TransientError(f"The server {cause} ({detail}).", wait=_retry_after(headers))
    if _NO_MODEL.search(everything):
        return UnknownModelError(f'The server at {address} has no model "{model}".')
    no_provider = "No endpoints found" in said  # OpenRouter's way to refuse a parameter.
    if status in (404, 405) and not no_provider:
        return AutoagentError(f"No chat API answers at {address} ({status}). ", *URL_CURE)
    message = f"The server refused the request ({status}): {said}"
    # Servers often refuse a reply format without saying so.
    formats = [f for f in sent if f in ("json_schema", "json_object", "grammar")]
    if formats and (status in (400, 422) or no_provider):
        return RefusedFeatureError(formats[0], message)
    return AutoagentError(message)


class UnknownModelError(AutoagentError):
    pass


def address_of(endpoint: Endpoint) -> str:
    """Its URL, without a user or password."""
    return re.sub(r"(?<=://)[^/]*@", "", endpoint.base_url, count=1)


def _status_in(body: object) -> int | None:
    """Once a stream has begun with a 200, an error carries its status inside."""
    error = body.get("error") if isinstance(body, dict) else None
    code = error.get("code") if isinstance(error, dict) else None
    return code if isinstance(code, int) and 400 <= code < 600 else None


def _message(body: object) -> str:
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
