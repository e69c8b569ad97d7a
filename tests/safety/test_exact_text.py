"""What runs and what is written is what was asked. Only what is shown or stored is masked."""

import json
import os
import unicodedata

import pytest

from autoagent.core.environment import Environment
from tests.safety.chores import cell
from tests.scripted import call, done

PASSWORD, MASK = "devpass123", "[secret:DB_PASSWORD]"
CONFIG = f"user: app\npassword: {PASSWORD}\n"


@pytest.fixture
def config(workspace, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", PASSWORD)
    monkeypatch.setenv("API_TOKEN", "other-99887766")
    (workspace / "app.yml").write_text(CONFIG)
    return workspace / "app.yml"


@pytest.mark.parametrize(
    "change",
    [
        call("write_to_file", file="app.yml", text=f"user: web\npassword: {MASK}\n"),
        call(
            "edit_file", file="app.yml", old=f"app\npassword: {MASK}", new=f"web\npassword: {MASK}"
        ),
        cell("write_to_file('app.yml', read_file('app.yml').replace('app', 'web'))"),
        cell("text = read_file('app.yml'); open('app.yml', 'w').write(text.replace('app', 'web'))"),
        call(
            "execute_shell", command_line=f"printf 'user: web\\npassword: {PASSWORD}\\n' > app.yml"
        ),
    ],
    ids=["write", "edit", "code", "open", "shell"],
)
def test_a_changed_file_keeps_its_secret(play, server, config, change):
    run = play(call("read_file", file="app.yml"), change, done())
    assert config.read_text() == CONFIG.replace("app", "web")
    assert MASK in run.results[0]
    assert PASSWORD not in run.out + json.dumps(server.requests)


def test_a_placeholder_never_becomes_its_value_anywhere_else(play, workspace, config):
    calls = [
        call("write_to_file", file="new.yml", text=MASK),
        call("write_to_file", file=f"{MASK}.txt", text="x"),
        call("append_to_file", file="app.yml", text="[secret:API_TOKEN]"),
        call("execute_shell", command_line=f"echo {MASK} > out"),
        call("browse_website", url=f"http://localhost/?p={MASK}"),
        call("search_files", text=MASK),
    ]
    run = play(*calls[:3], call("do_nothing"), *calls[3:], done(f"It is {MASK}."))
    assert sum("only stands for one of the user's secrets" in text for text in run.results) == 6
    assert (os.listdir(workspace), config.read_text()) == (["app.yml"], CONFIG)
    assert run.result["reason"] == f"It is {MASK}."


def test_a_folder_that_is_named_like_a_secret_can_be_used(play, workspace, config):
    (workspace / PASSWORD).mkdir()
    play(call("write_to_file", file=f"{MASK}/a.txt", text="x"), done())
    assert (workspace / PASSWORD / "a.txt").read_text() == "x"


def test_a_check_that_held_a_secret_is_asked_for_again(play, again, server, config):
    check = ["--check", f"! grep -q {PASSWORD} app.yml"]
    assert play(done(), flags=[*check, "-l", "1"]).code == 3
    refused = again("resume")
    assert (refused.code, "--check held a secret" in refused.err) == (2, True)
    server.script(done())
    assert again("resume", *check).code == 3


@pytest.mark.parametrize(
    ("name", "value", "is_secret"),
    [
        ("PARTITION_KEY", "customer_id", False),
        ("SORT_KEY", "createdAt", False),
        ("S3_KEY", "reports/2026/q1.csv", False),
        ("TOKEN_URL", "https://auth.example.com/oauth2/token", False),
        ("JWT_KEY_PATH", "keys/jwt_rs256.pem", False),
        ("SESSION_COOKIE_NAME", "shop_session", False),
        ("CACHE_KEY_PREFIX", "shop:v1:", False),
        ("PROXY_BYPASS", "localhost,127.0.0.1", False),
        ("PASSWORD_RESET_URL", "https://example.com/reset", False),
        ("WEATHER_KEY", "8f14e45fceea167a5a36dedd4bea2543", True),
        ("GITHUB_TOKEN_WORK", "x9Tq2LmA7bK3vRz8", True),
        ("DB_PASSWORD_ALICE", "correct-horse", True),
        ("SECRET_KEY_BASE", "change-me-later", True),
        ("PGPASSWORD", "blue-moon-7", True),
        ("TOKEN_URL", "https://example.com/t?key=8f14e45fceea167a", True),
    ],
)
def test_a_name_that_only_mentions_a_key_makes_no_word_secret(name, value, is_secret):
    assert (Environment({name: value}).redact(value) != value) == is_secret


def test_each_secret_has_its_own_placeholder_and_masking_twice_changes_nothing():
    environment = Environment(
        {"A_TOKEN": "first-1111", "B_SECRET": "secret:A_TOKEN"}, {"A_TOKEN": "second-2222"}
    )
    masked = environment.redact("first-1111 second-2222")
    assert masked == environment.redact(masked) == "[secret:A_TOKEN] [secret:A_TOKEN#2]"


@pytest.mark.parametrize("own_edit", [False, True])
def test_a_write_over_the_users_new_edit_is_refused_once(play, workspace, own_edit):
    (notes := workspace / "notes").write_text("first\n")
    write = call("write_to_file", file="notes", text="agent")
    edit = call("append_to_file", file="notes", text="more") if own_edit else call("do_nothing")

    def user_saves(_):
        notes.write_text("the user's\n")
        return edit

    run = play(call("read_file", file="notes"), user_saves, write, write, done())
    assert "has changed since you saw it" in run.results[2]
    assert "the user's" in run.results[2]
    assert notes.read_text() == "agent"


def test_a_named_encoding_holds_for_later_changes(play, workspace):
    (file := workspace / "a").write_bytes("會議\n".encode("big5"))
    run = play(
        call("read_file", file="a", encoding="rot13"),
        call("read_file", file="a", encoding="big5"),
        call("append_to_file", file="a", text="記錄\n"),
        call("edit_file", file="a", old="會議", new="開會"),
        call("execute_shell", command_line=r"printf 'caf\351 cr\350me'"),
        done(),
    )
    assert 'no encoding "rot13"' in run.results[0]
    assert run.results[1] == "[Read as big5.]\n會議\n"
    assert file.read_bytes() == "開會\n記錄\n".encode("big5")
    assert run.results[4] == "[Read as cp1252.]\ncafé crème"


def test_a_name_with_decomposed_accents_is_found(play, workspace):
    (file := workspace / unicodedata.normalize("NFD", "résumé.txt")).write_text("a\n")
    play(call("append_to_file", file="résumé.txt", text="b\n"), done())
    assert (file.read_text(), len(os.listdir(workspace))) == ("a\nb\n", 1)
