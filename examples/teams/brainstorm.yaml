# All but the last member give ideas at once, twice over. The last merges them.
#     autoagent run -c --team examples/teams/brainstorm.yaml \
#         --goal "Find five ways for a small bakery to waste less bread, and save them to ideas.md"
mode: brainstorm
rounds: 2
members:
  - name: customer
    role: Thinks of what the people who are served would welcome.
    commands: []
  - name: accountant
    role: Thinks of what costs little and pays back soon.
    commands: []
  - name: outsider
    role: Borrows ideas from other trades.
    commands: []
  - name: editor
    role: Drops weak and repeated ideas, ranks the rest, and saves them with a first step for each.
    commands: [write_to_file]
