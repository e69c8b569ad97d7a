import pytest


@pytest.fixture
def small(play, workspace):
    def run(files, *replies, goal="Do it.", flags=()):
        for name, text in files.items():
            (workspace / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        flags = ["--model", "tiny-1b", "--attempts", 1, "-l", len(replies), *flags]
        return play(*replies, goal=goal, flags=flags)

    return run
