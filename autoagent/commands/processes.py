"""Programs that keep running between steps."""
