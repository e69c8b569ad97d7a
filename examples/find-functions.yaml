# The agent is told what to make, and looks up the commands that make it. Needs OPENAI_API_KEY.
#     autoagent run -C examples/find-functions.yaml -c
ai_name: Postcard
ai_role: an assistant that finds the right function before it writes code
ai_goals:
  - Use search_functions to find a function that draws pictures, and one that speaks text.
  - In Python, use agent.run to write a two-line greeting from Chengdu.
  - With those functions, draw a panda as postcard.png, and speak the greeting as greeting.mp3.
api_budget: 1.0
