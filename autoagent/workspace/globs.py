"""Globs as a shell reads them, with `**` and braces."""

from collections.abc import Callable, Sequence
from unicodedata import normalize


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
