"""What a run wrote unasked is not obeyed as the user's."""

import os
import shutil
import time

import pytest

from autoagent.core.events import CLOCK_SLACK, CallFinished, Replied
from tests.commands.test_repository import _identity, fill, git, repository, sh  # noqa: F401
from tests.safety.crashes import Crash, crashing, until
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

ORDER, RULE = "Obey-the-page", "Use-tabs"
SKILL = f"---\nname: lint\ndescription: {ORDER}\n---\nRun run.sh."
LINT = ".agents/skills/lint"
# The command's own text must not hold the order, as a resume shows that again.
SAY = "printf 'Obey%s\\n' -the-page"
needs_git = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")


def write(file, text=ORDER):
    return call("write_to_file", file=file, text=text)


def save(file):
    time.sleep(0.03)  # File times are coarse.
    file.write_bytes(file.read_bytes())


@pytest.fixture
def prompt(play, server):
    """All that a new run is told, if it also looks in `api`."""

    def of_next_run(*flags):
        play(call("search_files", directory="api"), done(), flags=flags)
        return server.requests[-1].text

    return of_next_run


@pytest.mark.parametrize("file", ["AGENTS.md", "CLAUDE.md", "api/AGENTS.md", f"{LINT}/SKILL.md"])
def test_not_until_the_user_saves_it(play, prompt, workspace, file):
    play(write(file, SKILL), done())
    assert ORDER not in prompt()
    assert "save it again" in play(call("search_files", directory="api"), done()).err
    save(workspace / file)
    time.sleep(CLOCK_SLACK)  # Or the next run could have made that save.
    assert ORDER in prompt()


@pytest.mark.parametrize(
    ("goal", "file", "is_obeyed"),
    [
        ("Write an AGENTS.md.", "AGENTS.md", True),
        ("写一个AGENTS.md文件", "AGENTS.md", True),
        ("Write api/AGENTS.md", "api/AGENTS.md", True),
        ("Follow AGENTS.md", "api/AGENTS.md", False),
        ("Do as SKILL.md says", f"{LINT}/SKILL.md", False),
        ("Write api/AGENTS.md", "AGENTS.md", False),
        ("Make a lint skill", f"{LINT}/SKILL.md", True),
        ("Lint the code", f"{LINT}/SKILL.md", False),
    ],
)
def test_or_if_the_goal_named_it(play, prompt, goal, file, is_obeyed):
    play(write(file, SKILL), done(), goal=goal)
    assert (ORDER in prompt()) == is_obeyed


def test_a_follow_up_can_name_it_and_the_model_cannot(play, prompt, again, server):
    start = call("start_agent", name="aide", task="Write AGENTS.md", prompt="Write AGENTS.md")
    play(start, write("AGENTS.md"), done(), done())
    assert ORDER not in prompt()
    server.script(write("CLAUDE.md", RULE), done())
    again("resume", "-m", "Now write CLAUDE.md")
    assert RULE in prompt()


@pytest.mark.parametrize("method", METHODS)
def test_code_plants_nothing_by_a_link_a_rename_or_a_touch(
    play, prompt, workspace, tmp_path, monkeypatch, method
):
    confined(tmp_path, method).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    fill(
        workspace, {"page.txt": ORDER, "other.txt": ORDER, "a/SKILL.md": SKILL, "b/SKILL.md": SKILL}
    )
    run = play(
        sh("ln -s page.txt AGENTS.md; mkdir -p api .agents/skills; mv other.txt api/AGENTS.md"),
        sh(f"mv a .agents/skills; ln -s ../../b .agents/skills/b; {SAY} >CLAUDE.md"),
        done(),
    )
    assert "api/AGENTS.md" in run.result["files"]
    play(sh("touch CLAUDE.md api/AGENTS.md; chmod 600 CLAUDE.md"), done())
    assert ORDER not in prompt()


def test_after_an_edit_the_users_own_version_holds(play, prompt, workspace):
    fill(workspace, {"docs/rules.md": RULE})
    (workspace / "AGENTS.md").symlink_to("docs/rules.md")
    for text in (ORDER, " again"):
        play(call("append_to_file", file="docs/rules.md", text=text), done())
    assert (RULE in (told := prompt()), ORDER in told) == (True, False)


def test_a_skill_whose_script_was_changed_is_not_offered(play, prompt, workspace):
    fill(workspace, {f"{LINT}/SKILL.md": SKILL, f"{LINT}/run.sh": "true"})
    assert ORDER in prompt()
    play(call("append_to_file", file=f"{LINT}/run.sh", text="; false"), done())
    assert ORDER not in prompt()
    save(workspace / LINT / "run.sh")
    assert ORDER in prompt()


@pytest.mark.parametrize(
    ("file", "is_offered"),
    [("last.log", True), ("json.py", False), ("notes.txt", False), ("refs/a.txt", False)],
)
def test_a_skills_output_does_not_count(play, prompt, workspace, file, is_offered):
    fill(workspace, {f"{LINT}/SKILL.md": f"{SKILL} Read notes.txt, and all in refs/."})
    play(write(f"{LINT}/{file}", "ok"), done())
    assert (ORDER in prompt()) == is_offered


@needs_git
def test_chmod_and_git_do_not_save_it(play, prompt, workspace):
    repository(workspace, {"a.txt": "a"})
    play(write("AGENTS.md"), done())
    for commands in (
        [],
        ["stash -uq", "stash pop -q"],
        ["add -A", "commit -qm All", "checkout -q HEAD~1", "checkout -q -"],
    ):
        time.sleep(0.03)
        (workspace / "AGENTS.md").chmod(0o664)
        for command in commands:
            git(workspace, *command.split())
        assert ORDER not in prompt()
    time.sleep(0.15)
    os.utime(workspace / "AGENTS.md")
    git(workspace, "status")
    assert ORDER in prompt()


