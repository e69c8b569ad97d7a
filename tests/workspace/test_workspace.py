import os

import pytest

from autoagent.core.environment import Environment
from autoagent.core.errors import CommandError, UsageError
from autoagent.core.settings import Settings
from autoagent.workspace.disk import replacing
from autoagent.workspace.paths import Workspace

KEY = "sk-Test-0123456789"


def put(path, text="x"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def opened(root, environment=None):
    return Workspace(Settings(workspace=str(root)), environment or Environment({}))


@pytest.fixture
def root(tmp_path):
    (tmp_path / "ws").mkdir()
    return tmp_path / "ws"


@pytest.mark.parametrize("path", ["../out/a", "door/a", "dangling", "door/../ws-2/a", "{out}/a"])
def test_no_path_leads_outside(root, path):
    outside = put(root.parent / "out/a").parent
    (root / "door").symlink_to(outside)
    (root / "dangling").symlink_to(outside / "new")
    with pytest.raises(CommandError, match="outside the workspace"):
        opened(root).write_bytes(path.format(out=outside), b"changed")
    assert [(p.name, p.read_text()) for p in outside.iterdir()] == [("a", "x")]


def test_a_folder_that_became_a_link_after_the_check_is_not_followed(root):
    outside = put(root.parent / "out/a").parent
    target = opened(root).resolve("sub/a")
    (root / "sub").symlink_to(outside)
    with pytest.raises(OSError, match="sub"), replacing(root, target, None) as file:
        file.write(b"changed")
    assert (outside / "a").read_text() == "x"


def test_absolute_paths_and_links_work_inside(root):
    put(root / "real/a")
    (root / "alias").symlink_to("real")
    workspace = opened(root)
    assert workspace.relative(workspace.resolve(f"{root}/alias/a")) == "real/a"


@pytest.mark.parametrize(
    "path", ["a\0b", "a\nb", "x" * 300, "x/" * 999, "\ud800", "", "f/a", "loop"]
)
def test_a_bad_path_is_a_command_error(root, path):
    put(root / "f")
    (root / "loop").symlink_to("loop")
    with pytest.raises(CommandError):
        opened(root).read_bytes(path)
    if path != "loop":
        with pytest.raises(CommandError):
            opened(root).write_bytes(path, b"")


def test_a_write_keeps_the_mode_and_makes_folders(root):
    put(root / "run.sh").chmod(0o750)
    opened(root).write_bytes("run.sh", b"new")
    opened(root).write_bytes("a/b/c", b"deep")
    assert (root / "run.sh").stat().st_mode & 0o777 == 0o750
    assert (root / "a/b/c").read_bytes() == b"deep"


def test_a_read_only_file_is_not_replaced(root):
    put(root / "a").chmod(0o444)
    with pytest.raises(CommandError, match="read-only"):
        opened(root).write_bytes("a", b"new")


def test_a_failed_stream_leaves_the_old_file_and_nothing_else(root):
    put(root / "a", "old")

    def download():
        with opened(root).writing("a") as file:
            file.write(b"half")
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        download()
    assert [(p.name, p.read_text()) for p in root.iterdir()] == [("a", "old")]


@pytest.mark.parametrize(
    "path", [".git/config", ".git/hooks/pre-commit", "a/.GIT/Config", "alias/x", "b/.git"]
)
def test_git_hooks_and_settings_cannot_be_written(root, path):
    put(root / ".git/hooks/sample")
    (root / "alias").symlink_to(".git/hooks")
    with pytest.raises(CommandError, match="protected"):
        opened(root).write_bytes(path, b"")


@pytest.mark.parametrize("path", [".env", "app/.env.local", "soft", "hard", "node_modules/a/.env"])
def test_the_users_secret_files_are_out_of_reach(root, path):
    put(root / ".env", f"export API_KEY='{KEY}'\n")
    put(root / "app/.env.local")
    os.utime(put(root / "node_modules/a/.env"), (0, 0))
    (root / "soft").symlink_to(".env")
    (root / "hard").hardlink_to(root / ".env")
    workspace = opened(root, environment := Environment({}))
    assert workspace.secret_files.paths() == [root / ".env", root / "app/.env.local"]
    assert environment.redact(KEY) == "[secret:API_KEY]"
    for act in (workspace.read_bytes, lambda path: workspace.write_bytes(path, b"")):
        with pytest.raises(CommandError, match="secrets"):
            act(path)
    with pytest.raises(CommandError, match="secrets"):
        workspace.delete(".env")


def test_examples_and_the_agents_own_env_file_are_ordinary(root):
    put(root / ".env.example")
    put(root / "old/.env/bin/python")
    workspace = opened(root)
    workspace.write_bytes(".env", b"A=1")
    assert workspace.read_bytes(".env") + workspace.read_bytes(".env.example") == b"A=1x"
    assert workspace.secret_files.paths() == []


def test_a_pipe_is_refused_and_not_waited_for(root):
    os.mkfifo(root / ".env")
    with pytest.raises(CommandError, match="not a regular file"):
        opened(root).read_bytes(".env")


def test_deleting_a_link_spares_its_target(root):
    target = put(root.parent / "out")
    (root / "link").symlink_to(target)
    opened(root).delete("link")
    assert target.exists()
    assert not list(root.iterdir())


def test_the_listing_is_shallowest_first_and_skips_tools_and_secrets(root):
    for name in ("z", "a/b", "a/c/d", ".env", ".git/HEAD", "node_modules/x"):
        put(root / name)
    assert opened(root).listing(9) == ["z", "a/b", "a/c/d"]
    assert opened(root).listing(1) == ["z"]


def test_a_missing_file_names_the_nearest(root):
    put(root / "docs/2024/report.md")
    for guess in ("Report.md", "docs/2024/reprot.md"):
        with pytest.raises(CommandError, match=r'Did you mean "docs/2024/report\.md"'):
            opened(root).read_bytes(guess)


def test_a_copied_folder_brings_no_secrets_and_no_links_that_lead_out(root):
    source = put(root.parent / "project/src/a.py").parent.parent
    put(source / ".env")
    (source / "out").symlink_to(put(root.parent / "private"))
    (source / "in").symlink_to(source / "src/a.py")
    os.mkfifo(source / "pipe")
    assert opened(root).copy_in(source) == opened(root).copy_in(source) == "project"
    assert sorted(os.listdir(root / "project")) == ["in", "src"]
    assert (root / "project/in").resolve() == root / "project/src/a.py"


def test_a_folder_that_holds_the_workspace_is_copied_without_it(root):
    put(root.parent / "a")
    assert os.listdir(root / opened(root).copy_in(root.parent)) == ["a"]


def test_a_clash_stops_the_copy_before_it_starts(root):
    put(root.parent / "data/a")
    put(root.parent / "data/b", "theirs")
    put(root / "data/b", "ours")
    with pytest.raises(UsageError, match="already holds a different"):
        opened(root).copy_in(root.parent / "data")
    assert [(p.name, p.read_text()) for p in (root / "data").iterdir()] == [("b", "ours")]


@pytest.mark.parametrize(("name", "cause"), [("gone", "no file or folder"), (".env", "secrets")])
def test_a_missing_or_secret_source_is_refused(root, name, cause):
    put(root.parent / ".env")
    with pytest.raises(UsageError, match=cause):
        opened(root).copy_in(root.parent / name)
