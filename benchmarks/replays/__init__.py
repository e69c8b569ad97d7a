"""Saved jobs: whether a stale replay ever passes, and what a replay costs.

Each pair is a scripted job whose replay would be wrong, and a sound twin. All are model-labelled.
The first should wake the model, and the twin should not.
"""
