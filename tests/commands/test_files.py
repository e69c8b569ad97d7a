"""The file commands, through the real engine."""

import os
from importlib import import_module
from unittest.mock import Mock

import openpyxl
import PIL.Image
import pytest

from tests.scripted import call, done


def test_read_file_gives_plain_content_or_a_range_of_lines(play, workspace):
    (workspace / "a.txt").write_bytes("één\r\ntwo\fstill two\r\nthree".encode("utf-16"))
    (workspace / "empty").touch()
    run = play(
        call("read_file", file="a.txt"),
        call("read_file", file="a.txt", start_line=2, end_line=2),
        call("read_file", file="a.txt", start_line=-1),
        call("read_file", file="empty"),
        call("read_file", file="a.txt", start_line=4),
        done(),
    )
    assert run.results[:4] == [
        "[Read as utf-16-le.]\néén\ntwo\fstill two\nthree",
        "[Read as utf-16-le.]\ntwo\fstill two\n",
        "[Read as utf-16-le.]\nthree",
        '"empty" is empty.',
    ]
    assert "the file has 3 lines" in run.results[4]


def test_what_is_not_plain_text_gets_a_clear_answer(play, workspace):
    (workspace / "blob").write_bytes(bytes(9))
    (workspace / "russian").write_bytes("привет, мир".encode("cp1251"))
    os.mkfifo(workspace / "pipe")
    PIL.Image.new("RGB", (3, 2)).save(workspace / "a.png")
    book = openpyxl.Workbook()
    book.active.append(["Total", "=1+2"])
    book.save(workspace / "a.xlsx")
    answers = {
        "blob": "binary file of 9 bytes",
        "russian": "If that is wrong, name the encoding",
        "pipe": "not a regular file",
        ".": "is a folder",
        "blobb": 'Did you mean "blob"?',
        "a.png": "PNG picture of 3 x 2 pixels. It cannot be shown",
        "a.xlsx": "| 1 | Total | 3 |",
    }
    run = play(*(reply for f in answers for reply in _read_then_succeed(f)), done())
    for result, answer in zip(run.results[:-1:2], answers.values(), strict=True):
        assert answer in result


def _read_then_succeed(file):
    """A row of failures would end the run as stuck."""
    return call("read_file", file=file), call("append_to_file", file="log", text=file)


def test_a_model_that_can_see_is_shown_the_picture(play, server, workspace):
    PIL.Image.new("RGB", (3, 2)).save(workspace / "a.png")
    play(call("read_file", file="a.png"), done(), flags=["--model", "gpt-6.1-terra"])
    picture = server.requests[1]["messages"][-1]["content"][-1]
    assert picture["image_url"]["url"].startswith("data:image/png;base64,")


def test_the_end_of_a_20_mb_file_can_be_read(play, workspace):
    (workspace / "log").write_text(("x" * 99 + "\n") * 200_000 + "the end")
    run = play(call("read_file", file="log", start_line=200_001), done())
    assert run.results[0] == "the end"


def test_an_unread_file_is_shown_first_and_replaced_on_the_next_try(play, workspace):
    (workspace / "a.txt").write_text("the user's work")
    (workspace / "b.txt").write_text("old")

    def again(request):
        assert "the user's work" in request.last
        assert (workspace / "a.txt").read_text() == "the user's work"
        return call("write_to_file", file="./a.txt", text="new")

    play(
        call("write_file", filename="a.txt", content="new"),
        again,
        call("read_file", file="b.txt"),
        call("write_to_file", file="b.txt", text="new"),
        done(),
    )
    assert [(workspace / name).read_text() for name in ("a.txt", "b.txt")] == ["new", "new"]


@pytest.mark.linux
def test_changes_keep_the_encoding_and_undo_reverts_them(play, cli, workspace):
    original = "姓名,城市\r\n张三,北京\r\n".encode("gbk")
    (workspace / "a.csv").write_bytes(original)
    (workspace / os.fsdecode(b"caf\xe9")).write_text("old")
    run = play(
        call("edit_file", file="a.csv", old="城市\n张三", new="城市\n王五", encoding="gbk"),
        call("append_to_file", file="a.csv", text="李四,上海\n"),
        call("search_files", pattern="caf"),
        call("delete_file", file=r"caf\xe9"),
        done(),
    )
    assert run.results[2] == r"caf\xe9"
    assert os.listdir(workspace) == ["a.csv"]
    assert (workspace / "a.csv").read_bytes().decode(
        "gbk"
    ) == "姓名,城市\r\n王五,北京\r\n李四,上海\r\n"
    assert cli("undo", "-w", workspace).code == 0
    assert {path.read_bytes() for path in workspace.iterdir()} == {original, b"old"}


def test_plain_text_is_not_saved_as_a_spreadsheet(play, workspace):
    run = play(call("write_to_file", file="a.XLSX", text="a,b"), done())
    assert "openpyxl" in run.results[0]
    assert not list(workspace.iterdir())


