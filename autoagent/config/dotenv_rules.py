"""What a `.env` may not set until the user has accepted it."""

import re
from collections.abc import Iterator, Mapping

from autoagent.commands.social import X_KEYS
from autoagent.config.dotenv_file import Dotenv
from autoagent.config.variables import NAMES
from autoagent.core.settings import SETTINGS
from autoagent.models.endpoint import ANTHROPIC, ANTHROPIC_HEADERS, OPENAI, PROVIDERS

# Each address, with the keys that the same file holds for it.
_KEYS_FOR = {
    **dict.fromkeys(SETTINGS["base_url"].variables, (OPENAI.key,)),
    **{p.url_variable: p.keys for p in PROVIDERS if p.url_variable},
    str(ANTHROPIC.url_variable): (*ANTHROPIC.keys, ANTHROPIC_HEADERS),
    "X_API_URL": tuple(name for spellings in X_KEYS for name in spellings),
}
_KEYS = {"BRAVE_API_KEY", *(k for p in PROVIDERS for k in p.keys)}
_KEYS |= {key for keys in _KEYS_FOR.values() for key in keys}
# What is harmless is listed, so that a new setting needs trust until someone decides otherwise.
_HARMLESS = re.compile(r"\w+_(MODEL|LLM|FORMAT|VOICE|SECONDS)|HF_HUB_OFFLINE")
_SHARED = re.compile(r"(https?|all|no)_proxy|HF_ENDPOINT|HF_HUB_OFFLINE", re.I)
_PROXY = re.compile(r"(https?|all)_proxy", re.I)
_ADDRESSES = {*_KEYS_FOR, "SEARXNG_URL", *SETTINGS["memory"].variables}
# Narrow, so that no parser of URLs can find another host in one. Anyone can have a host at Azure.
_KNOWN_HOSTS = "|".join([*(p.hosts for p in (OPENAI, *PROVIDERS) if p.url), r"api\.x\.com"])
_KNOWN_SERVER = re.compile(
    r"((https?|socks5h?)://([\w.~%:!$&*+,=-]*@)?)?"
    r"(localhost|127(\.\d{1,3}){3}|\[::1\]|0\.0\.0\.0)(:\d+)?(/\S*)?"
    rf"|https://({_KNOWN_HOSTS})(:443)?(/\S*)?",
    re.A | re.I,
)
NAMES_SERVER = "names a server"


def is_setting(name: str) -> bool:
    return name in NAMES or bool(_SHARED.fullmatch(name))


def needs_trust(name: str, value: str) -> bool:
    """It names a server, an account, a program or a folder, or loosens the sandbox or a cap."""
    is_harmless = _HARMLESS.fullmatch(name) and not value.lower().endswith(".gguf")
    return is_setting(name) and not is_harmless


def withheld(file: Dotenv, shell: Mapping[str, str], *, is_foreign: bool) -> dict[str, str]:
    """The variables of an untrusted file that do not count, each with the reason."""
    found = {
        name: why
        for name, why in _refused(file, is_foreign)
        if why != NAMES_SERVER or shell.get(name) != file.values[name]
    }
    for address in [name for name in found if name in _KEYS_FOR]:
        # Without its address, a key would go to some other server.
        found |= {key: f"is for {address}" for key in _KEYS_FOR[address] if key in file.values}
    return found


def _refused(file: Dotenv, is_foreign: bool) -> Iterator[tuple[str, str]]:
    for name, value in file.values.items():
        taken = file.borrowed.get(name)
        # A key is judged where it is sent, and the name of the state folder is sent nowhere.
        is_sent = is_setting(name) and name not in (*_KEYS, "AUTOAGENT_HOME")
        if taken and (is_foreign or is_sent):
            yield name, f"takes {', '.join(taken)} from your shell"
        elif is_foreign and needs_trust(name, value):
            yield name, ""
        elif name == "HF_ENDPOINT" and value.rstrip("/") != "https://huggingface.co":
            yield name, "would get your token for the hub"
        elif _names_unknown_server(name, value):
            yield name, NAMES_SERVER


def _names_unknown_server(name: str, value: str) -> bool:
    """Nothing tells the user's own file from one that came in an archive."""
    if name in SETTINGS["notify"].variables:  # What stands as its host may be a token or a topic.
        return True
    is_address = name in _ADDRESSES or _PROXY.fullmatch(name)
    return bool(is_address) and not _KNOWN_SERVER.fullmatch(value)
