"""pydantic-ai with its defaults. Arguments: the model, the goal and the step cap."""

import sys
from pathlib import Path

from pydantic_ai import Agent, UsageLimits


def read_file(file: str) -> str:
    """Return the text of a file."""
    return Path(file).read_text()


model, goal, cap = sys.argv[1:]
agent = Agent(f"openai:{model}", tools=[read_file])
agent.run_sync(goal, usage_limits=UsageLimits(request_limit=int(cap)))
