import errno
import gzip
import json
import os
import re

import pytest

from tests.scripted import call, done
from tests.web.loopback import Reply, names, serve
from tests.web.repository import git, git_backend, make_repository, needs_git

__all__ = ["names", "serve"]


@pytest.fixture
def site(serve, monkeypatch):
    site = serve({"/data": Reply(b"\0\1\2", "application/octet-stream")})
    monkeypatch.setenv("SEARXNG_URL", site.url)
    return site


@pytest.fixture
def results(play, site):
    options = {"flags": ["--allow-host", site.host], "goal": f"Use {site.url}/data."}
    return lambda *calls: play(*calls, done(), **options).results


def test_search_lists_hits_and_opens_its_host_to_no_other_command(play, site):
    hit = {"title": "Tutors", "url": "https://tutor.test/", "content": "Lessons"}
    site.pages["/search"] = lambda r: json.dumps({"results": [hit] * (r.query["q"] == "maths")})
    found, nothing, browsed, saved = play(
        call("web_search", query="maths"),
        call("google", input="zebra"),
        call("browse_website", url=f"{site.url}/data"),
        call("download_file", url=f"{site.url}/data", file="data"),
        done(),
    ).results[:4]
    assert found == "1. Tutors\nhttps://tutor.test/\nLessons"
    assert "found nothing" in nothing
    assert "not a public address" in browsed
    assert "not a public address" in saved


def test_a_long_page_gives_its_best_passages_and_the_rest_stays_readable(results, site):
    filler = "".join(f"<h2>Part {n}</h2><p>{'Rain falls in spring. ' * 20}" for n in range(100))
    site.pages["/"] = f"<title>Almanac</title>{filler}<p>The harbour holds 412 boats.{filler}"
    chosen, start, whole = results(
        call("browse_website", url=site.url, question="boats in the harbour in spring"),
        call("browse_website", url=site.url),
        call("read_result", step=1),
    )[:3]
    assert chosen.startswith(f"Almanac\nURL: {site.url}")
    assert "412 boats" in chosen
    assert re.search(r"read_result\(step=1\) gives all", chosen)
    assert "middle is left out" not in chosen + start
    assert "## Part 0" in start
    assert all(f"## Part {n}\n" in whole for n in range(10))


def test_a_download_never_replaces_a_file_unseen(results, site, workspace):
    (workspace / "mine.txt").write_text("precious")
    download = call("download_file", url=f"{site.url}/data", file="mine.txt")
    assert "already exists" in results(download)[0]
    assert (workspace / "mine.txt").read_text() == "precious"
    assert "3 bytes" in results(call("read_file", file="mine.txt"), download)[1]
    assert (workspace / "mine.txt").read_bytes() == b"\0\1\2"


def test_a_failed_download_leaves_nothing(results, site, workspace):
    site.pages["/cut"] = Reply(b"half", headers={"Content-Length": 99})
    cut, outside = results(
        call("download_file", url=f"{site.url}/cut", file="new/cut.bin"),
        call("download_file", url=f"{site.url}/data", file="../escaped"),
    )[:2]
    assert "Cannot fetch" in cut
    assert "outside the workspace" in outside
    assert not any(workspace.iterdir())
    assert len(site.requests) == 1


def test_a_download_stays_packed_only_if_its_name_says_so(results, site, workspace):
    site.pages["/packed"] = Reply(gzip.compress(b"rows"), headers={"Content-Encoding": "gzip"})
    results(*(call("download_file", url=f"{site.url}/packed", file=f) for f in ("a.gz", "a.csv")))
    assert gzip.decompress((workspace / "a.gz").read_bytes()) == b"rows"
    assert (workspace / "a.csv").read_bytes() == b"rows"


@needs_git
@pytest.mark.parametrize("same_disk", [True, False])
def test_a_clone_lands_whole_in_a_new_folder_only(
    results, site, workspace, tmp_path, monkeypatch, same_disk
):
    def rename(source, target, *, real=os.rename, **folders):
        if not same_disk and str(source).endswith("/clone"):
            raise OSError(errno.EXDEV, "Invalid cross-device link")
        real(source, target, **folders)

    monkeypatch.setattr(os, "rename", rename)
    origin = make_repository(tmp_path / "forge/tool", {"run.sh": "true"})
    (origin / "run.sh").chmod(0o755)
    (origin / "link").symlink_to("run.sh")
    git(origin, "add", ".")
    git(origin, "commit", "-q", "-m", "Add a link")
    site.pages["*"] = git_backend(tmp_path / "forge")
    cloned, again, missing = results(
        call("clone_repository", repository_url=f"{site.url}/tool", clone_path="src/tool"),
        call("clone_repository", repository_url=f"{site.url}/tool", clone_path="src"),
        call("clone_repository", url=f"{site.url}/nothing", clone_path="other/tool"),
    )[:3]
    assert cloned == "Cloned into src/tool. It holds: link, run.sh"
    assert "already exists" in again
    assert "not found" in missing
    assert (os.listdir(workspace), os.listdir(workspace / "src")) == (["src"], ["tool"])
    assert git(workspace / "src/tool", "status", "--porcelain") == ""
