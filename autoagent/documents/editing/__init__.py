"""Editors that change what was asked in a file, and keep the rest.

Each takes bytes and returns bytes, and refuses with `CommandError`. They parse, so call them
through `bounded`.
"""

from autoagent.core.errors import CommandError


class NoMatchError(CommandError):
    """The document does not hold the passage."""
