"""The ReAct format as a llama.cpp grammar: what a schema does for JSON, for plain text."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

from autoagent.core.profile import Offer

_RULES = r"""
thought ::= [^\n]{1,200}
text ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\/nrt] | "\\u" [0-9a-fA-F]{4})* "\""
value ::= text | "-"? [0-9]+ ("." [0-9]+)? | "true" | "false" | list | object
list ::= "[" (value (", " value)*)? "]"
object ::= "{" (text ": " value (", " text ": " value)*)? "}"
"""


def react_grammar(offers: Sequence[Offer]) -> str:
    actions = " | ".join(map(_action, offers))
    return f'root ::= "Thought: " thought "\\nAction: " ({actions}){_RULES}'


def _action(offer: Offer) -> str:
    command = offer.command
    arguments = [
        _literal(f"{json.dumps(name)}: ") + " " + _value(offer.narrowed.get(name, schema))
        for name, schema in command.parameters.items()
        if name in command.required or name in offer.narrowed
    ]
    return " ".join([_literal(command.name + "\nAction Input: {"), ' ", " '.join(arguments), '"}"'])


def _value(schema: Mapping[str, Any]) -> str:
    if choices := schema.get("enum"):
        return f"({' | '.join(_literal(json.dumps(c, ensure_ascii=False)) for c in choices)})"
    return "text" if schema.get("type") == "string" else "value"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
