"""Attempts at once."""

import re
import threading
from itertools import count

import pytest

from autoagent import Agent, command
from benchmarks.careless.cases import write
from tests.commands.test_repository import git, repository, sh
from tests.safety.crashes import Crash, crashing, until
from tests.scripted import call, done
from tests.workplace.folders import texts


def taking_turns(*firsts, then=lambda request: done()):
    """Each attempt gets one of the first replies, once all have asked."""
    numbers, together = count(), threading.Barrier(len(firsts))

    def respond(request):
        if len(request["messages"]) > 2:
            return then(request)
        together.wait(20)
        return firsts[next(numbers)]

    return respond


def test_the_first_that_is_proven_wins_and_the_rest_are_stopped(
    play, again, cli, server, workspace, copies
):
    wrong = sh("echo 1 >a; touch wrong; sleep 100")
    server.respond = taking_turns(wrong, sh("sleep 0.5; echo 2 >a"), wrong)
    run = play(flags=["--best-of", 3, "--check", "grep -q 2 a"])
    assert (run.result["verified"], texts(workspace), copies()) == (True, {"a": "2\n"}, [])
    assert run.result["steps"] == len(server.requests) == 4
    assert cli("report", "-w", workspace, "-o", page := workspace.parent / "r.html").code == 0
    assert len(re.findall("Stopped, and dropped", page.read_text())) == 2
    loser = next(
        e["number"] for e in run.events("attempt_ended") if e["outcome"]["status"] == "stopped"
    )
    result = again("apply", "--attempt", loser).result
    assert (result["verified"], texts(workspace)) == (False, {"a": "1\n", "wrong": ""})
    assert (again("undo").code, texts(workspace)) == (0, {})


@pytest.mark.parametrize(("answers", "code"), [("122", 0), ("123", 5)])
def test_without_proof_agreement_picks(play, server, workspace, answers, code):
    server.respond = taking_turns(*(write("a", text) for text in answers))
    run = play(flags=["--best-of", 3])
    assert (run.code, run.result["doubts"]) == (code, [])
    assert code or texts(workspace) == {"a": "2"}


def test_the_caps_hold_for_all_together_and_a_resume_goes_on(play, again, server, workspace):
    numbers = count()
    server.respond = lambda _: write(f"{next(numbers)}.txt", "x")
    run = play(flags=["--best-of", 3, "-l", 7])
    assert (run.code, len(server.requests), sorted(texts(workspace))) == (3, 7, run.result["files"])
    server.respond = lambda _: done()
    assert again("resume").result["files"] == run.result["files"]


def test_a_kill_leaves_each_attempt_to_go_on(play, again, server, workspace):
    def once_both_have_written(_):
        until(lambda: len(server.requests) >= 4)
        return done()

    server.respond = taking_turns(*[sh("echo x >>a")] * 2, then=once_both_have_written)
    with crashing(lambda e: e.type == "attempt_ended", stored=False), pytest.raises(Crash):
        play(flags=["--best-of", 2])
    result = again("resume").result
    assert (result["status"], result["doubts"], texts(workspace)) == ("completed", [], {"a": "x\n"})


def test_the_winner_alone_is_on_the_branch(play, server, workspace):
    repository(workspace, {"a": "0"})
    server.respond = taking_turns(
        *(sh(f"echo {n} >a; git commit -qam No.{n}; sleep {9 * n}") for n in (0, 1))
    )
    play(flags=["--best-of", 2, "--branch", "night", "--check", "true"])
    assert git(workspace, "log", "--all", "--topo-order", "--format=%s").split() == [
        "No.0",
        "First",
    ]


def test_what_cannot_be_undone_is_done_once_and_all_hear_a_message(server, workspace):
    told = []

    @command(effect="publish")
    def announce() -> str:
        """Tell the world."""
        told.append(1)
        return "Told."

    def first(_):
        agent.tell("Be brief.")
        return call("do_nothing")

    def then(request):
        until(lambda: sum("Be brief." in r.last for r in server.requests) >= 2)
        return done() if "Told." in request.last else call("announce")

    server.respond = taking_turns(
        first, lambda _: until(lambda: len(server.requests) > 2) or call("do_nothing"), then=then
    )
    place = {"workspace": workspace, "base_url": server.url, "model": "m"}
    agent = Agent("Go.", commands=[announce], allow=["announce"], best_of=2, **place)
    assert (agent.run().status, told) == ("completed", [1])
