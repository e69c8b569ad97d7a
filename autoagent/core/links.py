"""Spotting web addresses in text."""

import re

# It ends at a space, a quote, or the punctuation of Chinese and Japanese.
_ADDRESS = re.compile(r"https?://[^\s<>\"`|\\\]\u3000-\u303f\uff00-\uffef“”«»]{3,2000}", re.I)
_MOST = 2_000


def addresses_in(text: str) -> list[str]:
    """Once each, in order, without the punctuation of the sentence around them."""
    found = []
    for address in _ADDRESS.findall(text)[:_MOST] if "://" in text else ():
        while address[-1] in ".,;:!?*_'’" or (
            address[-1] == ")" and address.count(")") > address.count("(")
        ):
            address = address[:-1]
        found.append(address)
    return list(dict.fromkeys(found))
