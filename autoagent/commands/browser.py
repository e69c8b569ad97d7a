"""A browser that lasts between steps."""
