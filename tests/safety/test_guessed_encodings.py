"""A guess at a file's encoding is never written back."""

import json
import random
from contextlib import suppress

import pytest

from autoagent.core.errors import CommandError
from autoagent.workspace.textfiles import TextFile
from tests.core.tables import TABLES
from tests.profiles.moves import DONE, save
from tests.sandbox.sandboxes import METHODS, confined
from tests.scripted import call, done

RUSSIAN = TABLES["cp1251"]
STRAY = "Zoë,Müller\n".encode() * 3 + b"odd \xff\n"
MISREAD = "é old\nkept\n"  # Too short: chardet takes its cp1252 for Greek.
WORDS = {name: text.replace(",", " ").split() for name, text in TABLES.items()}


def _changes(file, line):
    """Each as what it does to the file, and what it means for the file's true lines."""
    text = file.decoded.text
    return [
        (lambda: file.with_appended(line), lambda rows: [*rows, line]),
        (lambda: file.replaced_by(text + line, exact=True), lambda rows: [*rows, line]),
        (lambda: file.replaced_by(line + text, exact=True), lambda rows: [line, *rows]),
        (lambda: file.with_edit("id,n\n", line), lambda rows: [line, *rows[1:]]),
        (
            lambda: file.replaced_by("\n".join(text.split("\n")[-2::-1]) + "\n", exact=True),
            lambda rows: rows[::-1],
        ),
    ]


def _outcome(change):
    try:
        return change()
    except CommandError as error:
        return str(error)


def test_whatever_is_guessed_a_change_means_what_was_asked_or_is_refused():
    draw, written_when_misread = random.Random(1), 0
    for _ in range(300):
        encoding = draw.choice(list(WORDS))
        words = WORDS[encoding]
        rows = ["id,n\n", *(f"{draw.choice(words)[:n]},{n}\n" for n in draw.sample(range(1, 6), 2))]
        data = "".join(rows).encode(encoding)
        file = TextFile("a", data)
        if file.decoded.binary or not file.decoded.is_guess:
            continue
        for line in ("plain,9\n", f"{draw.choice(words)},9\n"):
            for change, meant in _changes(file, line):
                if isinstance(result := _outcome(change), str):
                    assert "encoding=" in result
                    assert not (line.isascii() and file.decoded.text == "".join(rows))
                    continue
                assert result.decode(encoding) == "".join(meant(rows))
                written_when_misread += file.decoded.text != "".join(rows)
            for change, meant in _changes(TextFile("a", data, encoding), line):
                assert change().decode(encoding) == "".join(meant(rows))
    assert written_when_misread > 100


@pytest.mark.parametrize("data", [STRAY, MISREAD.encode("cp1252"), "é中 x\n中".encode()[:-1]])
@pytest.mark.parametrize("encoding", [None, "utf-8", "cp1252", "utf-16"])
def test_a_rewrite_of_misread_text_keeps_the_bytes_or_is_refused(data, encoding):
    file = TextFile("a", data)
    with suppress(CommandError):
        assert data in file.replaced_by(f"top\n{file.text}", exact=True, encoding=encoding)
    with pytest.raises(CommandError):
        file.replaced_by(file.text.upper(), exact=True, encoding=encoding)


def test_an_edit_never_takes_the_second_byte_of_a_character_for_a_sign():
    file = TextFile("a", "path a\\b, mode on, sort ソ\n".encode("cp932"))
    assert "ソ" not in file.text
    with pytest.raises(CommandError, match="encoding="):
        file.with_edit("\\", "/", everywhere=True)
    assert file.with_edit("a\\b", "a/b").decode("cp932") == "path a/b, mode on, sort ソ\n"


@pytest.mark.parametrize("method", METHODS)
def test_code_that_rewrites_a_file_keeps_its_old_lines(
    play, workspace, tmp_path, monkeypatch, method
):
    confined(tmp_path, method)
    monkeypatch.setenv("AUTOAGENT_SANDBOX", method)
    files = {name: text.encode(name) for name, text in TABLES.items()}
    files |= {"stray": STRAY, "misread": MISREAD.encode("cp1252")}
    for name, data in files.items():
        (workspace / name).write_bytes(data)
    code = f"""
for f in {list(files)}:
    write_to_file(f, read_file(f) + "Ann,Oslo,1\\n")
    try:
        write_to_file(f, read_file(f) + "Zoë,Юг,2\\n")
    except CommandError as error:
        print("encoding=" in str(error))
write_to_file("cp1251", read_file("cp1251") + "Юг\\n", encoding="cp1251")
write_to_file("big5", read_file("big5", encoding="big5"), encoding="utf-8")
"""
    later = call("append_to_file", file="cp1251", text="Ёж\n")
    run = play(call("execute_python_code", code=code), later, done())
    assert run.results[0].count("True") == len(files)
    files = {name: data + b"Ann,Oslo,1\n" for name, data in files.items()}
    files["cp1251"] += "Юг\nЁж\n".encode("cp1251")
    files["big5"] = files["big5"].decode("big5").encode()
    assert {path.name: path.read_bytes() for path in workspace.iterdir()} == files


