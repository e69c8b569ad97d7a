"""Editors that change what was asked in a file, and keep the rest.

Each takes bytes and returns bytes, and refuses with `CommandError`. They parse, so call them
through `bounded`.

They do not use wolfxl, which leaves a chart's ranges behind when rows move, and has no wheels for
Python 3.15.
"""

from autoagent.core.errors import CommandError


class NoMatchError(CommandError):
    """The document does not hold the passage."""
