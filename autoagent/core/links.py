"""Spotting web addresses in text."""

import re
from collections.abc import Iterator
from itertools import islice

# It ends at a space, a quote, a dash, or the punctuation of Chinese and Japanese.
_ADDRESS = re.compile(r"https?://[^\s<>\"`|\\\]\u3000-\u303f\uff00-\uffef“”«»—…]{3,2000}", re.I)
_MOST = 2_000


def addresses_in(text: str) -> list[str]:
    """Once each, in order."""
    return list(dict.fromkeys(address for _, address in addresses_at(text)))


def addresses_at(text: str) -> Iterator[tuple[int, str]]:
    """Each with its offset, and without the punctuation of the sentence around it."""
    for found in islice(_ADDRESS.finditer(text), _MOST) if "://" in text else ():
        address = re.sub(r"\[\^?\w*$|['’]s$", "", found[0])
        while address[-1] in ".,;:!?*_'’" or (
            address[-1] == ")" and address.count(")") > address.count("(")
        ):
            address = address[:-1]
        yield found.start(), address
