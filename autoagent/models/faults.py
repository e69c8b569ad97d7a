"""What a server's error means: ask again, ask for less, or stop and tell the user."""

import re
import time
from collections.abc import Mapping, Sequence
from email.utils import parsedate_to_datetime

from autoagent.core.errors import AutoagentError
from autoagent.core.model import PassingFaultError, RefusedFeatureError, WindowOverflowError
from autoagent.core.text import one_line
from autoagent.models.endpoint import Endpoint

URL_CURE = "Check --base-url: it usually ends in /v1."

_EMPTY_ACCOUNT = re.compile(
    r"insufficient[_ ](quota|credits|balance|funds)|billing_hard_limit|credit balance", re.I
)
_OVERFLOW = re.compile(
    r"context_length_exceeded|exceed_context_size|maximum (context|model) length"
    r"|exceeds? (the )?(available |model's |maximum )?context|context (size|window|length) "
    r"(has been |is )?(exceeded|only)|prompt is too long|input (is )?too long",
    re.I,
)
_WINDOW = re.compile(
    r"(?:context length (?:is|of)(?: only)?|model length of|context size \(|n_ctx\W+|limit of"
    r"|tokens >)\s*([\d,]{3,})"
)
_NO_MODEL = re.compile(
    r"model_not_found|model\b.{0,120}\b(not found|does not exist|not supported)"
    r"|not a valid model|(unknown|invalid|no such) model",
    re.I,
)
_FORMAT_WORDS = r"response[_ ]format|json[_ ](schema|object|mode)|schema|structured|guided|grammar"
_FEATURE_WORDS = {
    "json_schema": _FORMAT_WORDS,
    "json_object": _FORMAT_WORDS,
    "images": r"image|vision|multimodal",
    "stream": r"\bstream(ing)?\b",
}


def fault_from(
    status: int | None,
    body: object,
    headers: Mapping[str, str],
    endpoint: Endpoint,
    model: str,
    sent: Sequence[str],
) -> Exception:
    """The exception for an error response. `status` is `None` for an error inside a stream."""
    everything, said = str(body)[:5_000], _message(body)
    if status == 402 or _EMPTY_ACCOUNT.search(everything):
        return AutoagentError(
            f"The account behind {endpoint.key_source or 'this server'} has no credit left. "
            "Add some, then resume."
        )
    if status == 401 or (status in (400, 403) and re.search(r"api.?key", everything, re.I)):
        if endpoint.api_key:
            return AutoagentError(f"The server refused the key in {endpoint.key_source}. Mend it.")
        return AutoagentError(f"The server at {endpoint.base_url} needs a key. Set OPENAI_API_KEY.")
    if status == 413 or _OVERFLOW.search(everything):
        window = _WINDOW.search(everything)
        return WindowOverflowError(int(window[1].replace(",", "")) if window else None)
    if status != 429 and status is not None and status <= 501:
        for feature in sent:
            if re.search(_FEATURE_WORDS.get(feature, feature), everything, re.I):
                return RefusedFeatureError(feature, f"The server refused the request: {said}")
    if status is None or status in (408, 409, 429) or status >= 500:
        cause = "is limiting requests" if status == 429 else "failed"
        detail = f"{status}: {said}" if status else said
        return PassingFaultError(f"The server {cause} ({detail}).", wait=_retry_after(headers))
    if _NO_MODEL.search(everything):
        return UnknownModelError(f'The server at {endpoint.base_url} has no model "{model}".')
    if status in (404, 405):
        return AutoagentError(f"No chat API answers at {endpoint.base_url} ({status}). {URL_CURE}")
    message = f"The server refused the request ({status}): {said}"
    # Servers often refuse a reply format without saying so.
    formats = [f for f in sent if f in ("json_schema", "json_object", "grammar")]
    if formats and status in (400, 422):
        return RefusedFeatureError(formats[0], message)
    return AutoagentError(message)


class UnknownModelError(AutoagentError):
    pass


def _message(body: object) -> str:
    while isinstance(body, dict) and (
        inner := body.get("error") or body.get("message") or body.get("detail")
    ):
        body = inner
    text = str(body or "no reason given")
    return "an HTML page" if text.lstrip().startswith("<") else one_line(text, 200)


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
