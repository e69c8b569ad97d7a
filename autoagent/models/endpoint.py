"""Which server to ask for a model, in which protocol, and with which key."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from ipaddress import ip_address
from itertools import product
from urllib.parse import urlsplit

from autoagent.core.credentials import is_data
from autoagent.core.environment import PLACEHOLDER, TRUST_CURE, Environment
from autoagent.core.errors import UsageError
from autoagent.core.model import Api
from autoagent.core.secrets import SECRET_NAME
from autoagent.core.settings import SETTINGS, Option, Settings

OPENAI_URL = "https://api.openai.com/v1"
DEFAULT_MODEL = "gpt-6.1-terra"
EMBEDDED = "local"
ANTHROPIC_TOKEN, ANTHROPIC_HEADERS = "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_CUSTOM_HEADERS"


@dataclass(frozen=True)
class Provider:
    name: str
    key: str
    """The variable that holds it."""
    hosts: str
    """A pattern for its own hosts."""
    url: str | None
    example: str
    models: str = "(?!)"
    """A pattern for the start of its models' names. What group 1 matches is not sent."""
    api: Api = "chat"
    url_variable: str | None = None
    key_shape: str = "(?!)"
    """A pattern for the start of a key that no other service issues."""
    spellings: tuple[str, ...] = ()
    """If its maker's SDK reads the key from several variables: those, the strongest first."""

    @property
    def keys(self) -> tuple[str, ...]:
        return self.spellings or (self.key,)

    def is_at(self, url: str) -> bool:
        parts = urlsplit(url)
        return parts.scheme == "https" and bool(re.fullmatch(self.hosts, parts.hostname or ""))


OPENAI = Provider(
    "openai",
    "OPENAI_API_KEY",
    r"(\w+\.)?api\.openai\.com",
    OPENAI_URL,
    DEFAULT_MODEL,
    api="responses",
    key_shape=r"sk-(proj-|svcacct-|admin-|None-|[\w-]*T3BlbkFJ)",
)
ANTHROPIC = Provider(
    "anthropic",
    "ANTHROPIC_API_KEY",
    r"api\.anthropic\.com",
    "https://api.anthropic.com",
    "claude-sonnet-5-5",
    "claude-",
    "messages",
    "ANTHROPIC_BASE_URL",
    "sk-ant-",
    ("ANTHROPIC_API_KEY", ANTHROPIC_TOKEN),
)
AZURE = Provider(
    "azure",
    "AZURE_OPENAI_API_KEY",
    r"[\w-]+\.(openai|cognitiveservices|services\.ai)\.azure\.com",
    None,
    "azure/DEPLOYMENT",
    "(azure/)",
    "responses",
    "AZURE_OPENAI_ENDPOINT",
)
PROVIDERS = (
    ANTHROPIC,
    Provider(
        "gemini",
        "GEMINI_API_KEY",
        r"generativelanguage\.googleapis\.com",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "gemini-3.8-flash",
        "gemini-",
        key_shape="AIza",
        spellings=("GOOGLE_API_KEY", "GEMINI_API_KEY"),
    ),
    Provider(
        "deepseek",
        "DEEPSEEK_API_KEY",
        r"api\.deepseek\.com",
        "https://api.deepseek.com",
        "deepseek-flash",
        "deepseek-",
    ),
    Provider(
        "dashscope",
        "DASHSCOPE_API_KEY",
        r"dashscope(-intl|-us)?\.aliyuncs\.com",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "qwen-plus",
        "qwen",
    ),
    Provider(
        "openrouter",
        "OPENROUTER_API_KEY",
        r"openrouter\.ai",
        "https://openrouter.ai/api/v1",
        "openrouter/MAKER/NAME",
        # "openrouter/auto" is the whole name of one of its own.
        "(openrouter/)(?=.*/)|openrouter/",
        key_shape="sk-or-",
    ),
    AZURE,
)
_BASE_URL = SETTINGS["base_url"].variables
_LOCAL_NAME = re.compile(r"[^.]+|.*\.(localhost|local|lan|internal|home\.arpa)")


@dataclass(frozen=True)
class Endpoint:
    base_url: str
    api_key: str | None = field(default=None, repr=False)
    key_source: str | None = None
    provider: Provider | None = None
    kept_back: str | None = None
    """Why a key that is set does not go there, and the cure."""
    is_trusted: bool = True
    """If not, it gets none of the headers that the shell's OPENAI_ variables give."""
    has_key_header: bool = False
    """One of the user's own headers holds a key."""
    token: str | None = field(default=None, repr=False)
    """For Anthropic's protocol: sent as a bearer's. With no other key, it is `api_key` too."""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def is_local(self) -> bool:
        """On this machine or a private network."""
        host = urlsplit(self.base_url).hostname or ""
        try:
            return not ip_address(host).is_global
        except ValueError:
            return bool(_LOCAL_NAME.fullmatch(host))

    @property
    def is_free(self) -> bool:
        has_login = _has_login(self.base_url)
        return self.is_local and not (self.api_key or self.has_key_header or has_login)

    @property
    def is_openai(self) -> bool:
        return self.provider is OPENAI

    @property
    def api(self) -> Api:
        """The protocol, unless the user names one."""
        return self.provider.api if self.provider else "chat"

    @property
    def address(self) -> str:
        """Its URL, without a user, a password or a query."""
        return re.sub(r"(?<=://)[^/]*@", "", self.base_url, count=1).split("?")[0]

    def name_of(self, model: str) -> str:
        """The model's name as this server knows it."""
        match = self.provider and re.match(self.provider.models, model)
        return model.removeprefix(match[1]) if match and match.lastindex else model


