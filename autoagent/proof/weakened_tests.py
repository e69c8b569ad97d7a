"""Changes that could make tests pass without the work being done."""

import re
from collections import Counter
from collections.abc import Iterable

from autoagent.proof.evidence import Evidence

_TEST_PATH = re.compile(
    r"(?:^|/)(?:tests?|specs?|__tests__|testing|testdata)/|(?:^|/)tests?(?:_[^/]*)?\.\w+$"
    r"|[._-](?:test|spec)s?\.\w+$|[a-z]Tests?\.\w+$"
)
_SETTINGS_FILE = re.compile(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|tox\.ini|noxfile\.py|(?:site|user)customize\.py"
    r"|(?:pytest|unittest)\.py|(?:jest|vitest|karma|playwright|cypress)\.(?:config|conf|setup)\.\w+"
    r"|\.mocharc[.\w]*|\.rspec|phpunit\.xml[.\w]*)$"
)
# In files that serve other ends too, only the part about tests counts.
_SETTINGS_PART = {
    "pyproject.toml": r"^\[tool\.(?:pytest|tox)\b.*?(?=^\[|\Z)",
    "setup.cfg": r"^\[tool:pytest\].*?(?=^\[|\Z)",
    "package.json": r'"(?:pre|post)?test[\w:]*"\s*:\s*"(?:[^"\\]|\\.)*"'
    r'|"(?:jest|mocha)"\s*:\s*\{.*?\}',
    "Makefile": r"^(?:test|check)[\w-]*:.*?(?=^\S|\Z)",
    "Cargo.toml": r"^(?:auto|doc)?tests?\s*=[^\n]*",
}
_SOURCE = re.compile(r"\.(?:py|[cm]?[jt]sx?|rs|go|java|kt|rb|php|cs|c|cc|cpp|swift|sh|exs?)$")
_COMMENT = re.compile(r"^\s*(?:#(?!\[)|//).*", re.M)
_TEST = re.compile(
    r"\bdef test|\b(?:it|test)(?:\.each)?\s*[(`'\"]|#\[(?:\w+::)?test|\bfunc Test|@Test"
)
_SKIP = re.compile(
    r"\b(?:skip(?:if|If|Unless|Test)?|xfail|expectedFailure|importorskip)\b|\.(?:only|todo)\s*\("
    r"|\bx(?:it|test|describe)\s*\(|#\[ignore|\bt\.Skip|@(?:Disabled|Ignore)|__test__"
    r"|except\s*(?:AssertionError|Exception|BaseException)?:|(?:def test.*:|=> \{)\s+return\b"
)
_ASSERTION = re.compile(
    r"^.*(?:\bassert|\.assert|\bexpect\s*\(|\braises\(|\bt\.(?:Error|Fatal)).*", re.M
)
_TOKEN = re.compile(r"""(["'])((?:(?!\1).)*)\1|(\d[\d.]*|\w+|[<>=!]=*|[-+])""")
_MEANINGFUL = re.compile(r"\d.*|\W+|(?:assert|to[A-Z]).*|[Tt]rue|[Ff]alse|None|null|not|or|in|is")


def is_test(path: str) -> bool:
    return bool(_TEST_PATH.search(path))


def is_source(path: str) -> bool:
    return bool(_SOURCE.search(path))


def is_test_setting(path: str) -> bool:
    return bool(_SETTINGS_FILE.search(path)) or path.rpartition("/")[2] in _SETTINGS_PART


def weakened_tests(evidence: Evidence) -> list[str]:
    """Tests may move between files, so each loss is set against what all the files gained."""
    texts = {
        path: tuple(_COMMENT.sub("", evidence.text(s)) for s in (change.before, change.after))
        for path, change in evidence.changes.items()
        if is_source(path) and (is_test(path) or path.endswith(".rs"))
    }
    old, new = ("\n".join(pair[side] for pair in texts.values()) for side in (0, 1))
    lost = _assertions(old) - _assertions(new)
    fewer = len(_TEST.findall(new)) < len(_TEST.findall(old))
    found = []
    for path, (before, after) in texts.items():
        if (lost & (_assertions(before) - _assertions(after))) or (
            fewer and len(_TEST.findall(after)) < len(_TEST.findall(before))
        ):
            found.append(f"{path} ({'tests removed or changed' if after else 'deleted'})")
        elif before and is_test(path) and len(_SKIP.findall(after)) > len(_SKIP.findall(before)):
            found.append(f"{path} (tests skipped)")
    return found


def _assertions(text: str) -> Counter[tuple[str, ...]]:
    """Each by its values and operators alone, so that renaming a function changes none."""
    return Counter(
        tuple(
            quoted or word
            for quote, quoted, word in _TOKEN.findall(line[:500])
            if quote or _MEANINGFUL.fullmatch(word)
        )
        for line in _ASSERTION.findall(text)
    )


def changed_test_settings(evidence: Evidence) -> list[str]:
    """A new project needs new settings, so these count only where there were tests before."""
    found = []
    for path, change in evidence.changes.items():
        if part := _SETTINGS_PART.get(path.rpartition("/")[2]):
            texts = (evidence.text(state) for state in (change.before, change.after))
            old, new = ("".join(re.findall(part, text, re.M | re.S)).split() for text in texts)
            found += [path] * (old != new)
        elif _SETTINGS_FILE.search(path):
            found.append(path)
    return found if found and _has_old_tests(evidence, evidence.workspace.listing(20_000)) else []


def _has_old_tests(evidence: Evidence, paths: Iterable[str]) -> bool:
    changes = evidence.changes
    return any(is_test(p) and (p not in changes or changes[p].before) for p in (*paths, *changes))
