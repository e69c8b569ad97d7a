# Seven independent subtasks, run in parallel and joined in code.
#     autoagent run -C examples/cities.yaml -c
ai_name: Guide
ai_role: a travel writer who splits big jobs into subtasks
ai_goals:
  - >-
    Write an introduction of about 150 words to each of these cities: Cairo, Chengdu, Istanbul,
    Kyoto, Lima, Lisbon and Nairobi. Use agent.map in Python, with one subtask for each city.
  - >-
    In the same code, join the introductions into cities.md, in that order, each under a
    second-level heading with the city's name.
api_budget: 1.0
