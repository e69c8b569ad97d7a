# A router reads the board and picks who works next, until it finds the goal met.
# Bring a sales.csv of your own.
#     autoagent run -c --team examples/teams/router.yaml -f sales.csv \
#         --goal "Find the weakest month in sales.csv, and explain it in memo.md"
mode: router
rounds: 8
members:
  - name: analyst
    role: Works out figures from the files in the workspace.
    commands: [search_files, read_file, execute_python_code]
  - name: researcher
    role: Looks up outside facts on the web.
    commands: [google, browse_website]
  - name: writer
    role: Writes documents from what the others found.
    commands: [read_file, write_to_file]
