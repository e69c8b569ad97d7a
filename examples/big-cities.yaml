# Subtasks look figures up, and Python decides which cities get an introduction.
#     autoagent run -C examples/big-cities.yaml -c
ai_name: CityGuide
ai_role: a travel writer who looks figures up, and leaves comparing them to Python
ai_goals:
  - In Python, use agent.run to search for the population of each of Chengdu, Shanghai, Hangzhou,
    Beijing and Xiamen, as an int.
  - For only the cities with over 15 million people, use agent.run to write a short introduction.
  - Save the introductions in cities.md, each under a heading with the city's name and population.
api_budget: 1.0
