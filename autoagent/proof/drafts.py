"""The user's uncommitted work that the run's commits hold, though nobody asked for that."""

import re

from autoagent.proof.evidence import Evidence

_SENTENCE_END = re.compile(r"[.!?;](?:\s|$)|\n")
# Only an order counts, as in "Commit ..." or "... and commit ...".
_COMMIT = re.compile(r"(?:^|,|\b(?:and|then|please|also|first)\b)\s*(?:commit|check in)\b", re.I)
_EXCLUDES = re.compile(
    r"\b(?:not|never|except|excluding|without|leav(?:e|ing)|keep(?:ing)?|ignor(?:e|ing)"
    r"|skip(?:ping)?|apart from|other than|besides|but)\b|n['’]t\b",
    re.I,
)
_NEXT_ORDER = re.compile(r"\b(?:then|after|before|so that)\b", re.I)
_ALL_WORK = re.compile(
    r"\s+(?:everything|all(?: (?:the )?(?:changes|files|work))?\s*(?:$|,|and\b|to\b)"
    r"|what(?:ever)? (?:I|is)\b|(?:all )?(?:my|our)\b"
    r"|(?:(?:the|all|any) )?(?:uncommitted|pending|(?:un)?staged|outstanding|drafts?)\b(?!\.\w)"
    r"|the (?:current|existing) (?:changes|work)\b|the work(?:ing tree| in progress)\b)",
    re.I,
)
_REFERS_BACK = re.compile(r"\s+(?:it|them|both|these|those)\b", re.I)
_USERS_WORK = re.compile(
    r"\b(?:my|our) (?:\w+ )?(?:changes|edits|work|drafts?)\b|\buncommitted\b", re.I
)


def committed_drafts(evidence: Evidence) -> list[str]:
    commits = evidence.run.state.commits.values()
    paths = sorted({path for c in commits if c.branch is not None for path in c.drafts})
    said = "\n".join([evidence.goals, *evidence.messages.values()])
    return [path for path in paths if not asks_to_commit(said, path)]


def asks_to_commit(goals: str, path: str) -> bool:
    """A bare "and commit" means the run's own work. The user's last word on the file counts."""
    folders = [path[: found.end()] for found in re.finditer("/", path)]
    names = "|".join(map(re.escape, [path, path.rpartition("/")[2], *folders]))
    name = re.compile(rf"(?<![\w.-])(?:{names})(?![\w-]|\.\w)")
    is_asked = False
    for sentence in _SENTENCE_END.split(goals):
        wanted, *excluded = _EXCLUDES.split(sentence, maxsplit=1)
        for verb in _COMMIT.finditer(wanted):
            before, after = wanted[: verb.start()], wanted[verb.end() :]
            after = _NEXT_ORDER.split(after)[0]
            is_meant = _REFERS_BACK.match(after) and (
                name.search(before) or _USERS_WORK.search(before)
            )
            is_asked |= bool(name.search(after) or _ALL_WORK.match(after) or is_meant)
        if excluded and (name.search(excluded[0]) or _USERS_WORK.search(excluded[0])):
            is_asked = False
    return is_asked
