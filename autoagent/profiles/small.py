"""Guidance for small models."""

from autoagent.profiles.standard import Standard


class Small(Standard):
    pass
