"""The floor: a bare streaming loop that sends again the requests in a recording of ours."""

import json
import sys

from openai import OpenAI

client = OpenAI()
messages, options = [], {}
with open(sys.argv[1], encoding="utf-8") as recording:
    for line in recording:
        change = json.loads(line)
        messages[change["kept"] :] = change["messages"]
        options = change.get("options", options)
        stream = client.chat.completions.create(messages=messages, **options)
        reply = "".join(choice.delta.content or "" for chunk in stream for choice in chunk.choices)
