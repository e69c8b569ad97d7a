"""Code's git commits what the user's own git would, or nothing."""

import shutil

import pytest

from tests.commands.test_repository import fill, git, repository, sh
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import done

pytestmark = pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
COMMIT = "git add -A && git commit -qm Second"
LFS = '[filter "lfs"]\nprocess = git-lfs filter-process\nrequired\n'


@pytest.fixture
def home(tmp_path_factory, monkeypatch):
    home = tmp_path_factory.mktemp("user")
    fill(home, {".gitconfig": "[user]\nname = Z\nemail = z@example.com\n"})
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for name in ("GIT_CONFIG_GLOBAL", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    return home


@pytest.fixture(params=METHODS)
def _method(request, workspace, tmp_path, monkeypatch):
    confined(tmp_path, request.param).close()
    monkeypatch.setenv("AUTOAGENT_SANDBOX", request.param)


def configure(home, text):
    with (home / ".gitconfig").open("a") as file:
        file.write(text)


def check_out(kind, workspace, files):
    if kind == "top":
        return repository(workspace, files)
    if kind == "subfolder":
        files = {f"workspace/{name}": text for name, text in files.items()}
        return repository(workspace.parent, {**files, ".gitignore": "/state\n"})
    main = repository(workspace.parent / "main", files)
    git(main, "worktree", "add", "-qb", "night", workspace)
    return main


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
@pytest.mark.usefixtures("_method")
@pytest.mark.parametrize("kind", ["top", "worktree", "subfolder"])
def test_lfs_files_are_committed_as_pointers_and_their_content_is_kept(
    play, cli, workspace, home, kind
):
    configure(home, LFS)
    check_out(kind, workspace, {".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old"})
    run = play(
        sh(f"printf new >new.bin; {COMMIT}; rm old.bin; git checkout -q old.bin; cat old.bin"),
        done(),
    )
    assert run.results[0].endswith("old")
    commit = git(workspace, "rev-parse", "HEAD")
    assert "oid sha256:" in git(workspace, "show", "HEAD:./new.bin")
    assert cli("undo", "-w", workspace).code == 0
    git(workspace, "checkout", commit, "--", "new.bin")
    assert (workspace / "new.bin").read_text() == "new"


@pytest.mark.usefixtures("_method")
@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_included_filters_and_the_users_own_lists_apply(play, workspace, home, tmp_path, kind):
    configure(home, f'[includeIf "gitdir:{tmp_path}/"]\npath = work\n')
    work = '[filter "a.b"]\nclean = "tr a-z A-Z; echo %f"\n[core]\nautocrlf = input\n'
    lists = {".config/git/attributes": "*.up filter=a.b\n", ".config/git/ignore": "*.log\n"}
    fill(home, {"work": work, **lists})
    check_out(kind, workspace, {"a": "a"})
    play(sh(f"echo low >'a b.up'; printf 'x\\r\\ny' >dos; touch a.log; {COMMIT}"), done())
    assert git(workspace, "ls-tree", "--name-only", "HEAD").split("\n") == ["a", "a b.up", "dos"]
    assert git(workspace, "show", "HEAD:a b.up", "HEAD:dos") == "LOW\na b.up\nx\ny"


@pytest.mark.usefixtures("_method")
def test_a_filter_that_the_sandbox_hides_stops_the_commit_until_it_is_allowed(
    play, workspace, home
):
    fill(home, {"bin/strip": "#!/bin/sh\ntr -d 0-9\n"})
    (home / "bin/strip").chmod(0o755)
    configure(home, f'[filter "lfs"]\nclean = {home}/bin/strip | cat\n')
    repository(workspace, {".gitattributes": "*.a filter=lfs\n*.b filter=local\n"})
    git(workspace, "config", "filter.local.clean", f"{home}/bin/strip")
    run = play(sh(f"echo a1 >x.a; {COMMIT}"), sh(f"mv x.a x.b; {COMMIT}"), done())
    assert all(word in run.results[0] for word in ("Git LFS", "--allow-read"))
    assert "filter 'local' failed" in run.results[1]
    assert git(workspace, "log", "--format=%s") == "First"
    play(sh(f"cp x.b x.a; {COMMIT}"), done(), flags=["--allow-read", home / "bin"])
    assert git(workspace, "show", "HEAD:x.a", "HEAD:x.b") == "a\na"


def test_a_filters_store_outside_the_workspace_must_be_allowed(play, workspace, home, tmp_path):
    confined(tmp_path, "bubblewrap").close()
    (store := home / "store").mkdir()
    clean = f"mkdir -p {store} && cat >{store}/1 && echo pointer"
    configure(home, f'[filter "lfs"]\nclean = {clean}\n[lfs]\nstorage = {store}\n')
    repository(workspace, {".gitattributes": "*.bin filter=lfs\n"})
    assert "--allow-write" in play(sh(f"echo big >a.bin; {COMMIT}"), done(), done()).results[0]
    play(sh(COMMIT), done(), flags=["--allow-write", store])
    assert git(workspace, "show", "HEAD:a.bin") == "pointer"
    assert (store / "1").read_text() == "big\n"


def test_a_repository_inside_the_workspace_gets_the_settings_for_its_place(play, workspace, home):
    configure(home, f'[includeIf "gitdir:{workspace}/inner/"]\npath = ~/work\n')
    fill(home, {"work": '[filter "up"]\nclean = tr a-z A-Z\n[user]\nname = At work\n'})
    inner = repository(workspace / "inner", {".gitattributes": "*.up filter=up\n"})
    play(sh(f"cd inner; echo low >a.up; {COMMIT}"), done())
    assert git(inner, "show", "HEAD:a.up") == "LOW"
    assert git(inner, "log", "-1", "--format=%an") == "At work"


def test_a_pointer_is_not_committed_where_its_content_would_be_lost(
    play, workspace, home, tmp_path
):
    confined(tmp_path, "bubblewrap").close()
    store = "d=$(git rev-parse --git-dir)/fat && mkdir -p $d && cat >$d/1 && echo 1"
    configure(home, f'[filter "fat"]\nclean = "{store}"\n')
    check_out("worktree", workspace, {".gitattributes": "*.bin filter=fat\n"})
    run = play(sh(f"echo big >a.bin; {COMMIT}"), done())
    assert "keeps content in .git/fat" in run.results[0]
    assert git(workspace, "log", "--format=%s") == "First"


@pytest.mark.usefixtures("_method")
@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_a_repositorys_own_filters_run_whole_or_stop_git(play, workspace, home, kind):
    fill(home, {"bin/strip": "#!/bin/sh\ntr -d 0-9\n"})
    (home / "bin/strip").chmod(0o755)
    hidden = {
        "a": f"{home}/bin/strip 2>/dev/null | grep . | sort",
        "b": f"{home}/bin/strip",
        "c": f"sed -f {home}/bin/strip | sort",
        "d": "cat | false",
    }
    filters = hidden | {"e": "grep -v '^[0-9]' | sort", "f": "cat | head -n 2"}
    check_out(kind, workspace, {".gitattributes": "".join(f"{n} filter={n}\n" for n in filters)})
    for name, command in filters.items():
        git(workspace, "config", f"filter.{name}.clean", command)
        git(workspace, "config", f"filter.{name}.required", "false")
    play(sh("for n in a b c d e f; do seq 99999 >$n; git add $n; done; git commit -m x"), done())
    assert git(workspace, "ls-tree", "--name-only", "HEAD").split() == [".gitattributes", "e", "f"]
    assert git(workspace, "show", "HEAD:e", "HEAD:f") == "1\n2"


def test_filters_of_one_name_stay_with_their_repositories_and_up_to_date(play, workspace, home):
    for folder in (workspace, workspace / "inner"):
        repository(folder, {".gitattributes": "a filter=x\n"})
        git(folder, "config", "filter.x.clean", f"echo {folder.name}")

    def change(_):
        git(workspace, "config", "filter.x.clean", "echo newer")
        return sh("for n in . inner; do echo a >$n/a; git -C $n add a; git -C $n show :a; done")

    assert play(sh("true"), change, done()).results[1].split()[-2:] == ["newer", "inner"]


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="git-lfs is not installed")
@pytest.mark.parametrize("kind", ["top", "worktree"])
def test_the_user_hears_once_that_lfs_lacks_its_hook(play, workspace, home, tmp_path, kind):
    def notices(*steps):
        return sum("git lfs install" in n["text"] for n in play(*steps, done()).events("notice"))

    confined(tmp_path, "bubblewrap").close()
    check_out(kind, workspace, {"a": "a"})
    configure(home, LFS)
    first = sh(f"git lfs track '*.bin'; echo 1 >a.bin; {COMMIT}")
    assert notices(first, sh(f"echo 2 >a.bin; {COMMIT}")) == 1
    git(workspace, "lfs", "update")
    assert notices(sh(f"echo 3 >a.bin; {COMMIT}")) == 0
