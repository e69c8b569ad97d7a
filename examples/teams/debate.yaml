# The first member proposes, the last judges, and those between criticise.
#     autoagent run -c --team examples/teams/debate.yaml \
#         --goal "Plan how to rename a column of a busy table with no downtime, in plan.md"
mode: debate
rounds: 3
members:
  - name: architect
    role: Proposes the simplest plan that works, and keeps its latest version in the goal's file.
    commands: [read_file, write_to_file]
  - name: operator
    role: Looks for ways in which the plan fails in production, or cannot be rolled back.
    commands: [read_file]
  - name: sceptic
    role: Looks for needless steps and untested assumptions.
    commands: [read_file]
  - name: judge
    role: Accepts a plan only when no serious objection to it stands.
    commands: [read_file]
