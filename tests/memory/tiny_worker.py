"""The real worker and the real index, with vectors from a small table in place of a model."""

import re
import time
import zlib

from autoagent.memory import worker

SYNONYMS = {"vehicle": "car", "puppy": "dog"}


def embed(text):
    if "tedious" in text:
        time.sleep(0.05)
    vector = [0.0] * 256
    for word in re.findall(r"\w+", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).encode()) % len(vector)] += 1
    return vector


if __name__ == "__main__":
    worker.CATCH_UP_SECONDS = 0.3
    worker.main(lambda models, tell_user: embed)
