"""Private. What a run stores: its events and the snapshots behind undo."""
