import threading

import pytest

from autoagent.core.errors import CommandError, Halt
from autoagent.web import clone
from tests.web.loopback import Reply, allowing, redirect, within
from tests.web.repository import git, git_backend, make_repository, needs_git

pytestmark = needs_git


@pytest.fixture
def scratch(tmp_path):
    (folder := tmp_path / "scratch").mkdir()
    yield folder
    assert not any(folder.iterdir())


@pytest.fixture
def forge(serve, tmp_path):
    make_repository(tmp_path / "forge/tool", {"README": "hello"})
    return serve({"*": git_backend(tmp_path / "forge")})


def files_of(url, rule, scratch, deadline=None):
    with clone.cloned(url, rule, deadline or within(), scratch) as folder:
        return sorted(path.name for path in folder.iterdir())


def test_a_clone_is_shallow_and_keeps_no_hooks_or_proxy(forge, scratch):
    with clone.cloned(f"{forge.url}/tool", allowing(forge.host), within(), scratch) as folder:
        assert (folder / "README").read_text() == "hello"
        assert git(folder, "rev-list", "--count", "HEAD") == "1"
        assert "proxy" not in (folder / ".git/config").read_text()
        assert not (folder / ".git/hooks").exists()


def test_git_reaches_no_private_host_directly_or_by_redirect(forge, serve, scratch, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    outer = serve({"*": lambda request: redirect(forge.url + request.target)})
    for site in (forge, outer):
        with pytest.raises(CommandError, match=f"--allow-host {forge.host}"):
            files_of(f"{site.url}/tool", allowing(outer.host), scratch)
    assert forge.connections == 0
    assert "README" in files_of(f"{outer.url}/tool", allowing(outer.host, forge.host), scratch)


def test_submodules_and_the_users_configuration_are_ignored(
    forge, serve, scratch, tmp_path, monkeypatch
):
    other = serve({})
    origin = tmp_path / "forge/tool"
    (origin / ".gitmodules").write_text(f'[submodule "sub"]\npath = sub\nurl = {other.url}/sub\n')
    git(origin, "add", ".")
    git(origin, "update-index", "--add", "--cacheinfo", f"160000,{'1' * 40},sub")
    git(origin, "commit", "-q", "-m", "Add a submodule")
    (tmp_path / ".gitconfig").write_text(f'[url "{other.url}"]\ninsteadOf = {forge.url}\n')
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    monkeypatch.setenv("GIT_CONFIG_PARAMETERS", f"'url.{other.url}.insteadOf={forge.url}'")
    assert "sub" in files_of(f"{forge.url}/tool", allowing(forge.host, other.host), scratch)
    assert other.connections == 0


@pytest.mark.parametrize(
    "url", ["--upload-pack=true", "ext::true", "file:///nothing", "/nothing", "git@forge.test:a"]
)
def test_nothing_but_an_http_url_reaches_git(url, scratch):
    with pytest.raises(CommandError, match="not a valid http or https URL"):
        files_of(url, allowing(), scratch)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=401, headers={"WWW-Authenticate": 'Basic realm="x"'}), "asks for a login"),
        (Reply(status=404), "not found"),
    ],
)
def test_a_failed_clone_says_why_and_never_prompts(serve, scratch, reply, message):
    site = serve({"*": reply})
    with pytest.raises(CommandError, match=message):
        files_of(f"{site.url}/tool", allowing(site.host), scratch)


def test_size_is_limited_after_unpacking(forge, scratch, tmp_path, monkeypatch):
    make_repository(tmp_path / "forge/big", {"zeros": "0" * 1_100_000})
    monkeypatch.setattr(clone, "MAX_CLONE_MEGABYTES", 1)
    with pytest.raises(CommandError, match="limit of 1 MB"):
        files_of(f"{forge.url}/big", allowing(forge.host), scratch)


def test_a_stopped_run_ends_git(serve, scratch):
    released = threading.Event()
    site = serve({"*": lambda _: released.wait(60) and "late"})

    def checkpoint():
        if site.requests:
            raise Halt("stopped", "by the user")

    with pytest.raises(Halt):
        files_of(site.url, allowing(site.host), scratch, within(checkpoint=checkpoint))
    released.set()
