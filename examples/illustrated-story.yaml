# Subtasks write the scenes, and each gets a picture. Needs OPENAI_API_KEY. Pictures are paid for,
# and api_budget cannot count them while their model has no list price.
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
