"""Asking the model about code. The answers are shaped so that they can be saved and run."""

import re

from autoagent.core.call import Call
from autoagent.core.commands import Effect, command
from autoagent.core.errors import CommandError
from autoagent.core.prompts import render

_FENCE_OPENING = re.compile(r"^(`{3,})[\w+#.-]*[ \t]*\r?\n", re.M)
_LIST_MARK = re.compile(r"(?:[-*•]|\d+[.)])\s+")


@command(effect=Effect.READ, aliases=("analyze_code",), masked=("code",), rare=True)
def evaluate_code(call: Call, code: str) -> list[str]:
    """Get a list of suggestions for improving some code."""
    answer = _ask(call, "code.evaluate", code)
    suggestions = []
    for line in filter(str.strip, answer.splitlines()):
        if mark := _LIST_MARK.match(line):
            suggestions.append(line[mark.end() :].strip())
        elif suggestions and line[0].isspace():
            suggestions[-1] += f" {line.strip()}"
    return suggestions or [answer.strip()]


@command(effect=Effect.READ, masked=("code", "suggestions"), rare=True)
def improve_code(call: Call, suggestions: list[str] | str, code: str) -> str:
    """Get the code rewritten to follow the suggestions."""
    return _code_in(_ask(call, "code.improve", code, suggestions=_listed(suggestions)))


@command(effect=Effect.READ, masked=("code", "focus"), rare=True)
def write_tests(call: Call, code: str, focus: list[str] | str = "") -> str:
    """Get the text of a test file for the code."""
    return _code_in(_ask(call, "code.tests", code, focus=_listed(focus)))


def _ask(call: Call, template: str, code: str, **values: object) -> str:
    if not code.strip():
        raise CommandError("There is no code. Pass the code itself, not a file name.")
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    answer = call.ask(render(template, code=f"{fence}\n{code.rstrip()}\n{fence}", **values))
    if not answer.strip():
        raise CommandError("The model gave no answer. Try again, or do it yourself.")
    return answer


def _listed(items: list[str] | str) -> list[str]:
    return [item for item in ([items] if isinstance(items, str) else items) if item.strip()]


def _code_in(answer: str) -> str:
    """The longest fenced block, or the whole answer if it has none."""
    blocks, position = [], 0
    while opening := _FENCE_OPENING.search(answer, position):
        closing = re.compile(rf"^{opening[1]}[ \t\r]*$", re.M).search(answer, opening.end())
        if not closing:
            raise CommandError("The model's code was cut off. Pass a smaller piece of code.")
        blocks.append(answer[opening.end() : closing.start()])
        position = closing.end()
    return max(blocks, key=len, default=answer).strip("\r\n") + "\n"
