"""Globs, with `**` and braces."""

import fnmatch
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from unicodedata import normalize

from autoagent.core.errors import CommandError

_MOST_ALTERNATIVES = 200
_LONGEST_PATTERN = 1_000


def has_wildcards(pattern: str) -> bool:
    return not set(pattern).isdisjoint("*?[{")


def glob_matcher(patterns: Sequence[str]) -> Callable[[str], bool]:
    """Tests a path. A pattern with wildcards and no slash matches a name at any depth.

    Each also matches itself, as `app/[id]/page.ts` is more often a name than a glob.
    """
    exact = {normalize("NFC", pattern) for pattern in patterns}
    if not (globs := [pattern for pattern in exact if has_wildcards(pattern)]):
        return lambda path: normalize("NFC", path) in exact
    from wcmatch import glob

    flags = glob.GLOBSTAR | glob.BRACE | glob.DOTGLOB | glob.MATCHBASE
    compiled = glob.compile([*globs, *(g.replace("[", r"\[") for g in globs)], flags=flags, limit=0)
    return lambda path: (name := normalize("NFC", path)) in exact or compiled.match(name)


class NamePattern:
    """A search's pattern, read generously: a part of a name will do, and `*` crosses folders."""

    def __init__(self, pattern: str | None, start: str) -> None:
        """A pattern with a slash counts from the workspace, or from the folder `start`."""
        self._start = f"{_folded(start)}/"
        self._globs: list[str] = []
        for choice in _alternatives(_folded(pattern).removeprefix("./")) if pattern else ():
            literal = choice.replace("[", "[[]")  # As in app/[id]/page.ts.
            self._globs += [choice, literal] if set(choice) & set("*?[") else []
            self._globs += [] if set(choice) & set("*?") else [f"*{literal}*"]
        spellings = {s for glob in self._globs for s in (glob, glob.replace("**/", ""))}
        self._by_name, self._by_path = (
            re.compile(
                "|".join(fnmatch.translate(s) for s in spellings if ("/" in s) is deep) or "(?!)"
            ).match
            for deep in (False, True)
        )

    @property
    def takes_all(self) -> bool:
        return not self._globs

    def matches(self, path: str) -> bool:
        if self.takes_all:
            return True
        path = _folded(path)
        by_path = self._by_path(path) or self._by_path(path.removeprefix(self._start))
        return bool(by_path or self._by_name(path.rpartition("/")[2]))

    def name_globs(self) -> list[str]:
        """Globs that the name of every match fits, for ripgrep to narrow its walk; or none."""
        ends = []
        for glob in self._globs:
            plain = r"[a-z0-9_. -]+"
            end = re.search(rf"{plain}$" if "/" in glob else rf"{plain}\*?$", glob)
            if not end or not glob.isascii():
                return []
            ends.append("*" + re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", end[0]))
        return ends


def _folded(name: str) -> str:
    return name.lower() if name.isascii() else normalize("NFC", name).casefold()


def _alternatives(pattern: str) -> list[str]:
    import bracex

    if len(pattern) <= _LONGEST_PATTERN:
        with suppress(bracex.ExpansionLimitException, RecursionError):
            return bracex.expand(pattern, limit=_MOST_ALTERNATIVES) or [pattern]
    raise CommandError(
        f"pattern takes at most {_LONGEST_PATTERN:,} characters, and {_MOST_ALTERNATIVES} choices."
    )
