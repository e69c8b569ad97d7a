# Write, test, review: a failed test or a review's objection goes back to the coder.
#     autoagent run -c --team examples/teams/flow.yaml \
#         --goal "Write slug.py with slug(title), which turns a title into a URL slug"
mode: flow
rounds: 4
members:
  - name: coder
    role: Writes small, plain Python.
    commands: [read_file, write_to_file, edit_file]
  - name: tester
    role: Tries code on ordinary and awkward input.
    commands: [read_file, execute_python_code]
  - name: reviewer
    role: Reads code for clarity and for cases that it misses.
    commands: [read_file]
    subscribe: [coder]
states:
  write:
    member: coder
    task: Write the code, or mend what the others found.
    next: test
  test:
    member: tester
    task: Run the code, and report each input that gives a wrong result.
    outcomes: {pass: review, fail: write}
  review:
    member: reviewer
    task: Review the code. Say what must change, or else what it does.
    outcomes: {approve: finished, revise: write}
  finished:
    end: completed
