"""A user who keeps working, and what their folder holds."""

from tests.safety.test_kept_commits import user

POEM = "".join(f"line {number}\n" for number in range(1, 10))


def texts(folder):
    files = (p for p in sorted(folder.rglob("*")) if p.is_file() and ".git" not in p.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in files}


def meanwhile(folder, script, reply):
    """A reply that comes only after the user has run a script."""
    return lambda _: user(folder, script) or reply
