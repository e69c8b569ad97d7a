"""Each run's folder, and its events in SQLite."""
