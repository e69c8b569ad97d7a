"""Puts a run together, and acts on stored runs: agent, launch, result, undo, deletion, doctor."""
