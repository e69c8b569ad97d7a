"""Which values are secret, and the placeholders that stand for them in what is shown and stored."""

import os
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from typing import Any

# Of a variable, a header or a flag. AUTH_URL and PATH are not secrets.
SECRET_NAME = re.compile(
    r"(?:keys?|token|secret|password|passwd|pass|credentials?|cookies?|(?<![a-z])pat)"
    r"(?:[\W_]|$|(?-i:(?<=[a-z])[A-Z]))|auth(?:orization|entication)?(?:[-_]?header)?$"
    r"|^AUTOAGENT_NOTIFY$",
    re.I,
)
KEY_SHAPES = re.compile(
    r"\b(?:sk-|gh[pousr]_|github_pat_|hf_|xox[abp]-|AKIA|AIza)"
    r"(?=[\w-]{,200}\d|[A-Za-z]{16})[\w-]{16,}"
    r"|-----BEGIN [A-Z ]{,20}PRIVATE KEY-----(?:[\w+/=\s:,\\]|-(?!----))*"
    r"(?:-----END [A-Z ]{,20}PRIVATE KEY-----)?",
    re.ASCII,
)
REDACTED = "[secret]"
"""For a key that has no name, and all that release 7841b27 wrote."""
ANY_PLACEHOLDER = re.compile(r"\[secret(?::[\w-]+(?:#\d+)?)?\]", re.ASCII)

# Names that say where a secret is, or what it is called.
_LOCATOR = re.compile(r"(?:path|file|dir|folder|name|prefix|suffix)s?$", re.I)
# Names that mean a credential, whatever the value looks like. PARTITION_KEY is none.
_CREDENTIAL = re.compile(
    r"(?:password|passwd|secret|credential)(?!.*(?:ur[li]|endpoint|field|type|algorithm|policy)$)"
    r"|(?:token|(?<![a-z])pa(?:ss|t)|cookie|auth(?:orization|entication)?(?:[-_]?header)?"
    r"|(?:api|access|account|admin|app|auth|client|consumer|deploy|encryption|jwt|licen[cs]e"
    r"|master|private|service|session|signing|ssh)[-_]?key)s?"
    r"(?:[-_]?(?:\d+|value|dev|test|staging|prod|production|live|old|new))*$"
    r"|^AUTOAGENT_NOTIFY$",
    re.I,
)
_WORD = re.compile(
    r"(?:[A-Z]?[a-z]{1,15}(?:[A-Z][a-z]{2,15}|Id|ID|At|By|On|Of|To|No)*|[A-Z]{1,15})\d{,2}"
)
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Shorter values, and plain words such as the dummy key "ollama", would blank ordinary text.
_SHORTEST_SECRET = 8
_PLAIN = re.compile(r"[a-z]{,15}|[A-Z]{,15}")


class Secrets:
    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        """By value, the longest first. Replaced whole, since other threads read it."""
        self._lock = threading.Lock()

    def __iter__(self) -> Iterator[str]:
        return iter(self._placeholders)

    def learn(self, values: Mapping[str, str]) -> None:
        """Take in those of the values that look like keys or passwords."""
        found = [(name, v.strip()) for name, v in values.items() if _is_secret(name, v.strip())]
        found += [(name, p) for name, v in values.items() for p in _URL_PASSWORD.findall(v)]
        with self._lock:
            known = dict(self._placeholders)
            for name, value in sorted(found):
                if len(value) >= _SHORTEST_SECRET and not _PLAIN.fullmatch(value):
                    label = "[secret:" + (re.sub(r"(?a)\W+", "_", name).strip("_")[:40] or "_")
                    twins = sum(re.split(r"[#\]]", other)[0] == label for other in known.values())
                    known.setdefault(value, f"{label}#{twins + 1}]" if twins else f"{label}]")
            self._placeholders = dict(sorted(known.items(), key=lambda pair: -len(pair[0])))

    def mask(self, text: str) -> str:
        known = self._placeholders
        if not (present := [value for value in known if value in text]):
            return text
        # One pass that steps over placeholders: a secret may be part of another's name.
        pattern = "|".join(map(re.escape, [*known.values(), *present]))
        return re.sub(pattern, lambda found: known.get(found[0], found[0]), text)

    def placeholders_in(self, text: str) -> list[str]:
        return [placeholder for placeholder in self._placeholders.values() if placeholder in text]

    def unmask(self, text: str, may: Callable[[str], bool]) -> str:
        """Put back each value that `may` allows."""
        values = {p: value for value, p in self._placeholders.items() if p in text and may(value)}
        return ANY_PLACEHOLDER.sub(lambda found: values.get(found[0], found[0]), text)


def in_texts(data: Any, change: Callable[[str], str]) -> Any:
    """JSON-like data, with `change` applied to each text in it."""
    if isinstance(data, str):
        return change(data)
    if isinstance(data, list | tuple):
        return [in_texts(item, change) for item in data]
    if isinstance(data, dict):
        return {in_texts(key, change): in_texts(value, change) for key, value in data.items()}
    return data


def _is_secret(name: str, value: str) -> bool:
    if KEY_SHAPES.fullmatch(value):
        return True
    if not SECRET_NAME.search(name) or _LOCATOR.search(name) or _is_path(value):
        return False
    return bool(_CREDENTIAL.search(name)) or not _is_made_of_words(value)


def _is_made_of_words(value: str) -> bool:
    """As a column, an address or a list of hosts is, and a generated key is not."""
    parts = [part for part in re.findall(r"[^\W_]+", value) if not re.fullmatch(r"\d{,5}", part)]
    if not parts:
        return "." in value
    return all(_WORD.fullmatch(part) or not part.isascii() for part in parts)


def _is_path(value: str) -> bool:
    """As in `SSH_KEY`. A key in base64 may start with a slash too."""
    return value.startswith("~/") or (
        value.startswith("/") and os.path.isdir("/" + (value.split("/")[1] or "-"))
    )
