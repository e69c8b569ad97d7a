"""The command line: subcommands, their flags and what they print."""
