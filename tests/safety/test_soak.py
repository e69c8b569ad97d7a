from benchmarks.soak import soak


def test_random_kills_repeat_nothing_lose_nothing_and_can_be_undone(forks, tmp_path):
    tally = soak(forks, tmp_path, kills=5, seed=1, length=10)
    assert tally.kills == 5
    assert (tally.repeated, tally.lost, tally.not_undone) == ([], [], [])
