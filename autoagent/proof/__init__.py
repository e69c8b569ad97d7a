"""Whether a run that says it is done is done: doubts, the user's check, and a review."""
