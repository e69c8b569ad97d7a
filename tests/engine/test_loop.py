from itertools import pairwise

from tests.scripted import Stream, call, done


def test_a_goal_is_reached_and_the_result_lists_what_is_on_disk(play, workspace):
    run = play(call("write_to_file", file="a.txt", text="hello"), done("Wrote a.txt."))
    assert run.code == 0
    assert (workspace / "a.txt").read_text() == "hello"
    assert run.result["status"] == "completed"
    assert run.result["reason"] == "Wrote a.txt."
    assert run.result["files"] == ["a.txt"]
    assert run.result["steps"] == 2
    assert run.result["cost_usd"] == 0


def test_each_request_is_a_prefix_of_the_next_and_turns_alternate(play, server):
    play(call("write_to_file", file="a.txt", text="x"), "No JSON.", call("nope"), done())
    assert len(server.requests) == 4
    for earlier, later in pairwise(server.requests):
        assert later["messages"][: len(earlier["messages"])] == earlier["messages"]
        assert later["response_format"] == earlier["response_format"]
    roles = [message["role"] for message in server.requests[-1]["messages"]]
    assert roles == ["system", "user"] + ["assistant", "user"] * 3


def test_a_cut_off_reply_goes_back_to_the_model_and_runs_nothing(play, server, workspace):
    cut = call("write_to_file", file="a.txt", text="half of the text")[:-12]
    run = play(Stream(cut, "length"), done())
    assert not (workspace / "a.txt").exists()
    assert "could not be used" in server.requests[1].last
    assert run.result["steps"] == 2


def test_several_unusable_replies_in_a_row_end_the_run_as_stuck(play):
    run = play(*["I am done!"] * 10)
    assert (run.code, run.result["status"], run.result["steps"]) == (4, "stuck", 4)


def test_giving_up_exits_with_4(play):
    run = play(call("give_up", reason="No data."))
    assert (run.code, run.result["status"], run.result["reason"]) == (4, "gave_up", "No data.")
