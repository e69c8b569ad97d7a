"""The plain-text formats as llama.cpp grammars: what a schema does for JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoagent.core.profile import Offer
from autoagent.models.replies.moves import (
    ANSWER,
    CHANGE,
    DONE,
    EDIT_TABLE,
    PLAN,
    QUERY,
    ROWS,
    ROWS_SAVED_AS,
    RUN,
    SAVE,
)

_RULES = r"""
thought ::= [^\n]{1,300}
text ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\/nrt] | "\\u" [0-9a-fA-F]{4})* "\""
value ::= text | "-"? [0-9]+ ("." [0-9]+)? | "true" | "false" | list | object
list ::= "[" (value (", " value)*)? "]"
object ::= "{" (text ": " value (", " text ": " value)*)? "}"
"""
# A token may hold the end of a move and line breaks. Were they refused, the move could not end.
# A text's tag is neither "python" nor "sql", after which a model writes the code that makes it.
# A statement is one, so a semicolon outside quotes ends it.
_BLOCKS = r"""
end ::= "\n"? "\n"?
name ::= [^\n`: ] [^\n`:]*
tag ::= ([a-oqrt-z] [a-z]* | "sh" | "svg")?
line ::= ("`"? [^`\n] [^\n]*)? "\n"
inner ::= "```" [a-z]+ "\n" line* "```\n"
head ::= name ("\n```" tag "\n" | ".sql\n```sql\n" | ".md\n```" tag "\n" (line | inner)*)
said ::= [^\n`] [^\n]*
done ::= "DONE: " said (("\n" | ":\n\n") said)*
statement ::= ([^;'`] | "'" [^'\n]* "'" | "`" [^`\n]+ "`")+ ";"? "\n```"
select ::= "```sql\n" ("SELECT" | "WITH") statement
"""


def code_grammar(
    offers: Sequence[Offer],
    *,
    may_plan_to_end: bool = False,
    may_save_and_end: bool = False,
    starts_from_rows: bool = False,
    wanted: str | None = "",
    asks_in_sql: bool = False,
) -> str:
    """A plan binds the model to a move. SQL needs none, as it says what it wants.

    With `asks_in_sql`, no script is the first move on a question.
    `wanted` is what the model has said that its task wants. With `None`, it says so now.
    """
    suffixes = " | ".join(map(_literal, ROWS_SAVED_AS))
    rows = r'"rows = query_table(\"SELECT * FROM " [^ "\n]+ "\")\n" ' if starts_from_rows else ""
    ending = r' ("\n" "\n"? done)?' if may_save_and_end else ""
    saved = rf'name ".py\n```python\n" line* "```" | head line* "```"{ending}'
    for offer in offers:
        if offer.command.name == SAVE and (only := offer.narrowed.get("file")):
            saved = rf'({" | ".join(map(_literal, only["enum"]))}) "\n```python\n" line* "```"'
    forms = {
        RUN: rf'"```python\n" {rows}line+ "```"',
        SAVE: f'"SAVE " ({saved})',
        EDIT_TABLE: r'"```sql\n" ("UPDATE" | "INSERT INTO" | "DELETE FROM") statement',
        DONE: "done",
    }
    show, save = '"SHOW"', f'"SAVE " name ({suffixes})'

    def replies(offers: Sequence[Offer], ending: str, *, may_plan: bool = True) -> str:
        own = forms | {QUERY: rf'select "\n" ({ending})'}
        moves = {x.command.name: own.get(x.command.name) or _call(x) for x in offers}
        planned = " | ".join(move for n, move in moves.items() if may_plan_to_end or n != DONE)
        found = [f'"{PLAN}" thought "\\n" ({planned})'] if planned and may_plan else []
        return " | ".join(found + [moves[n] for n in moves if n in (QUERY, EDIT_TABLE, DONE)])

    harmless = [
        x for x in offers if x.command.name not in (SAVE, EDIT_TABLE, "edit_file")
    ] or offers
    root = replies(harmless, show) if wanted == ANSWER else replies(offers, f"{show} | {save}")
    if wanted is None:
        # Left to choose, a model that wants rows reaches for pandas, and spoils them.
        in_sql = [x for x in offers if x.command.name in (QUERY, EDIT_TABLE)]
        asking = [x for x in harmless if not (asks_in_sql and x.command.name == RUN)]
        ways = {ANSWER: replies(asking, show), CHANGE: replies(offers, save)}
        ways[ROWS] = replies(in_sql, save, may_plan=False) or ways[CHANGE]
        root = " | ".join(rf'"{label}\n" ({way})' for label, way in ways.items())
    return f"root ::= ({root}) end{_RULES}{_BLOCKS}"


def _call(offer: Offer) -> str:
    return f'{_literal(f"{offer.command.name}(")} {_arguments(offer, "{}=".format)} ")"'


def react_grammar(offers: Sequence[Offer]) -> str:
    actions = " | ".join(map(_action, offers))
    return f'root ::= "Thought: " thought "\\nAction: " ({actions}){_RULES}'


def _action(offer: Offer) -> str:
    arguments = _arguments(offer, lambda name: f"{json.dumps(name)}: ")
    return " ".join([_literal(offer.command.name + "\nAction Input: {"), arguments, '"}"'])


def _arguments(offer: Offer, label: Callable[[str], str]) -> str:
    return ' ", " '.join(
        f"{_literal(label(name))} {_value(offer.narrowed.get(name, schema))}"
        for name, schema in offer.command.parameters.items()
        if name in offer.command.required or name in offer.narrowed
    )


def _value(schema: Mapping[str, Any]) -> str:
    if choices := schema.get("enum"):
        return f"({' | '.join(_literal(json.dumps(c, ensure_ascii=False)) for c in choices)})"
    if schema.get("type") == "boolean":
        return '("true" | "false")'
    return "text" if schema.get("type") == "string" else "value"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
