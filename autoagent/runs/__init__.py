"""What acts on a stored run: its result, diff, undo, inbox and deletion."""
