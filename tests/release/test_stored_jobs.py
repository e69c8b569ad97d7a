"""A job and a settings file from a release work in a fresh clone."""

import os
import shutil
import tomllib
from pathlib import Path

import pytest

from tests.release.record_job import STORED


@pytest.mark.parametrize("release", sorted(os.listdir(STORED)))
def test_the_job_replays_on_new_data_with_no_model_and_under_the_settings(cli, release):
    shutil.copytree(STORED / release, ".", dirs_exist_ok=True)
    with open("sales.csv", "a") as sales:
        sales.write("South,8\n")
    assert cli("trust").code == 0
    run = cli("run", "--job", "sums", "--set", "region=South", "--json")
    assert (run.code, run.result["replayed"], run.result["verified"]) == (0, True, True)
    assert Path("workspace/total.txt").read_text() == "South: 13"
    in_file = tomllib.loads(Path("autoagent.toml").read_text())
    del in_file["version"]
    settings = run.events("run_started")[0]["settings"]
    assert {name: settings[name] for name in in_file} == in_file
    assert settings["max_steps"] == 9  # The job's own.
