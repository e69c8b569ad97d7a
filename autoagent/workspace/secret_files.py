"""Which file names stand for secrets."""

_SAMPLES = frozenset({"example", "examples", "sample", "template", "tmpl", "tpl", "dist"})


def is_secret_name(name: str) -> bool:
    """True for `.env` and `.env.local`, but not for `.env.example` and its like."""
    name = name.lower()
    return name == ".env" or (name.startswith(".env.") and _SAMPLES.isdisjoint(name.split(".")))
