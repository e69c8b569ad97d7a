"""smolagents' CodeAgent with its defaults. Arguments: the model, the goal and the step cap."""

import sys
from pathlib import Path

from smolagents import CodeAgent, OpenAIModel, tool


@tool
def read_file(file: str) -> str:
    """Return the text of a file.

    Args:
        file: The file's name.
    """
    return Path(file).read_text()


model, goal, cap = sys.argv[1:]
CodeAgent(tools=[read_file], model=OpenAIModel(model), max_steps=int(cap)).run(goal)
