"""Commands about the run itself."""

import json
from typing import Annotated

from pydantic import BeforeValidator

from autoagent.core.call import Call
from autoagent.core.commands import Effect, Output, command
from autoagent.core.errors import CommandError
from autoagent.core.ranking import best_matches
from autoagent.core.records import Outcome

# Asked for JSON, models often give the value itself; and for a list of one, a plain text.
_Answer = Annotated[
    str,
    BeforeValidator(
        lambda v: v if isinstance(v, str | None) else json.dumps(v, ensure_ascii=False)
    ),
]
_Texts = Annotated[tuple[str, ...], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]
_Reasons = Annotated[
    str, BeforeValidator(lambda v: " ".join(map(str, v)) if isinstance(v, list) else v)
]


@command(
    effect=Effect.READ,
    essential=True,
    finishes=True,
    reentrant=True,
    aliases=("finish", "goals_accomplished"),
    masked=("reason", "unmet", "meant"),
)
def task_complete(
    call: Call, reason: _Answer, unmet: _Texts | None = None, meant: _Reasons | None = None
) -> str:
    """Finish. `reason` is your answer, or what you made; `unmet` lists any goal not met.

    `meant` says why a missing file or a removed part is what the goals asked for.
    """
    # Proof reads `meant` from the journal, where this call is recorded already.
    call.complete(reason, [text for text in unmet or () if text.strip()])
    return "Finished."


@command(effect=Effect.READ, essential=True, reentrant=True, masked=("reason",))
def give_up(call: Call, reason: str) -> str:
    """Stop if the goals cannot be met."""
    call.end(Outcome(status="gave_up", reason=reason))
    return "Given up."


@command(effect=Effect.READ, essential=True, reentrant=True, rare=True)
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
    """Find a command, and read all about it."""
    found = best_matches(query, [c for c in call.commands() if c is not search_functions])
    lines = [
        f"{c.signature}: {c.manual if c.foreign_schema else c.summary if rank else c.description}"
        for rank, c in enumerate(found)
    ]
    if (
        found
        and not found[0].is_built_in
        and any(p.get("type") not in ("string", "integer") for p in found[0].parameters.values())
    ):
        lines.insert(1, f"  Its arguments: {json.dumps(found[0].schema, ensure_ascii=False)}")
    value = [{"name": c.name, "signature": c.signature, "description": c.manual} for c in found]
    return Output("\n".join(lines) or "No command matches. Try other words.", value=value)


@command(effect=Effect.READ, is_question=True, reentrant=True, masked=("question", "default"))
def ask_user(call: Call, question: str, default: str) -> Output:
    """Ask what only the user can decide. If nobody is there, `default` holds."""
    if not (question.strip() and default.strip()):
        raise CommandError("Give the question, and as `default` your own best answer to it.")
    if answer := call.ask_user(question, default):
        return Output(f"The user answered: {answer}", value=answer)
    return Output(f"Nobody answered, so go on with: {default}", value=default)


@command(effect=Effect.READ, reentrant=True, rare=True)
def do_nothing() -> str:
    """Let a step pass."""
    return "Nothing was done."
