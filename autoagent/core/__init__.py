"""What every layer shares: events, the command decorator, settings and errors."""
