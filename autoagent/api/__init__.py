"""Private. Puts the parts together. The public names are those in `autoagent.__all__`."""
