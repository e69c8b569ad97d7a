"""Where a frame works: the user's folder or a copy of it, with all that belongs to that."""
