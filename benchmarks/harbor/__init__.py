"""autoagent as an agent of Harbor, which runs Terminal-Bench."""
