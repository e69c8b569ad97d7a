"""Records a project as its user would commit it: a saved job, its input and a settings file.

Run `python -m tests.release.record_job VERSION` in a checkout of that release.
"""

import os
import shutil
import sys
from pathlib import Path

from autoagent.cli.main import invoke
from tests.release.record_run import TOP, apart
from tests.scripted import call, done

STORED = Path(__file__).parent / "stored_jobs"
SETTINGS = """version = 1
model = "test-model"
max_tokens = 500000
max_minutes = 2.5
constraints = ["Be brief."]
check = "test -s total.txt"
deny = ["send_tweet"]
"""
CODE = """import csv, os
region = os.environ["PARAM_REGION"]
rows = csv.DictReader(open("sales.csv"))
total = sum(int(row["amount"]) for row in rows if row["region"] == region)
open("total.txt", "w").write(f"{region}: {total}")
print("Total:", total)
"""


def record(server):
    Path("autoagent.toml").write_text(SETTINGS)
    Path("sales.csv").write_text("region,amount\nNorth,10\nSouth,5\nNorth,7\n")
    os.environ["OPENAI_BASE_URL"] = server.url  # As a flag, it would be saved with the job.
    server.script(call("execute_python_code", code=CODE), done("It is 17."))
    job = ["--save", "sums", "--set", "region=North", "--goal", "Sum {region} into total.txt."]
    assert invoke(["trust"]) == 0
    assert invoke(["run", "-c", "-l", "9", "-f", "sales.csv", *job]) == 0
    shutil.rmtree("workspace")


if __name__ == "__main__":
    with apart() as server:
        (project := TOP / "project").mkdir()
        os.chdir(project)
        record(server)
        shutil.rmtree(target := STORED / sys.argv[1], ignore_errors=True)
        shutil.copytree(project, target)
