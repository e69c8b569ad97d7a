"""The workspace's contents before and after each change, and restoring them for undo."""
