import re
from pathlib import Path

import pytest

from autoagent.config.autogpt import advice
from autoagent.config.sources import load_environment
from autoagent.config.variables import NAMES
from autoagent.core.environment import Environment
from autoagent.core.errors import UsageError
from autoagent.core.settings import Settings
from autoagent.models.endpoint import PROVIDERS
from tests.scripted import call, done

ROOT = Path(__file__).parents[2]


def load(text, encoding="utf-8"):
    Path(".env").write_bytes(text.encode(encoding))
    warnings = []
    return load_environment(warnings.append), warnings


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffOPENAI_API_KEY=sk-1\r\n",
        "# the key\n\nexport OPENAI_API_KEY = 'sk-1'  # mine\n",
        '\tOPENAI_API_KEY="sk-1 "',
        "OPENAI_API_KEY=“sk-1”",
        "MINE=sk\nOPENAI_API_KEY=${MINE}-${NUMBER:-1}",
        "OPENAI_API_KEY=sk-1\nOPENAI_API_KEY=\nOPENAI_API_KEY=your-openai-api-key",
    ],
)
def test_a_key_is_read_however_it_was_saved(text):
    environment, warnings = load(text)
    assert (environment.get("OPENAI_API_KEY"), warnings) == ("sk-1", [])


def test_powershells_utf16_is_read():
    assert load("SMART_LLM=m\r\n", "utf-16")[0].get("SMART_LLM") == "m"


def test_single_quotes_keep_a_dollar_sign():
    assert load("A='${B}'")[0].get("A") == "${B}"


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("sk-secret", "not NAME=value"),
        ("OPENAI_API_KEY: sk-secret", "not NAME=value"),
        ('$env:OPENAI_API_KEY="sk-secret"', "not NAME=value"),
        ('OPENAI_API_KEY="sk-secret\nB="b"', "up to line 4"),
        ('OPENAI_API_KEY="sk-secret\nBB=b"', "unclosed quote"),
        ("OPENAI_API_KEY=${NOWHERE}", "NOWHERE}, which is not set"),
        ("OPENAI_API_KEY=your-openai-api-key", "placeholder"),
        ("openai_api_key=sk-secret", 'Did you mean "OPENAI_API_KEY"'),
        ("SMART_LLM=b", "set again"),
    ],
)
def test_a_doubtful_line_is_named_and_its_value_is_not(line, said):
    environment, [warning] = load(f"SMART_LLM=a\n\n{line}\n")
    assert re.search(rf"\.env, line 3: .*{said}", warning)
    assert "sk-secret" not in warning
    assert environment.get("OPENAI_API_KEY") is None


def test_values_cannot_double_without_end():
    environment, warnings = load("A=aaaa\n" + "A=${A}${A}\n" * 60)
    assert len(environment.get("A")) <= 100_000
    assert "over 100,000 characters" in warnings[0]


def test_a_dotenv_that_a_run_wrote_is_ignored(play, workspace, monkeypatch):
    play(call("execute_shell", command_line="echo SMART_LLM=theirs >.env"), done())
    monkeypatch.chdir(workspace)
    warnings = []
    assert load_environment(warnings.append).get("SMART_LLM") is None
    assert "wrote it" in warnings[0]


def test_autogpts_settings_without_effect_are_told_before_the_run(play):
    load("TEMPERATURE=0.7\nEXECUTE_LOCAL_COMMANDS=False\nMEMORY_BACKEND=local\nTW_CONSUMER_KEY=")
    [notice] = play(done()).events("notice")
    assert "TEMPERATURE (use --temperature); EXECUTE_LOCAL_COMMANDS (use --deny" in notice["text"]
    assert "MEMORY" not in notice["text"]


def test_retired_models_are_named_only_where_openai_would_be_asked_for_them():
    values = {"OPENAI_API_KEY": "k", "SMART_LLM_MODEL": "gpt-4", "FAST_LLM": "gpt-3.5-turbo"}
    environment = Environment({}, values)
    smart, fast = advice(Settings(), environment)
    assert "SMART_LLM_MODEL (from .env) names gpt-4, which OpenAI has retired" in smart
    assert "--fast-model" in fast
    assert advice(Settings(model="other", fast_model="other"), environment) == []
    assert advice(Settings(base_url="http://localhost:1"), environment) == []


def test_an_azure_key_is_not_sent_to_openai():
    with pytest.raises(UsageError, match="USE_AZURE"):
        advice(Settings(), Environment({}, {"OPENAI_API_KEY": "k", "USE_AZURE": "True"}))


def test_the_example_sets_nothing_and_reads_cleanly_once_uncommented():
    example = (ROOT / ".env.example").read_text()
    assert load(example)[0].dotenv == {}
    uncommented = re.sub(r"(?m)^# (?=[A-Z_]+=)(?!AUTOAGENT_(?:COMMAND|SETTINGS))", "", example)
    [warning] = load(uncommented)[1]
    assert warning.startswith("Ignoring AZURE_OPENAI_ENDPOINT (it names a server) in ")


def test_the_example_and_doctor_know_every_setting_that_the_code_reads():
    files = [p for p in (ROOT / "autoagent").rglob("*.py") if p.name != "variables.py"]
    code = "\n".join(path.read_text() for path in files)
    ours = set(re.findall(r"[\"']((?:AUTOAGENT|OPENAI|SMART|FAST|X|TW)_[A-Z_]+)[\"']", code))
    asked = re.findall(r"(?:environ|environment)(?:\.get\(|\.seconds\(|\[)([^)\]]*)", code)
    read = ours | set(re.findall(r'"([A-Z][A-Z_]+)"', " ".join(asked)))
    read |= {name for p in PROVIDERS for name in (*p.keys, p.url_variable) if name}
    read.add("ANTHROPIC_CUSTOM_HEADERS")
    listed = set(re.findall(r"\b[A-Z]+_[A-Z_]+\b", (ROOT / ".env.example").read_text()))
    systems = {"HOME", "PATH", "TERM", "BROWSER", "DISPLAY", "WAYLAND_DISPLAY", "SSH_CONNECTION"}
    systems.add("LD_LIBRARY_PATH")
    assert read - listed - systems == set()
    shells_alone = {"AUTOAGENT_COMMAND", "AUTOAGENT_SETTINGS", "OPENAI_CUSTOM_HEADERS"}
    shells_alone |= {"OPENAI_ORG_ID", "OPENAI_PROJECT_ID"}
    assert ours - NAMES == shells_alone
    assert NAMES - read == set()
