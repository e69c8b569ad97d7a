"""Saved jobs: whether a stale replay ever passes, and what a replay costs."""
