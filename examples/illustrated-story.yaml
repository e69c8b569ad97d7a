# Needs OPENAI_API_KEY. Each picture is a paid request.
#     autoagent run -C examples/illustrated-story.yaml -c
ai_name: Storyteller
ai_role: a children's author who plans a story, and then has each scene written as a subtask
ai_goals:
  - >-
    In Python, use agent.run to plan three scenes of a story about a fox who keeps a lighthouse,
    as a list of short titles.
  - >-
    For each scene, use agent.run to write about 100 words, and generate_image to draw it. Describe
    the fox in the same words in every picture's prompt.
  - Save story.md, with a heading, the picture and the text of each scene.
api_budget: 2.0
