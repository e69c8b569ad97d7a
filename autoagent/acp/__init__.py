"""Serving an editor, by the Agent Client Protocol."""
