"""Programs that run in other processes, on the standard library alone.

They are started as the top-level package `guest`, so their imports of each other are relative.
"""