def test_utf8_with_a_stray_byte_takes_a_new_letter_only_by_name(play, workspace):
    (workspace / "stray").write_bytes(STRAY)
    (workspace / "sound").write_text("Müller\n")
    run = play(
        call("append_to_file", file="stray", text="Zoë\n"),
        call("append_to_file", file="stray", text="Zoë\n", encoding="utf-8"),
        call("write_to_file", file="stray", text="odd \ufffd\n"),
        call("append_to_file", file="sound", text="Zoë\n"),
        call("append_to_file", file="sound", text="Zoë\n", encoding="cp1252"),
        done(),
    )
    assert 'encoding="utf-8"' in run.results[0]
    assert "would be lost" in run.results[2]
    assert "mix two encodings" in run.results[4]
    assert (workspace / "stray").read_bytes() == STRAY + "Zoë\n".encode()
    assert (workspace / "sound").read_text() == "Müller\nZoë\n"


@pytest.mark.parametrize("by_code", [False, True])
def test_a_named_encoding_ends_when_the_file_is_saved_anew(play, workspace, by_code):
    (file := workspace / "a").write_bytes(RUSSIAN.encode("cp1251"))

    def convert(_):
        if by_code:
            return call("execute_python_code", code=f"open('a', 'w').write({RUSSIAN!r})")
        file.write_text(RUSSIAN)
        return call("do_nothing")

    add = call("append_to_file", file="a", text="Юг\n")
    play(call("read_file", file="a", encoding="cp1251"), convert, add, done())
    assert file.read_text() == RUSSIAN + "Юг\n"


def test_tables_in_older_encodings_are_read_and_searched(play, workspace):
    for name, text in TABLES.items():
        (workspace / name).write_bytes(text.encode(name))
    rows = {name: text.splitlines()[1] for name, text in TABLES.items()}
    searches = [call("search_files", text=row.split(",")[1].lower()) for row in rows.values()]
    run = play(*searches, call("read_file", file="cp1251"), done())
    assert run.results[: len(rows)] == [f"{name}:2: {row}" for name, row in rows.items()]
    assert run.results[len(rows)].endswith(RUSSIAN)


@pytest.mark.parametrize("form", ["json", "tools"])
def test_the_first_request_does_not_grow_by_the_argument(play, server, form):
    play(done(), flags=["--format", form])
    request = json.dumps(server.requests[0])
    assert request.count("encoding?") + request.count('"encoding"') == 1  # That of read_file.


def test_a_small_model_can_name_the_encoding_after_a_refusal(play, server, workspace):
    (file := workspace / "a.txt").write_bytes(RUSSIAN.encode("cp1251"))
    write = save("a.txt", RUSSIAN + "Юг,Тула,1\n")
    named = 'read_file(file="a.txt", encoding="cp1251")'
    play(write, named, write, DONE, flags=["--model", "tiny-1b", "--attempts", 1])
    assert ["encoding=" in request["grammar"] for request in server.requests[:2]] == [False, True]
    assert file.read_bytes().decode("cp1251") == RUSSIAN + "Юг,Тула,1\n"


def test_an_encoding_that_does_not_fit_is_pointed_out_and_not_kept(play, workspace):
    (file := workspace / "a").write_bytes(data := RUSSIAN.encode("cp1251"))
    (workspace / "marks").write_text("\ufffd" * 5)
    garbled = call("write_to_file", file="a", text=data.decode(errors="replace"), encoding="utf-8")
    run = play(
        call("read_file", file="a", encoding="utf-8"),
        call("append_to_file", file="a", text="Ёж\n"),
        call("append_to_file", file="a", text="Ёж\n", encoding="utf-8"),
        call("execute_python_code", code="read_file('a', encoding='utf-8')"),
        garbled,
        call("read_file", file="marks", encoding="utf-8"),
        done(),
    )
    assert all("utf-8 does not fit" in run.results[n] for n in (0, 2, 3))
    assert "would be lost" in run.results[4]
    assert run.results[5] == "\ufffd" * 5
    assert file.read_bytes() == data
