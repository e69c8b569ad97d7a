"""Private. The built-in commands, one family a file."""
