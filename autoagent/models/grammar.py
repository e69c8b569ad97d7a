"""The plain-text formats as llama.cpp grammars: what a schema does for JSON."""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from autoagent.core.profile import Offer
from autoagent.models.replies.moves import DONE, PLAN, RUN, SAVE, write_move

_RULES = r"""
thought ::= [^\n]{1,300}
text ::= "\"" ([^"\\\x00-\x1f] | "\\" ["\\/nrt] | "\\u" [0-9a-fA-F]{4})* "\""
value ::= text | "-"? [0-9]+ ("." [0-9]+)? | "true" | "false" | list | object
list ::= "[" (value (", " value)*)? "]"
object ::= "{" (text ": " value (", " text ": " value)*)? "}"
"""
# A token may hold the end of a move and line breaks. Were they refused, the move could not end.
_BLOCKS = r"""
end ::= "\n"? "\n"?
name ::= [^\n`: ] [^\n`:]*
line ::= ("`"? [^`\n] [^\n]*)? "\n"
inner ::= "```" [a-z]+ "\n" line* "```\n"
said ::= [^\n`] [^\n]*
"""


def code_grammar(offers: Sequence[Offer], *, may_plan_to_end: bool) -> str:
    # With no file to read, "python" after SAVE only gets comments and prints into a plain text.
    has_files = any(offer.command.name == "read_file" for offer in offers)
    tag = "tag ::= [a-z]*" if has_files else "tag ::= ([a-oq-z] [a-z]*)?"
    planned = " | ".join(_move(x) for x in offers if may_plan_to_end or x.command.name != DONE)
    replies = [f'"{PLAN}" thought "\\n" ({planned})'] * bool(planned)
    replies += [_move(offer) for offer in offers if offer.command.name == DONE]
    return f"root ::= ({' | '.join(replies)}) end{_RULES}{tag}{_BLOCKS}"


def _move(offer: Offer) -> str:
    name = offer.command.name
    if name == RUN:
        if scripts := offer.narrowed.get("code", {}).get("enum"):
            return _literal(write_move(RUN, {"code": scripts[0]}))
        return r'"```python\n" line+ "```"'
    if name == SAVE:
        heads = [r'name ".py\n```python\n"', r'name "\n```" tag "\n"']
        heads.append(r'name ".md\n```" tag "\n" (line | inner)*')
        if files := offer.narrowed.get("file", {}).get("enum"):
            heads = [_literal(f"{file}\n```python\n") for file in files]
        return f'"SAVE " ({" | ".join(heads)}) line* "```"'
    if name == DONE:
        return r'"DONE: " said (("\n" | ":\n\n") said)*'
    return f'{_literal(f"{name}(")} {_arguments(offer, "{}=".format)} ")"'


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
    return "text" if schema.get("type") == "string" else "value"


def _literal(text: str) -> str:
    return json.dumps(text, ensure_ascii=False)
