"""Office files as XML that can be changed and saved, for the editors and the calculator."""
