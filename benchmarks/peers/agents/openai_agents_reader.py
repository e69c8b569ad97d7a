"""openai-agents with its defaults. Arguments: the model, the goal and the step cap."""

import sys
from pathlib import Path

from agents import Agent, Runner, function_tool, set_tracing_disabled


@function_tool
def read_file(file: str) -> str:
    """Return the text of a file."""
    return Path(file).read_text()


set_tracing_disabled(True)  # Traces would be uploaded.
model, goal, cap = sys.argv[1:]
Runner.run_sync(Agent(name="reader", model=model, tools=[read_file]), goal, max_turns=int(cap))
