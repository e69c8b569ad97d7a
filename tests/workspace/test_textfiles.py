import pytest

from autoagent.core.errors import CommandError
from autoagent.workspace.textfiles import TextFile, unified_diff

SAVED = [
    ("utf-8", "café"),
    ("utf-8-sig", "café"),
    ("utf-16", "café"),
    ("utf-16-be", "café"),
    ("cp1252", "café"),
    ("gbk", "中文"),
]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize(("encoding", "word"), SAVED)
def test_every_change_keeps_the_encoding_and_line_ends(encoding, word, end):
    def saved(text):
        return text.replace("\n", end).encode(encoding)

    named = None if encoding in ("utf-8", "utf-8-sig", "utf-16") else encoding
    file = TextFile("a", saved(f"{word}\none\ntwo\n"), named)
    assert file.with_edit("one\ntwo", f"1\n{word}") == saved(f"{word}\n1\n{word}\n")
    assert file.with_appended(f"{word}\n") == saved(f"{word}\none\ntwo\n{word}\n")
    assert file.replaced_by(f"{word}\n", exact=False) == saved(f"{word}\n")


def test_an_edit_leaves_mixed_line_ends_elsewhere_alone():
    assert TextFile("a", b"a\r\nb\nc\r\n").with_edit("\nc", "\nd") == b"a\r\nb\r\nd\r\n"


def test_text_that_the_encoding_cannot_hold_is_refused_until_another_is_named():
    file = TextFile("a", "café".encode("cp1252"), "cp1252")
    with pytest.raises(CommandError, match='cp1252, which cannot hold "中"'):
        file.with_appended("中")
    with pytest.raises(CommandError, match='encoding="utf-8"'):
        file.replaced_by("café中", exact=False)
    assert file.replaced_by("café中", exact=False, encoding="utf-8") == "café中".encode()


@pytest.mark.parametrize(
    ("encoding", "odd"),
    [("utf-8", b"\xff"), ("cp1252", b"\x81"), ("cp932", b"\xfa\x5b"), ("cp932", b"\x87\x90")],
)
def test_an_edit_keeps_bytes_that_are_invalid_or_have_two_spellings(encoding, odd):
    file = TextFile("a", odd + b" old " + odd, encoding)
    assert file.with_edit("old", "newer") == odd + b" newer " + odd


@pytest.mark.parametrize(
    ("old", "answer"),
    [
        ("", "is empty"),
        ("return", "at lines 2, 4"),
        ("def g():\n  return 2", "from line 3:\ndef g\\(\\):\n\treturn 2"),
        ("something else entirely", "Read the file again"),
    ],
)
def test_a_failed_edit_says_how_to_mend_it(old, answer):
    with pytest.raises(CommandError, match=answer):
        TextFile("a", b"def f():\n\treturn 1\ndef g():\n\treturn 2\n").with_edit(old, "x")


def test_overlapping_matches_count_as_several():
    with pytest.raises(CommandError, match="more than once"):
        TextFile("a", b"aaa").with_edit("aa", "b")


def test_a_diff_deep_in_a_long_file_has_the_right_line_numbers():
    before = "".join(f"{n}\n" for n in range(1, 50_001))
    diff = unified_diff("a", before, before.replace("\n40000\n", "\nchanged\n"))
    assert diff.splitlines()[:3] == ["--- a/a", "+++ b/a", "@@ -39997,7 +39997,7 @@"]
    assert "\n-40000\n+changed\n" in diff


def test_a_diff_too_long_to_show_says_so():
    assert unified_diff("a", None, "line\n" * 9_000).endswith("are compared.]")


@pytest.mark.parametrize(
    ("held", "old", "new", "saved", "said"),
    [
        ("It is 10\xa0kg.", "is 10 kg", "was 20 kg", "It was 20\xa0kg.", "U+00A0 (no-break space)"),
        ("a\r\n“b” \u2013 c", 'a\n"b" - c', 'a\n"d" - c', "a\r\n“d” \u2013 c", "U+201C"),
        ("cafe\u0301 one", "café one", "café two", "cafe\u0301 two", "accents"),
        ("a\u200bb = 1", "ab = 1", "ab = 2", "a\u200bb = 2", "U+200B"),
        ("a b, a\xa0b", "a b", "c", "c, a\xa0b", ""),
    ],
)
def test_an_edit_finds_look_alikes_and_keeps_the_files_own(held, old, new, saved, said):
    file = TextFile("a", held.encode())
    old, new, odd = file.as_spelled(old, new)
    assert (file.with_edit(old, new).decode(), said in odd) == (saved, True)


@pytest.mark.parametrize(
    ("held", "old", "said"),
    [
        ("x\na\xa0b\na\u202fb", "a b", "Line 2 looks the same, but has U+00A0"),
        ("total = p\u0430id + 1", "total = paid + 1", "U+0430 (cyrillic small letter a) where"),
        ("if a:\n\treturn 1", "if a:\n    return 1", 'U+0009 (tab) where "old" has a space'),
    ],
)
def test_an_edit_that_would_be_a_guess_names_the_character(held, old, said):
    file = TextFile("a", held.encode())
    with pytest.raises(CommandError) as refusal:
        file.with_edit(*file.as_spelled(old, "c")[:2])
    assert said in str(refusal.value)
