"""How the prompt is fitted to a model: `standard`, and `small` with more guidance."""
