"""Replies in the `code` format, and what a request lets them be."""

import re

from autoagent.models.replies.moves import write_move

DONE = "DONE: Finished."


def script(code):
    return write_move("execute_python_code", {"code": code})


def save(name, text):
    return write_move("write_to_file", {"file": name, "text": text})


def offered(request):
    root = request["grammar"].partition("\n")[0]
    return set(re.findall(r'(?:\(|\| )"(```python|SAVE|DONE|\w+(?=\())', root))
