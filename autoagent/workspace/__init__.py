"""The agent's folder: its path rules, text files, search and input files."""
