"""Saved jobs: goals with their settings, and a script that does them again without a model.

`Agent(job=NAME, set={"month": "2027-01"}).run()` runs one, as `run --job NAME --set ...` does. It
takes the job's lock and writes its record of runs itself. NAME is looked up in the current folder,
and the path of a job's folder will do too. Other options, such as `workspace`, beat the job's.
"""
