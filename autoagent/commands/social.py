"""Posting on X, through its API v2 with the user's OAuth 1.0a keys."""

import hashlib
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from autoagent.core.call import Call
from autoagent.core.commands import Effect, command
from autoagent.core.environment import TRUST_CURE, Environment
from autoagent.core.errors import CommandError
from autoagent.core.home import Home
from autoagent.core.settings import Settings
from autoagent.core.text import encodable, one_line

if TYPE_CHECKING:
    import httpx

MAX_TWEET_CHARACTERS = 25_000
"""What a paid account may post. X applies the usual 280 itself, by its own way of counting."""
TIMEOUT_SECONDS = 30
# Each key under its name here and under AutoGPT's, in the order that oauthlib takes them.
X_KEYS = (
    ("X_API_KEY", "TW_CONSUMER_KEY"),
    ("X_API_SECRET", "TW_CONSUMER_SECRET"),
    ("X_ACCESS_TOKEN", "TW_ACCESS_TOKEN"),
    ("X_ACCESS_TOKEN_SECRET", "TW_ACCESS_TOKEN_SECRET"),
)
_MAY_BE_POSTED = "It may have been posted, so it will not be sent again. Ask the user to check."


class _NotPostedError(CommandError):
    """It is certain that X did not take the post."""


def _missing_keys(environment: Environment) -> str | None:
    missing = [names[0] for names in X_KEYS if not environment.get(*names)]
    if missing:
        return f"not set: {', '.join(missing)}"
    if not all(environment.key_for("X_API_URL", *names) for names in X_KEYS):
        return f"X_API_URL is from .env, and so gets no key from your shell. {TRUST_CURE[:-1]}"
    return None


@command(effect=Effect.PUBLISH, unavailable=_missing_keys)
def send_tweet(
    call: Call, environment: Environment, home: Home, settings: Settings, text: str
) -> str:
    """Post a public message on X (Twitter)."""
    text = encodable(text).strip()
    if not 0 < len(text) <= MAX_TWEET_CHARACTERS:
        raise CommandError(f"A tweet has 1 to {MAX_TWEET_CHARACTERS:,} characters; 280 is usual.")
    if environment.redact(text) != text:
        raise CommandError("The text holds one of the user's secrets, so it was not sent.")
    for args, succeeded in call.earlier_calls("send_tweet"):
        if str(args.get("text")).split() == text.split() and succeeded is not False:
            raise CommandError("That text was already posted." if succeeded else _MAY_BE_POSTED)

    # The journal does not tell a refusal from a lost answer, and parallel frames can race.
    digest = hashlib.sha256(" ".join([call.run_id, *text.split()]).encode()).hexdigest()
    attempt = home.of_workspace(Path(settings.workspace), "tweets-1") / digest
    try:
        attempt.touch(0o600, exist_ok=False)
    except FileExistsError:
        raise CommandError(f"That text was sent before. {_MAY_BE_POSTED}") from None
    try:
        return f"Posted: https://x.com/i/status/{_post(environment, text)}"
    except _NotPostedError:
        attempt.unlink()
        raise


def _post(environment: Environment, text: str) -> str:
    """Send the request once, and return the id of the post."""
    import httpx
    from oauthlib.oauth1 import Client

    url = f"{(environment.get('X_API_URL') or 'https://api.x.com').rstrip('/')}/2/tweets"
    key, secret, token, token_secret = (environment.key_for("X_API_URL", *n) or "" for n in X_KEYS)
    try:
        # A JSON body is no part of an OAuth 1.0a signature.
        _, headers, _ = Client(key, secret, token, token_secret).sign(url, "POST")
        request = httpx.Request("POST", url, headers=headers, json={"text": text})
    except (ValueError, httpx.InvalidURL) as error:
        raise _NotPostedError(f"Nothing was posted: X_API_URL is not a URL ({error}).") from error
    try:
        with httpx.Client(timeout=TIMEOUT_SECONDS) as client:
            response = client.send(request)
    except (httpx.ConnectError, httpx.ConnectTimeout, httpx.UnsupportedProtocol) as error:
        raise _NotPostedError(f"Nothing was posted: cannot reach {url} ({error}).") from error
    except httpx.HTTPError as error:
        raise CommandError(f"X did not answer ({error}). {_MAY_BE_POSTED}") from error

    if response.is_client_error:
        raise _NotPostedError(f"X refused the post ({response.status_code}): {_reason(response)}")
    with suppress(ValueError, LookupError, TypeError):
        return str(response.json()["data"]["id"])
    raise CommandError(f"X answered {response.status_code}, with no post's id. {_MAY_BE_POSTED}")


def _reason(response: "httpx.Response") -> str:
    if response.status_code == 401:
        return "it does not accept the user's keys."
    with suppress(ValueError, LookupError, TypeError):
        problem = response.json()
        said = problem["errors"][0]["message"] if "errors" in problem else problem["detail"]
        return one_line(str(said), 300)
    return one_line(response.text, 300)
