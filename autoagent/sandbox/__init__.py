"""Confined code: the methods of confinement, processes, the Python kernel and the check."""