def is_embedded(model: str) -> bool:
    return model == EMBEDDED or (model.lower().endswith(".gguf"))


def provider_of(model: str) -> Provider | None:
    """The provider that a model's name points to."""
    return next((p for p in PROVIDERS if re.match(p.models, model)), None)


def find_endpoint(
    settings: Settings, environment: Environment, model: str | None = None
) -> Endpoint | None:
    """The server that the user has set up for a model, if any."""
    if url := environment.setting(settings, "base_url"):
        return _given(url, settings, environment)
    named = provider_of(model) if model else None
    if model and not named and settings.api == "messages":
        named = ANTHROPIC
    if named and _has_key(environment, named):
        return _own(named, environment)
    if _has_key(environment, OPENAI):
        return _own(OPENAI, environment)
    # A gateway or a local server may need no key.
    is_open = named is ANTHROPIC and environment.get("ANTHROPIC_BASE_URL")
    return _own(ANTHROPIC, environment) if is_open else None


def endpoint_apart(
    where: str | Provider | None, variable: str | None, settings: Settings, environment: Environment
) -> Endpoint | None:
    """A second server, by its address or its provider. `variable` names the key for it.

    It gets none of what was set for the run's own server. `None` if a provider has no key.
    """
    url = where if isinstance(where, str) else None
    if url and _has_login(url := _checked(url, "its name")):
        raise UsageError("The run's record would keep the key or password in its URL. Use key=.")
    if variable and not url:  # Many servers offer a model, so its name cannot place a key.
        like = where.url if isinstance(where, Provider) else None
        raise UsageError(f"With key=, name the key's server, as in NAME@{like or 'URL'}.")
    provider = where if isinstance(where, Provider) else None
    if url:
        provider = next((p for p in (OPENAI, *PROVIDERS) if p.is_at(url)), None)
        provider = None if provider is AZURE and not url.endswith("/openai/v1") else provider
    elif not provider:
        return None
    given = environment.setting(settings, "base_url")
    # Beside another server's address, OpenAI's variables are that server's.
    is_lent = bool(given and provider is OPENAI and not OPENAI.is_at(given))
    if variable:
        if not (key := _cleaned(environment.get(variable), environment, variable)):
            raise UsageError(f"{variable} is not set.")
        environment.secrets.learn({f"{variable.removesuffix('_API_KEY')}_API_KEY": key})
        return Endpoint(url or "", key, environment.source(variable), provider, is_trusted=False)
    own = _own(provider, environment) if provider and _has_key(environment, provider) else None
    if own and is_lent:
        is_its_own = re.match(OPENAI.key_shape, own.api_key or "")
        own = replace(own, is_trusted=False, has_key_header=False) if is_its_own else None
    if own and (not url or _origin(url) == _origin(own.base_url)):
        return replace(own, base_url=url or own.base_url)
    cure = "Name the variable that holds its key, as in key=MY_API_KEY."
    return Endpoint(url, None, None, provider, cure, is_trusted=False) if url else None


def unused_keys(environment: Environment) -> str:
    """Says which model each key that was found would serve. Empty if there is none."""
    return " ".join(
        f"{environment.source(p.key)} was found and is not used: "
        f"{Option('model', p.example)} would use it."
        for p in PROVIDERS
        if not PLACEHOLDER.fullmatch((environment.get(p.key) or "<unset>").strip())
    )


def _own(provider: Provider, environment: Environment) -> Endpoint:
    variable = provider.url_variable
    url = (variable and environment.get(variable)) or provider.url
    if url is None:
        raise UsageError(f"Set {variable} to your resource, as https://NAME.openai.azure.com.")
    url = _checked(url, environment.source(variable or "") or "")
    if provider is AZURE:
        url = re.sub(r"(/openai(/.*)?)?$", "/openai/v1", url, count=1)
    is_untrusted = bool(variable and environment.is_untrusted(variable))
    return _with_key(url, provider, provider, environment, is_untrusted)


