"""Reads what users write: options, `.env`, `ai_settings.yaml`, team files and plugins."""
