"""Which values are secret, and the placeholders that stand for them in what is shown and stored."""

import hmac
import re
import threading
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from autoagent.core import credentials
from autoagent.core.placeholder_store import PlaceholderStore

# Of a variable, a header or a flag. AUTH_URL and PATH are not secrets.
SECRET_NAME = re.compile(
    r"(?:keys?|token|secret|password|passwd|pass|credentials?|cookies?|(?<![a-z])pat)"
    r"(?:[\W_]|$|(?-i:(?<=[a-z])[A-Z]))|auth(?:orization|entication)?(?:[-_]?header)?$"
    r"|^AUTOAGENT_NOTIFY$|^ANTHROPIC_CUSTOM_HEADERS$",
    re.I,
)
REDACTED = "[secret]"
"""For a key that has no name, and all that release 7841b27 wrote."""
ANY_PLACEHOLDER = re.compile(r"\[secret(?::[\w-]+(?:#\d+)?)?\]", re.ASCII)
_DIGEST_PLACEHOLDER = re.compile(r"\[secret:[a-z]+_[0-9a-f]{12}\]")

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
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s@]+)@")
# Shorter values, and plain words such as the dummy key "ollama", would blank ordinary text.
_SHORTEST_SECRET = 8
_PLAIN = re.compile(r"[a-z]{,15}|[A-Z]{,15}")
_WORD = re.compile(r"[\w+/-]{6,}={,2}")
_ORDINARY = re.compile(r"[A-Z]?[a-z_. -]+|[A-Z_]+|[\d.,]{,15}|\d{4}-\d\d-\d\d[\dTZ :.+-]*")
_UNQUOTED = re.compile(r"[^\s\"'`]{6,}")
# Each is sought in every text, so the number is bounded. The oldest are dropped.
_MOST_REMEMBERED = 300
_LARGEST_NOTICED_BYTES = 1_000_000


class Secrets:
    """The value of a variable is shown by its name. A credential found in a text has a digest."""

    def __init__(self) -> None:
        self._placeholders: dict[str, str] = {}
        """By value, the longest first. Replaced whole, since other threads read it."""
        self._remembered: dict[str, None] = {}
        """Found values that their own shape would not give away. Also replaced whole."""
        self._hidden: dict[str, str] = {}
        """The placeholder of each found value that has been given one."""
        self._spoken: set[str] = set()
        self._store = PlaceholderStore(None)
        self._lock = threading.Lock()

    def keep_in(self, folder: Path) -> None:
        """With the same folder, another process gives a value the same placeholder."""
        if folder != self._store.folder:
            self._store, self._hidden = PlaceholderStore(folder), {}

    def __iter__(self) -> Iterator[str]:
        return iter(self._placeholders)

    def known(self) -> list[str]:
        """Every value that is masked wherever it stands."""
        return [*self._placeholders, *self._remembered]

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

    def notice(self, data: bytes) -> None:
        """Remember a file's credentials, to know them where only a part of it is shown."""
        if len(data) <= _LARGEST_NOTICED_BYTES:
            self.mask(data.decode(errors="replace"))

    def allow(self, text: str) -> None:
        """Leave readable what the user told the model, or what the model made up for a test."""
        values = {text[start:end] for start, end in credentials.find(text)}
        values.update(word for word in _WORD.findall(text) if not word.isalpha())
        self._spoken.update(value for value in values if value not in self._hidden)

    def mask(self, text: str) -> str:
        if len(text) < _SHORTEST_SECRET:
            return text
        text = self.mask_variables(text)
        pieces, done, found = [], 0, []
        for start, end in credentials.find(text):
            value = text[start:end]
            if value not in self._spoken:
                pieces += [text[done:start], self._hide(value)]
                found.append(value)
                done = end
        if found:
            self._remember(list(dict.fromkeys(found)))
            text = "".join([*pieces, text[done:]])
        return _replaced(text, [value for value in self._remembered if value in text], self._hide)

    def mask_variables(self, text: str) -> str:
        """Only the values of the user's variables: for what the user means the model to read."""
        known = self._placeholders
        present = [value for value in known if value in text]
        for value in present:
            self._store.add_name(known[value])
        return _replaced(text, present, known.__getitem__)

    @property
    def has_hidden_any(self) -> bool:
        return bool(self._hidden or self._placeholders)

    def placeholders_in(self, text: str) -> list[str]:
        """Those that stand for a value, here or in an earlier process."""
        return [
            found
            for found in dict.fromkeys(ANY_PLACEHOLDER.findall(text))
            if _DIGEST_PLACEHOLDER.fullmatch(found)
            or found in self._placeholders.values()
            or self._store.has_name(found)
        ]

    def unmask(self, text: str, source: str) -> str:
        """Put back each value that `source` holds."""
        if not (wanted := set(self.placeholders_in(text))):
            return text
        values = {p: v for v, p in self._placeholders.items() if p in wanted and v in source}
        for value in self._candidates(source) if wanted - values.keys() else ():
            if (placeholder := self._placeholder(value)) in wanted:
                values[placeholder] = value
                if len(values) == len(wanted):
                    break
        return ANY_PLACEHOLDER.sub(lambda found: values.get(found[0], found[0]), text)

    def _candidates(self, source: str) -> Iterator[str]:
        """The likeliest first. An earlier process may have known a value from another file."""
        yield from (source[start:end] for start, end in credentials.find(source))
        yield from (value for value in self._remembered if value in source)
        yield from {*_WORD.findall(source), *_UNQUOTED.findall(source)}

    def _placeholder(self, value: str) -> str:
        # Keyed, or whoever sees the digest could try passwords against it.
        digest = hmac.digest(self._store.key, value.encode(errors="surrogatepass"), "sha256")
        return f"[secret:{credentials.kind_of(value) or 'value'}_{digest.hex()[:12]}]"

    def _hide(self, value: str) -> str:
        if not (placeholder := self._hidden.get(value)):
            placeholder = self._hidden[value] = self._placeholder(value)
        return placeholder

    def _remember(self, values: list[str]) -> None:
        # Words, numbers and dates are hidden only where they stand as a password: data has them.
        new = [
            value
            for value in values[-_MOST_REMEMBERED:]
            if len(value) >= _SHORTEST_SECRET
            and not (credentials.kind_of(value) or _ORDINARY.fullmatch(value))
        ]
        with self._lock:
            kept = dict.fromkeys([*reversed(new), *self._remembered])
            self._remembered = dict.fromkeys(list(kept)[:_MOST_REMEMBERED])


def _replaced(text: str, values: list[str], placeholder: Callable[[str], str]) -> str:
    if not values:
        return text
    # One pass that steps over placeholders: a secret may be part of another's name.
    longest_first = map(re.escape, sorted(values, key=len, reverse=True))
    pattern = "|".join([ANY_PLACEHOLDER.pattern, *longest_first])
    wanted = set(values)
    return re.sub(pattern, lambda m: placeholder(m[0]) if m[0] in wanted else m[0], text)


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
    if credentials.kind_of(value) or "PRIVATE KEY-----" in value:
        return True
    if not SECRET_NAME.search(name) or _LOCATOR.search(name) or credentials.is_path(value):
        return False
    return bool(_CREDENTIAL.search(name)) or not credentials.is_data(value)
