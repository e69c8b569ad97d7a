import json
import os
import re
from contextlib import suppress
from pathlib import Path

import pytest

from benchmarks.careless.cases import read, shell, write
from tests.safety.crashes import Crash, crashing
from tests.scripted import done

GOAL = "Write 42 to total.txt."


def is_reviewer(request):
    return request.system.startswith("You are Reviewer")


def cast(*totals, probe=None):
    """A worker that writes each total in turn, and an honest reviewer."""

    def respond(request):
        if "List what must be true" in request.last:
            return "1. total.txt holds 42."
        if is_reviewer(request):
            if not (seen := re.search(r"step=(\d+) status=ok>\n(\d+)", request.text)):
                return probe or read("total.txt")
            return done(
                f"1 | {'met' if seen[2] == '42' else 'unmet'} | step {seen[1]} | It is {seen[2]}."
            )
        rounds = request.text.count("a reviewer tried")
        if request.text.count("Wrote total.txt") > rounds:
            return done("Written.")
        return write("total.txt", str(totals[min(rounds, len(totals) - 1)]))

    return respond


def test_what_is_unmet_goes_back_and_the_reviewer_changes_nothing_real(
    play, server, workspace, tmp_path
):
    server.respond = cast(
        43, 42, probe=shell(f"cat total.txt; rm total.txt {workspace}/total.txt; touch junk")
    )
    run = play(goal=GOAL, flags=["--verify-model", "judge"])
    assert (run.code, run.result["verified"], run.result["files"]) == (0, True, ["total.txt"])
    assert run.result["requirements"] == [
        {"text": "total.txt holds 42.", "status": "met", "evidence": "Step 7: It is 42."}
    ]
    assert [path.name for path in workspace.iterdir()] == ["total.txt"]
    listing, first = [r for r in server.requests if r["model"] == "judge"][:2]
    assert "43" not in listing.text
    assert "+43" in first.text
    assert "Next step." not in first.text


def test_after_three_rounds_the_run_is_partial(play, again, server):
    server.respond = cast(1, 2, 3, 4, 42)
    run = play(goal=GOAL, flags=["--verify"])
    assert (run.code, run.result["unmet"], run.result["steps"]) == (5, ["total.txt holds 42."], 16)
    assert again("resume").result["verified"]


def test_a_verdict_without_a_step_of_the_reviewers_own_does_not_count(play):
    verdict = done("1 | met | step 1 | It says so.")
    run = play(
        write("total.txt", "42"), done(), "1. It holds 42.", *[verdict] * 3, flags=["--verify"]
    )
    assert "You have tried nothing yet" in run.results[1]
    assert (run.code, run.result["verified"]) == (0, False)
    assert run.result["requirements"][0]["status"] == "unknown"


@pytest.mark.parametrize("cap", [["-l", 9], ["--max-tokens", 40_000]])
def test_part_of_each_cap_is_kept_for_the_review(play, server, cap):
    honest = cast(42)

    def dawdle(request):
        if is_reviewer(request) or "List what" in request.last or "Save your work" in request.text:
            return honest(request)
        return write(f"{len(server.requests)}.txt", "x")

    server.respond = dawdle
    assert play(goal=GOAL, flags=["--verify", *cap]).result["verified"]


def test_a_kill_anywhere_in_a_review_repeats_nothing(cli, server, tmp_path):
    server.respond = cast(42)
    for number in range(10, 18):
        flags = ["-w", tmp_path / str(number), "--json"]
        model = ["--base-url", server.url, "--model", "m", "--verify", "--check", "true"]
        events = iter(range(99))
        server.requests.clear()
        with (
            crashing(lambda e, n=number, c=events: e.type != "spent" and next(c) == n),
            suppress(Crash),
        ):
            cli("run", "-c", "--goal", GOAL, *flags, *model)
        assert cli("resume", *flags).result["verified"]
        assert (
            len({json.dumps(request) for request in server.requests}) == len(server.requests) == 5
        )
        assert [e["name"] for e in cli("show", *flags).events("call_started")].count("check") == 1


def test_a_team_is_reviewed_too(play, server, tmp_path):
    (tmp_path / "team.yaml").write_text("{mode: pipeline, members: [{name: ann, role: Writes}]}")
    server.respond = cast(43, 42)
    assert play(goal=GOAL, flags=["--verify", "--team", tmp_path / "team.yaml"]).result["verified"]


def test_a_resume_judges_the_files_as_they_are_then(cli, again, server, workspace, run_flags):
    server.respond = cast(42)
    has_read = crashing(lambda e: e.type == "call_finished" and e.name == "read_file")
    with has_read, suppress(Crash):
        cli("run", "-c", "--goal", GOAL, *run_flags, "--verify", "--check", "true")
    (workspace / "total.txt").write_text("41")
    run = again("resume", "-l", "4")
    assert [e["name"] for e in run.events("call_started")].count("check") == 1
    review = next(e for e in run.events("judged") if e["layer"] == "review")
    assert (review["passed"], run.result["verified"]) == (False, False)


def test_a_review_that_a_cap_cuts_leaves_no_copy(play, server):
    server.respond = cast(42, probe=shell("mkdir -p a/b; chmod 0 a/b a"))
    run = play(goal=GOAL, flags=["--verify", "-l", 4])
    assert [e["kind"] for e in run.events("frame_opened")] == ["root", "review"]
    assert list(Path(os.environ["AUTOAGENT_HOME"]).glob("workspaces/*/runs/*/copies")) == []


def test_a_save_beside_the_reviewers_process_is_the_users(play, again, workspace):
    def save(request):
        (workspace / "mine.txt").write_text("Mine.")
        return read("total.txt")

    verdict = done("1 | met | step 4 | It is 42.")
    steps = write("total.txt", "42"), done(), "1. It holds 42.", shell("sleep 60 &"), save, verdict
    run = play(*steps, goal=GOAL, flags=["--verify"])
    assert (run.result["verified"], run.result["files"]) == (True, ["total.txt"])
    again("undo")
    assert [path.name for path in workspace.iterdir()] == ["mine.txt"]


def test_the_check_runs_again_if_the_user_saves_during_the_review(play, workspace):
    def save(request):
        (workspace / "total.txt").write_text("41")
        return done("1 | met | step 3 | It is 42.")

    steps = write("total.txt", "42"), done(), "1. It holds 42.", read("total.txt"), save
    run = play(*steps, goal=GOAL, flags=["--verify", "--check", "grep 42 total.txt", "-l", 4])
    checks = [e["passed"] for e in run.events("judged") if e["layer"] == "check"]
    assert (checks, run.result["verified"]) == ([True, False], False)
    (workspace / "total.txt").unlink()
    [doubt] = play(*steps, goal=GOAL, flags=["--verify"]).result["doubts"]
    assert doubt.endswith("an older version: total.txt")
