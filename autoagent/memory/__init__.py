"""What the model is shown: the window, its prompt and long-term recall."""
