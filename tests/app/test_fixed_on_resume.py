import pytest

from autoagent import Agent, AutoagentError
from autoagent.config.options import FIXED_ON_RESUME
from tests.scripted import call, done


@pytest.fixture
def options(server, workspace):
    return {"workspace": workspace, "base_url": server.url, "model": "test-model"}


def test_each_setting_that_a_resume_cannot_change_is_named(server, options, tmp_path):
    server.script(done())
    run = Agent("Go.", **options).run().run
    other = {"goals": "Stop.", "name": "Bo", "role": "A cook", "constraints": "No salt"}
    other |= {"resources": "A pan", "files": tmp_path, "output_schema": {"type": "object"}}
    other |= {"job": "weekly", "set": {"region": "North"}, "save": "daily"}
    agent = Agent(**other, format="react", branch="night", **options)
    agent._given["team"] = {"mode": "pipeline"}
    with pytest.raises(AutoagentError) as refused:
        agent.resume()
    assert all(f"{name}=" in str(refused.value) for name in FIXED_ON_RESUME)
    with pytest.raises(AutoagentError, match=r"cannot change goals=\. "):
        Agent("Stop.", **options).resume(message="More.")
    with pytest.raises(AutoagentError, match="workspace="):
        Agent(workspace=tmp_path).resume(run)
    assert len(server.requests) == 1


def test_the_same_settings_may_be_given_again(server, options, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_API_KEY", secret := "a-long-secret-0123456789")
    (tmp_path / "given.txt").write_text("text")
    options |= {"files": tmp_path / "given.txt", "output_schema": {"type": "object"}}
    options |= {"name": "Ada", "format": "json", "max_steps": 1}
    server.respond = lambda _: call("write_to_file", file=f"{len(server.requests)}.txt", text="x")
    agent = Agent(f"Use {secret}.", **options)
    assert [agent.run().steps, agent.resume().steps, agent.resume().steps] == [1, 2, 3]
    assert Agent(f"Use {secret}.", **options).resume().steps == 4
