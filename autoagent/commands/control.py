"""Commands about the run itself."""

import json
import re
from collections import Counter
from math import log

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError
from autoagent.core.records import Outcome

_MATCHES = 8
_STEM = 5


@command(
    effect=Effect.READ, essential=True, reentrant=True, aliases=("finish", "goals_accomplished")
)
def task_complete(call: Call, reason: str) -> str:
    """Finish, once every goal is met. `reason` is your answer, or what you made."""
    call.complete(reason)
    return "Finished."


@command(effect=Effect.READ, essential=True, reentrant=True)
def give_up(call: Call, reason: str) -> str:
    """Stop, because the goals cannot be met. Say why."""
    call.end(Outcome(status="gave_up", reason=reason))
    return "Given up."


@command(effect=Effect.READ, essential=True, reentrant=True)
def read_result(call: Call, step: int, offset: int = 0) -> Output:
    """Read a step's whole result, a page at a time, from a character offset."""
    whole = call.result_of(step)
    if not 0 <= offset <= len(whole):
        raise CommandError(f"The offset must be from 0 to {len(whole)}, the result's length.")
    rest = whole[offset:]
    size = max(call.fitting(rest, call.result_tokens - 50), 1)
    more = f"\n[Next page: read_result(step={step}, offset={offset + size}) of {len(whole):,}]"
    return Output(rest[:size] + more * (size < len(rest)), value=rest)


@command(effect=Effect.READ, reentrant=True)
def search_functions(call: Call, query: str) -> Output:
    """Find commands, listed here or not, by what they do."""
    words = {c: _stems(f"{c.name} {c.name} {c.description}") for c in call.commands()}
    holders = Counter(stem for stems in words.values() for stem in stems)
    wanted = _stems(query)
    scores = {
        c: sum(min(stems[w], 3) * log(1 + len(words) / holders[w]) for w in wanted if w in stems)
        + 100 * (c.name == query.strip())
        for c, stems in words.items()
        if c is not search_functions
    }
    found = sorted((c for c in scores if scores[c]), key=scores.__getitem__, reverse=True)[
        :_MATCHES
    ]
    lines = [f"{c.signature}: {c.summary}" for c in found]
    if found and any(
        p.get("type") not in ("string", "integer") for p in found[0].parameters.values()
    ):
        lines.insert(1, f"  Its arguments: {json.dumps(found[0].schema, ensure_ascii=False)}")
    value = [
        {"name": c.name, "signature": c.signature, "description": c.description} for c in found
    ]
    return Output("\n".join(lines) or "No command matches. Try other words.", value=value)


def _stems(text: str) -> Counter[str]:
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+|\d+|[^\W\d_]", text)
    return Counter(re.sub(r"(ing|ed|es|s|e)$", "", word.lower())[:_STEM] or word for word in words)


@command(effect=Effect.READ, reentrant=True)
def do_nothing() -> str:
    """Let a step pass."""
    return "Nothing was done."
