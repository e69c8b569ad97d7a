# The ReAct format: the agent works out which encodings were used, and undoes them in turn.
#     autoagent run -C examples/decode-log.yaml -c --format react
ai_name: Decoder
ai_role: a log analyst who decodes with Python and never guesses
ai_goals:
  - >-
    This log line was encoded more than once. Decode it until it is plain text, and save that to
    decoded.txt:
    dXNlciUzRHpvJUMzJUFCJTIwYWN0aW9uJTNEbG9naW4lMjByZXN1bHQlM0RkZW5pZWQlMjByZWFzb24lM0QlMjJiYWQlMjB0b2tlbiUyMg==
api_budget: 0.25