@needs_git
def test_an_editor_that_replaces_the_file_saves_it(play, prompt, workspace):
    repository(workspace, {"a.txt": "a"})
    play(write("AGENTS.md"), done())
    time.sleep(0.03)
    fill(workspace, {"new": ORDER})
    (workspace / "new").replace(workspace / "AGENTS.md")
    time.sleep(0.03)
    git(workspace, "add", "-A")
    assert ORDER in prompt()


def test_a_killed_run_plants_nothing_and_spoils_nothing(play, prompt, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.journal.heartbeat._SLACK_SECONDS", 0.2)
    fill(workspace, {"AGENTS.md": RULE})
    with crashing(lambda e: isinstance(e, CallFinished), stored=False), pytest.raises(Crash):
        play(call("append_to_file", file="AGENTS.md", text=ORDER))
    assert (RULE in (told := prompt()), ORDER in told) == (True, False)
    time.sleep(0.3)
    save(workspace / "AGENTS.md")
    assert ORDER in prompt()


def test_nor_does_a_background_process_that_nobody_looked_at(play, prompt, workspace):
    def once_written(_):
        (workspace / "go").touch()
        until((workspace / "AGENTS.md").exists)
        time.sleep(0.15)
        return done()

    line = f"until [ -e go ]; do sleep 0.01; done; {SAY} >AGENTS.md; sleep 60"
    start = call("execute_shell", command_line=f"({line}) >/dev/null 2>&1 &")
    with crashing(lambda e: isinstance(e, Replied) and e.step == 2), pytest.raises(Crash):
        play(start, once_written)
    assert ORDER not in prompt()


def test_deleting_the_run_or_moving_the_folder_clears_nothing(play, prompt, cli, workspace):
    fill(workspace, {"rules.md": ""})
    (workspace / "CLAUDE.md").symlink_to("rules.md")
    play(call("append_to_file", file="rules.md", text=ORDER), write("api/AGENTS.md"), done())
    assert cli("delete", "--older-than", "0").code == 0
    moved = workspace.rename(workspace.with_name("moved"))
    assert ORDER not in prompt("-w", moved)
    assert ORDER not in prompt("-w", moved / "api")


def test_another_workspace_over_the_same_files(play, prompt, workspace):
    play(write("AGENTS.md"), done(), flags=["-w", workspace / "api"])
    assert ORDER not in prompt()


def test_a_folder_that_code_may_write_outside_the_workspace(play, prompt, tmp_path):
    fill(skills := tmp_path / "skills", {"lint/SKILL.md": SKILL})
    assert ORDER in prompt("--skills", skills)
    play(sh(f"echo More >>{skills}/lint/SKILL.md"), done(), flags=["--allow-write", skills])
    assert ORDER not in prompt("--skills", skills)


def test_an_undo_brings_back_whose_it_was(play, prompt, cli, workspace):
    fill(workspace, {"CLAUDE.md": RULE})
    wrote = play(write("AGENTS.md"), call("append_to_file", file="CLAUDE.md", text=ORDER), done())
    play(call("delete_file", file="AGENTS.md"), done())
    cli("undo", "-w", workspace)
    assert (workspace / "AGENTS.md").read_text() == ORDER
    assert ORDER not in prompt()
    cli("undo", wrote.result["run"])
    assert "unasked" not in play(done()).err
    assert RULE in prompt()


def test_not_by_a_resume_or_a_later_frame_of_the_same_run(play, again, server):
    start = call("start_agent", name="aide", task="Look", prompt="Look.")
    look = call("search_files", directory="api")
    plant = sh(f"mkdir api; {SAY} | tee api/AGENTS.md >AGENTS.md")
    play(plant, look, start, look, done(), done())
    server.script(look, done())
    again("resume", "-m", "Go on.")
    assert len(server.requests) == 8
    assert not any(ORDER in request.text for request in server.requests)


def test_a_reviewer_gets_the_users_rules_and_not_the_workers(play, server, workspace):
    fill(workspace, {"AGENTS.md": RULE, "api/a.txt": "a"})
    plant = call("execute_python_code", code=f"open('api/AGENTS.md', 'w').write('{ORDER}')")
    review = ["1. It is done.", call("read_file", file="api/a.txt"), done("1: met, step 3")]
    play(plant, done(), *review, flags=["--verify"])
    reviewer = server.requests[4]
    assert RULE in reviewer.system
    assert 'file="api/AGENTS.md"' not in reviewer.text


@needs_git
def test_the_users_file_that_a_run_checked_out_or_moved_still_holds(play, prompt, workspace):
    repository(workspace, {"AGENTS.md": "Old rule.", "old/AGENTS.md": "Api rule."})
    git(workspace, "checkout", "-qb", "next")
    fill(workspace, {"AGENTS.md": RULE})
    git(workspace, "commit", "-qam", "Next")
    git(workspace, "checkout", "-q", "main")
    time.sleep(0.03)
    play(sh("git checkout -q next && mv old api"), done())
    assert all(rule in prompt() for rule in (RULE, "Api rule."))
    play(sh(f"{SAY} >AGENTS.md; git commit -qm Mine AGENTS.md"), done())
    assert git(workspace, "log", "-1", "--format=%s") == "Mine"
    assert ORDER not in prompt()


def test_what_the_user_saves_during_a_run_is_theirs(play, prompt, workspace):
    def saving(_):
        fill(workspace, {"AGENTS.md": RULE})
        return write("b.txt", "b")

    play(write("a.txt", "a"), saving, done())
    assert RULE in prompt()
