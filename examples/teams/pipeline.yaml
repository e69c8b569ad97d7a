# Each member works once, in order, on what the earlier ones found.
#     autoagent run -c --team examples/teams/pipeline.yaml \
#         --goal "Write a one-page brief on heat pumps in cold climates to brief.md"
mode: pipeline
members:
  - name: researcher
    role: Finds the facts that the goal needs, and answers with each fact and its source's address.
    commands: [google, browse_website]
  - name: writer
    role: Writes the document from the researcher's facts alone, and cites their sources.
    commands: [write_to_file]
  - name: editor
    role: Reads the document, and corrects whatever the researcher's facts do not support.
    commands: [read_file, edit_file]
