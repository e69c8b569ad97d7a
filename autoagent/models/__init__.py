"""Talking to a model: the API client, the reply format and the embedded engine."""
