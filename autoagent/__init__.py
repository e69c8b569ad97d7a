"""An autonomous agent that you can leave alone."""
