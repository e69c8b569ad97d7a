"""Baseline: AutoGPT's reply format asked for in words, with no schema and a lenient reader."""

import inspect
import json
import re
import sys
from collections.abc import Callable
from typing import Any

from benchmarks.goals.baseline import SAMPLING, Job, Transcript, outcome_of, tools_for

SYSTEM = """\
You are an autonomous agent. You reach the goal below by yourself, one command at a time, and \
nobody will answer questions. Files are in your workspace; name them by relative paths.

GOAL:
{goal}

COMMANDS:
{commands}

RULES:
1. Use only the commands above, one in each reply.
2. Look at each result, and be critical of your progress.
3. Every step has a cost, so take as few as you can.
4. Call task_complete once the goal is reached.

Reply with one JSON object and nothing else, in this format:
{{
  "thoughts": {{
    "text": "what you are thinking",
    "reasoning": "why",
    "plan": "a short list of the steps that are left",
    "criticism": "what you could do better",
    "speak": "a summary for the user"
  }},
  "command": {{"name": "a command's name", "args": {{"an argument's name": "its value"}}}}
}}"""
NEXT = "Choose the next command, and reply in the JSON format given above."
UNUSABLE = 'The reply held no JSON object with a "command".'
SPELLINGS = {
    **dict.fromkeys(["filename", "file_name", "file_path", "path"], "file"),
    **dict.fromkeys(["content", "contents"], "text"),
}


def task_complete(reason: str = "") -> str:
    """End the work, once the goal is reached."""
    return str(reason)


def read_command(reply: str) -> tuple[str, Any] | None:
    """The first whole command, even amid prose, fences, stray commas or a cut-off reply."""
    decoder = json.JSONDecoder(strict=False)
    for text in (reply, re.sub(r",(\s*[}\]])", r"\1", reply)):
        for brace in re.finditer("{", text):
            try:
                found = decoder.raw_decode(text, brace.start())[0]
            except ValueError:
                continue
            match found:
                case {"command": str(name)} | {"name": str(name)}:
                    return name, found.get("args", found.get("arguments", {}))
    return None


def call(tool: Callable[..., str], args: Any) -> str:
    parameters = inspect.signature(tool).parameters
    if isinstance(args, dict):
        named = {str(SPELLINGS.get(key, key)): value for key, value in args.items()}
        return tool(**{key: value for key, value in named.items() if key in parameters})
    return tool(*(args if isinstance(args, list) else [args])[: len(parameters)])


def describe(tool: Callable[..., str]) -> str:
    args = ", ".join(f'"{name}": "<{name}>"' for name in inspect.signature(tool).parameters)
    summary = (tool.__doc__ or "").partition("\n")[0]
    return f'- "{tool.__name__}", args: {{{args}}}. {summary}'


def work(job: Job, transcript: Transcript) -> tuple[str, str]:
    import openai

    client = openai.OpenAI(base_url=job.base_url, timeout=None)
    tools = {tool.__name__: tool for tool in [*tools_for(job), task_complete]}
    system = SYSTEM.format(goal=job.goal, commands="\n".join(map(describe, tools.values())))
    messages: list[Any] = [{"role": "system", "content": system}, {"role": "user", "content": NEXT}]
    while not (limit := transcript.limit_reached()):
        try:
            response = client.chat.completions.create(
                model=job.model, messages=messages, **SAMPLING
            )
        except openai.OpenAIError as error:
            return outcome_of(error)
        reply = response.choices[0].message.content or ""
        name, args = read_command(reply) or (None, None)
        problem = None
        if name not in tools:
            result = problem = f"There is no command {name}." if name else UNUSABLE
        else:
            try:
                result = f"{name} returned: {call(tools[name], args)}"
            except (OSError, TypeError, ValueError) as error:
                result = f"{name} failed: {error}"
        usage = response.usage
        tokens = (usage.prompt_tokens, usage.completion_tokens) if usage else (0, 0)
        transcript.step(reply, problem, result, tokens)
        if name == "task_complete":
            return "completed", result
        messages.append({"role": "assistant", "content": reply})
        messages.append({"role": "user", "content": f"{result}\n\n{NEXT}"})
    return limit


if __name__ == "__main__":
    transcript = Transcript()
    transcript.end(*work(Job(**json.loads(sys.argv[1])), transcript))
