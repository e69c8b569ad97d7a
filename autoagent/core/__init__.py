"""Private. What every layer shares: events, commands, settings and errors."""
