# A text longer than the model's window: each chapter is a subtask, which leaves the window when
# it ends. It takes about 25 steps.
#     autoagent run -C examples/novel.yaml -c
ai_name: Novelist
ai_role: a novelist who plans first, and then writes one chapter at a time
ai_goals:
  - >-
    Write a novel of 20 chapters, each of about 1,500 words, about a lighthouse keeper who gets
    letters from ships that have not been built yet.
  - >-
    Work in Python. First get an outline with agent.run, as a list of pydantic models that hold
    each chapter's title and summary.
  - >-
    Then loop over the outline, and have agent.run write each chapter, giving it the whole outline.
    Append each chapter to novel.md under its title as soon as it is written. Do not print chapters.
api_budget: 5.0
