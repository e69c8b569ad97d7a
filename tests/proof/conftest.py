import pytest


@pytest.fixture
def again(cli, workspace):
    return lambda *args: cli(*args, "--json", "-w", workspace)
