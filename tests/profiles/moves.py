"""Replies in the `code` format, and what a request lets them be."""

import json
import re

from autoagent.models.replies.moves import ANSWER, CHANGE, write_move

DONE = "DONE: Finished."


def script(code):
    return write_move("execute_python_code", {"code": code})


def save(name, text):
    return write_move("write_to_file", {"file": name, "text": text})


def sql(statement, into=None):
    return write_move("query_table", {"sql": statement} | ({"into": into} if into else {}))


_TOKEN = re.compile(r'"(?:\\.|[^"\\])*"|\[(?:\\.|[^\]\\])*\]|\{[\d,]+\}|[a-z]+|\S')


def allows(request, reply):
    """With or without the line that opens a first reply."""
    return any(takes(request, start + reply) for start in ("", f"{ANSWER}\n", f"{CHANGE}\n"))


def takes(request, reply):
    """Whether the request's grammar takes the reply. It is read as a regular expression."""
    rules = dict(line.split(" ::= ") for line in request["grammar"].splitlines() if line)
    rules |= {"list": '"[]"', "object": '"{}"'}  # These two are recursive.

    def pattern(token):
        if token.startswith('"'):
            return f"(?:{re.escape(json.loads(token))})"
        if token.isalpha():
            return f"(?:{''.join(map(pattern, _TOKEN.findall(rules[token])))})"
        return token

    return bool(re.fullmatch(pattern("root"), reply))


def offered(request):
    moves = {"script": script("f()"), "sql": sql("SELECT 1"), "save": save("a.txt", "a\n")}
    moves |= {"read": 'read_file(file="a")', "give_up": 'give_up(reason="a")'}
    kinds = {kind for kind, move in moves.items() if allows(request, f"Plan: So.\n{move}")}
    return kinds | ({"done"} if allows(request, DONE) else set())
