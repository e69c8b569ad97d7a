"""Spotting file names in prose."""

import re

_EXTENSIONS = (
    "txt|md|rst|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|xml|html?|css|log|py|ipynb|js|ts|sh|sql"
    "|tex|xlsx|docx|pptx|pdf|png|jpe?g|gif|svg|mp3|wav|zip|dat|out|rs|go|java|cpp"
    "|tsx|jsx|mjs|rb|php|kt|swift|odt|ods|odp|xls|webp|eml|ics|parquet|sqlite|db"
)
_URL = re.compile(r"\w{2,10}://\S+")
# Chinese has no spaces, so a name in one script ends where the other begins.
_PART = r"(?:[^\W\u2e80-\u9fff]|[.-]){1,100}"
_BARE = r"(?-i:README|LICENSE|VERSION|CHANGELOG|AUTHORS|Makefile|Dockerfile|\.gitignore)"
# Left for `re` to compile on first use: it takes 15 ms, and a first request seldom needs it.
_NAME = (
    rf"(?i)(?<![A-Za-z0-9_./*@-])((?:{_PART}/){{0,10}}(?:{_PART}\.(?:{_EXTENSIONS})|{_BARE}))"
    r"(?![A-Za-z0-9_(]|\.\w)"
)
_QUOTED = re.compile(
    r"""(?<!\w)["'](?!python|cat |node |sh |bash )"""
    rf"""([\w-]{{1,40}}(?: [\w-]{{1,40}}){{1,2}}\.(?:{_EXTENSIONS}))["']"""
)
_SPACE = "\u01c0"  # A letter that stands in for a space while names are matched.
_NOT_FILES = re.compile(
    r"[A-Z][A-Za-z0-9]*\.js|(?:node|next|vue|three|chart)\.js|console\.log|System\.out"
)


def unspaced_names(text: str) -> list[str]:
    """Names in Chinese or Japanese, each with as much of its sentence as may belong to it."""
    pattern = rf"[\w-]{{,40}}[\u2e80-\u2fff\u3040-\u9fff]\.(?:{_EXTENSIONS})(?![A-Za-z0-9])"
    return [] if text.isascii() else re.findall(pattern, _URL.sub(" ", text))


def file_names(text: str, *, strict: bool = False) -> list[str]:
    """The names with a common extension, once each, in order.

    With `strict`, not words such as README, which people also say for README.md.
    """
    # A name with spaces is known by its quotes, unless it is a command line.
    text = _QUOTED.sub(lambda found: found[1].replace(" ", _SPACE), _URL.sub(" ", text))
    names = (name.removeprefix("./").replace(_SPACE, " ") for name in re.findall(_NAME, text))
    found = dict.fromkeys(name for name in names if not _NOT_FILES.fullmatch(name))
    return [name for name in found if "." in name or not strict]