def test_every_write_shows_its_diff_before_it_is_approved(cli, server, run_flags, workspace):
    (workspace / "a.txt").write_text("one\n")
    server.script(
        call("write_to_file", file="a.txt", text="written\n"),
        call("append_to_file", file="a.txt", text="appended\n"),
        call("edit_file", file="a.txt", old="one", new="edited"),
        call("delete_file", file="a.txt"),
    )
    run = cli("run", *run_flags, "--goal", "Go.", stdin="skip\nskip\nskip\nn\n")
    for line in ("+written", "+appended", "+edited", "+++ /dev/null"):
        assert line in run.out + run.err
    assert (workspace / "a.txt").read_text() == "one\n"


def test_search_finds_names_and_text_but_no_secrets(play, workspace):
    for name in ("data/2024/a.csv", "b.CSV", "node_modules/c.csv", ".env"):
        (workspace / name).parent.mkdir(parents=True, exist_ok=True)
        (workspace / name).write_bytes("x\r\nCafé, café\r\n".encode("cp1252"))
    (workspace / "empty").mkdir()
    run = play(
        call("list_files"),
        call("search_files", pattern="**/*.csv"),
        call("search_files", text="CAFÉ"),
        call("search_files", directory="node_modules", text="x"),
        call("search_files", directory="date"),
        done(),
    )
    assert run.results[:4] == [
        ".env\nb.CSV\ndata/2024/a.csv\nempty/\nnode_modules/",
        "b.CSV\ndata/2024/a.csv",
        "b.CSV:2: Café, café\ndata/2024/a.csv:2: Café, café\n"
        "[Not searched: 2 paths (.env, node_modules/).]",
        "node_modules/c.csv:1: x",
    ]
    assert 'Did you mean "data"?' in run.results[4]


def test_a_search_says_when_it_stops_at_its_limit(play, workspace, monkeypatch):
    monkeypatch.setattr("autoagent.workspace.search.MAX_RESULTS", 1)
    (workspace / "a").write_text("x\nx\n")
    run = play(call("search_files", text="x"), done())
    assert run.results[0].startswith("a:1: x\n[Stopped at the limit of 1 ")


def test_code_gets_exact_text_and_lists_and_may_replace_an_unread_file(play, workspace):
    (workspace / "a").write_bytes(b"one\r\n")
    (workspace / "b").write_bytes(b"unread\n")
    code = "write_to_file('b', read_file('a')); print(search_files())"
    run = play(call("execute_python_code", code=code), done(), flags=["--no-sandbox"])
    assert "['a', 'b']" in run.results[0]
    assert (workspace / "b").read_bytes() == b"one\r\n"


@pytest.mark.parametrize("moment", ["os.fsync", "autoagent.workspace.renames.exchange"])
def test_a_save_in_the_midst_of_an_edit_stays(play, workspace, monkeypatch, moment):
    (file := workspace / "a.txt").write_text("one\n")
    module, _, name = moment.rpartition(".")
    original, saves = getattr(import_module(module), name), ["one\nmine\n"]

    def saving(*args):
        if saves and list(workspace.glob(".autoagent-*.tmp")):
            file.write_text(saves.pop())
        return original(*args)

    monkeypatch.setattr(moment, saving)
    edit = call("edit_file", file="a.txt", old="one", new="two")
    assert "was saved meanwhile" in play(edit, edit, done()).results[0]
    assert [(path.name, path.read_text()) for path in workspace.iterdir()] == [
        ("a.txt", "two\nmine\n")
    ]


def test_a_write_that_was_cut_off_leaves_no_draft(play, again, server, workspace, monkeypatch):
    (workspace / "a.txt").write_text("one\n")
    unlink = os.unlink

    def dying(path, **options):
        if str(path).startswith(".autoagent-"):
            raise KeyboardInterrupt
        unlink(path, **options)

    with monkeypatch.context() as patch:
        patch.setattr("autoagent.workspace.disk.os.unlink", dying)
        # A killed process tidies nothing.
        patch.setattr("autoagent.engine.recovery._without_drafts", Mock(side_effect=SystemExit))
        play(call("edit_file", file="a.txt", old="one", new="two"))
    assert len(list(workspace.iterdir())) == 2
    server.script(done())
    assert again("resume").result["files"] == ["a.txt"]
    assert [path.name for path in workspace.iterdir()] == ["a.txt"]


def test_an_edit_says_where_the_file_only_looks_like_old(play, workspace):
    for name, text in {"a": "1\xa0kg", "b": "1 kg\n1\xa0kg", "c": "1\xa0kg"}.items():
        (workspace / name).write_text(text)
    edit = {"old": "1 kg", "new": "2 kg"}
    one, many, _ = play(
        call("edit_file", file="a", **edit), call("edit_file", file=".", all=True, **edit), done()
    ).results
    assert ((workspace / "a").read_text(), "U+00A0" in one) == ("2\xa0kg", True)
    assert "b: 1 place. Line 2 looks the same" in many
    assert "Not changed: c. Line 1 looks the same" in many
