"""Private. Where the agent acts: the workspace and confined code."""
