"""The `code` format: a plan, then a block of Python or SQL, a file, a call or the last word."""

import ast
import json
import re
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from autoagent.core.records import Decision, Thoughts
from autoagent.models.replies.refusals import MAX_CHARACTERS, refusal

RUN, SAVE, DONE = "execute_python_code", "write_to_file", "task_complete"
QUERY, EDIT_TABLE = "query_table", "edit_table"
PLAN = "Plan: "
ROWS_SAVED_AS = (".csv", ".tsv", ".txt", ".json", ".xlsx")
ANSWER, ROWS, CHANGE = WANTED = ("Wanted: an answer", "Wanted: table rows", "Wanted: other work")
"""A first reply opens with one of these. The model is then held to what it has said."""

_THINKING = re.compile(r"\A\s*<think>.*?(?:</think>|\Z)|\A(?:(?!```).)*?</think>", re.S)
_FENCE = re.compile(r"(`{3,})\s*([\w+-]*)\s*")
_SAVE = re.compile(r"[*#\s]*SAVE\b[*:\s]*[`\"]?(.*?)[`\"*:\s]*")
_REMARK = re.compile(r"(\.[A-Za-z]\w*)[`\"*]* \([^()]*\)$")
_DONE = re.compile(r"[*#\s]*DONE(?:\**:\**|\W*$)")
_CALL = re.compile(r"`?([A-Za-z][\w.-]*)(\(.*\))`?")
_EDITS = re.compile(r"(?:\s|--.*\n)*(?:update|insert|delete)\b", re.I)
_PYTHON = ("python", "python3", "py")
_JSON_NAMES = {"true": True, "false": False, "null": None}


class Move(NamedTuple):
    decision: Decision
    text: str
    """Its own lines of the reply."""
    then: Decision | None = None
    """The last word, which counts if the move succeeds."""


def find_move(reply: str, finished: bool) -> Move | None:
    """The reply's one move, or `None` if it has none. Prose around it is passed over."""
    if len(reply) > MAX_CHARACTERS:
        raise refusal("too_long", limit=f"{MAX_CHARACTERS:,}")
    text = _THINKING.sub("", reply, count=1)
    if not finished:
        raise refusal("cut_off" if text.strip() else "only_thinking")
    moves = list(_moves(text.replace("\r\n", "\n").split("\n")))
    if len([move for move in moves if move.decision.name != DONE]) > 1:
        raise refusal("several")
    if not moves:
        return None
    move = moves[0]
    # A last word counts only after a text, where the result can hold no news.
    if moves[1:] and move.decision.name == SAVE and not move.decision.args["file"].endswith(".py"):
        move = Move(move.decision, f"{move.text}\n{moves[1].text}", moves[1].decision)
    first, second = [*(line.strip() for line in text.strip().split("\n", 2)[:2]), ""][:2]
    wanted = first if first in WANTED else ""
    plan = line if (line := second if wanted else first).startswith(PLAN) else ""
    thoughts = Thoughts(text=plan[len(PLAN) :], plan=wanted)
    decision = move.decision.model_copy(update={"thoughts": thoughts})
    return Move(decision, "\n".join(filter(None, [wanted, plan, move.text])), move.then)


def write_move(name: str, args: Mapping[str, Any]) -> str:
    if name == RUN:
        return f"```python\n{args['code']}\n```"
    if name == SAVE:
        return (
            f"SAVE {args['file']}\n```{'python' * args['file'].endswith('.py')}\n{args['text']}```"
        )
    if name in (QUERY, EDIT_TABLE):
        end = f"\nSAVE {args['into']}" if "into" in args else "\nSHOW" if name == QUERY else ""
        return f"```sql\n{args['sql']}\n```{end}"
    if name == DONE:
        return f"DONE: {args['reason']}"
    given = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in args.items())
    return f"{name}({', '.join(given)})"


def _moves(lines: list[str]) -> Iterator[Move]:
    index, saving = 0, None
    while index < len(lines):
        line = lines[index].strip()
        if fence := _FENCE.fullmatch(line):
            end = _closing(lines, index, len(fence[1]), nests=saving is not None)
            body, block = lines[index + 1 : end], "\n".join(lines[index : end + 1])
            code, language = "\n".join(body), fence[2].lower()
            block = f"SAVE {saving}\n{block}" if saving else block
            if language == "sql" and not (saving or _EDITS.match(code)):
                # A model writes its query first, and only then thinks of where the rows go.
                after = lines[end + 1].strip() if end + 1 < len(lines) else ""
                into = _SAVE.fullmatch(after)
                is_into = into and into[1].lower().endswith(ROWS_SAVED_AS)
                if after == "SHOW" or (is_into and "```" not in "".join(lines[end + 2 :])):
                    block, end, saving = f"{block}\n{after}", end + 1, into and into[1]
            if language == "sql" and (not saving or saving.lower().endswith(ROWS_SAVED_AS)):
                name = EDIT_TABLE if _EDITS.match(code) and not saving else QUERY
                args = {"sql": code} | ({"into": saving} if saving else {})
                yield Move(Decision(name=name, args=args), block)
            elif saving:
                args = {"file": saving, "text": "".join(f"{each}\n" for each in body)}
                yield Move(Decision(name=SAVE, args=args), block)
            elif language in _PYTHON:
                yield Move(Decision(name=RUN, args={"code": code}), block)
            index, saving = end, None
        elif saving and line:
            break
        elif (named := _SAVE.fullmatch(line)) and named[1]:
            saving = _REMARK.sub(r"\1", named[1])
        elif done := _DONE.match(line):
            answer = "\n".join([line[done.end() :], *lines[index + 1 :]]).strip()
            yield Move(Decision(name=DONE, args={"reason": answer}), f"DONE: {answer}")
            return
        elif (call := _CALL.fullmatch(line)) and (given := _arguments(call[2])) is not None:
            yield Move(Decision(name=call[1], args=given), line.strip("`"))
        index += 1
    if saving:
        raise refusal("no_block")


def _closing(lines: list[str], start: int, width: int, *, nests: bool) -> int:
    """A saved Markdown file may hold blocks of its own, each with its language named."""
    depth = 0
    for index in range(start + 1, len(lines)):
        if (fence := _FENCE.fullmatch(lines[index])) and len(fence[1]) >= width:
            if not (fence[2] or depth):
                if nests and sum(x.startswith("```") for x in lines[index + 1 :]):
                    raise refusal("unclear_block")
                return index
            depth += nests if fence[2] else -1
    raise refusal("cut_off")


def _arguments(text: str) -> dict[str, Any] | None:
    """Plain values only. One without a name is for the command's only required argument."""
    try:
        with warnings.catch_warnings(action="ignore"):
            call = ast.parse(f"f{text}", mode="eval").body
        if not (isinstance(call, ast.Call) and isinstance(call.func, ast.Name)):
            return None
        nodes = [("", node) for node in call.args] + [(k.arg or "", k.value) for k in call.keywords]
        args = {name: ast.literal_eval(_JsonNames().visit(node)) for name, node in nodes}
        checked: dict[str, Any] = json.loads(json.dumps(args, allow_nan=False))
    except (SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
        return None
    if len(args) < len(nodes):
        raise refusal("unnamed")
    return checked


class _JsonNames(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.AST:
        return ast.Constant(_JSON_NAMES[node.id]) if node.id in _JSON_NAMES else node
