"""Searching, reading, downloading and cloning, all under one address rule."""