def _given(url: str, settings: Settings, environment: Environment) -> Endpoint:
    """A provider's key goes along only if the address is that provider's, or was set for it."""
    variable = not settings.base_url and environment.source(*_BASE_URL)
    url = _checked(url, variable or Option("base_url"))
    if settings.base_url and urlsplit(url).password:
        raise UsageError(
            "The run's record would keep the password in ",
            Option("base_url"),
            ". Set OPENAI_BASE_URL instead.",
        )
    is_untrusted = not settings.base_url and environment.is_untrusted(*_BASE_URL)
    provider = None
    for each in (OPENAI, *PROVIDERS):
        is_own = each.is_at(url)
        # Any Azure customer has such a host, so the key is for the one that was set.
        own_url = (each.url_variable and environment.get(each.url_variable)) or ""
        is_set = _origin(own_url) == _origin(url)
        is_for_it = (is_own and each is not AZURE) or (
            is_set and (is_own or settings.api == each.api)
        )
        if is_for_it and _has_key(environment, each):
            return _with_key(url, each, each, environment, is_untrusted)
        provider = each if is_own else provider
    if provider is AZURE and not url.endswith("/openai/v1"):
        provider = None  # Its other paths speak only Chat Completions.
    return _with_key(url, provider, OPENAI, environment, is_untrusted)


def _with_key(
    url: str, provider: Provider | None, of: Provider, environment: Environment, is_untrusted: bool
) -> Endpoint:
    """With the first of the keys of `of` that may go there: the shell's, or the file's."""
    shell, file = environment.shell, environment.dotenv
    is_own = of is not AZURE and of.is_at(url)
    is_trusted = is_own or not is_untrusted or _is_set_in(shell, url, of)
    kept_back = None
    sent: dict[str, tuple[str, str | None]] = {}
    for place, variable in product((shell, file), of.keys):
        if not (key := _cleaned(place.get(variable), environment, variable)):
            continue
        source = environment.source(variable) if place is shell else f"{variable} (from .env)"
        owner = next((p for p in (OPENAI, *PROVIDERS) if re.match(p.key_shape, key)), None)
        if not is_trusted and (place is shell or not environment.in_file(variable)):
            kept_back = (
                f"An address from .env gets only a key that is written in that file, so {source} "
                f"was not sent. {TRUST_CURE}"
            )
        elif owner and not owner.is_at(url) and not _is_set_in(place, url, of):
            kept_back = (
                f"{source} is a key of {owner.name}'s own, so it was not sent elsewhere. If it is "
                f"for this server, set {of.url_variable or _BASE_URL[0]} in the same place."
            )
        else:
            sent.setdefault(variable, (key, source))
    own = None
    if of is ANTHROPIC:
        own = (environment.get if is_trusted else environment.in_file)(ANTHROPIC_HEADERS)
    headers = _checked_headers(own or "", environment)
    is_openais = is_trusted and provider in (None, OPENAI)
    all_headers = headers_in(shell.get("OPENAI_CUSTOM_HEADERS", "")) if is_openais else headers
    key, source = next(iter(sent.values()), (None, None))
    return Endpoint(
        url,
        key,
        source,
        provider,
        None if key else kept_back,
        is_trusted,
        any(SECRET_NAME.search(name) or not is_data(value) for name, value in all_headers.items()),
        sent[ANTHROPIC_TOKEN][0] if ANTHROPIC_TOKEN in sent else None,
        tuple(headers.items()),
    )


def headers_in(text: str) -> dict[str, str]:
    """One on each line, as `Name: value`."""
    parts = (line.partition(":") for line in text.splitlines())
    return {name.strip().lower(): value.strip() for name, _, value in parts if value.strip()}


def _checked_headers(text: str, environment: Environment) -> dict[str, str]:
    headers = headers_in(text)
    if not all(re.fullmatch(r"(\s*|\s*[\w.-]+\s*:[ -~\t]*)", x, re.A) for x in text.splitlines()):
        source = environment.source(ANTHROPIC_HEADERS)
        raise UsageError(f'{source} must hold one "Name: value" on each line, in ASCII.')
    environment.secrets.learn({name: value.split()[-1] for name, value in headers.items()})
    return headers


def _is_set_in(place: Mapping[str, str], url: str, of: Provider) -> bool:
    """Whether the shell, or the file, names this server beside that provider's key."""
    names = (of.url_variable, *_BASE_URL) if of.url_variable else _BASE_URL
    return any(_origin(place.get(name, "")) == _origin(url) for name in names)


def _has_login(url: str) -> bool:
    parts = urlsplit(url)
    return "@" in parts.netloc or bool(SECRET_NAME.search(parts.query))


def _origin(url: str) -> list[str]:
    return url.lower().split("/")[:3]


def _has_key(environment: Environment, provider: Provider) -> bool:
    return any(_cleaned(environment.get(name), environment, name) for name in provider.keys)


def _cleaned(key: str | None, environment: Environment, variable: str) -> str | None:
    key = (key or "").strip()
    if PLACEHOLDER.fullmatch(key):
        return None
    if not (key.isascii() and key.isprintable()):
        source = environment.source(variable)
        raise UsageError(f"The key in {source} holds characters that no key has. Paste it again.")
    return key or None


def _checked(url: str, source: str | Option) -> str:
    try:
        parts = urlsplit(url)
        is_http = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_http = False
    if not is_http:
        raise UsageError(
            f'"{url}" in ',
            source,
            " is not an http(s) address. Ollama's, for one, is http://localhost:11434/v1.",
        )
    return re.sub(r"(/chat/completions|(?<=/v1)/(responses|messages))?/*$", "", url, count=1)
