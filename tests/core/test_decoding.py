import codecs
import os
import random
import struct

import pytest

from autoagent.core.decoding import decode, escape_name, unescape_name

WESTERN = ["café", "Müller", "Größe;Maß", "ação", "AÇÃO", "Rémérés créées", "“£5” – 3 €", "20°C"]
CHINESE = ["你好", "姓名,性别\r\n张三,男\r\n", "1,男", "A股", "用Python写", "這是繁體中文的文件"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "cp1252") for text in WESTERN]
    + [(text, "gbk") for text in CHINESE]
    + [("中文表情😀", "gb18030"), ("x" * 100_000 + "中文", "gbk"), ("é中\r\n", "utf-8")]
    + [("a,é,中\r\n", "utf-16-le"), ("a,é,中\r\n", "utf-16-be")],
    ids=lambda value: value[:12],
)
def test_unmarked_text_is_read_in_the_encoding_it_was_saved_in(text, encoding):
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.encoding, decoded.doubtful) == (text, encoding, False)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"])
def test_a_byte_order_mark_is_kept_apart_from_the_text(encoding):
    decoded = decode("\ufeff中é\r\n".encode(encoding))
    assert (decoded.text, decoded.bom) == ("中é\r\n", "\ufeff".encode(encoding))


@pytest.mark.parametrize(
    "data",
    [
        bytes(64),
        struct.pack("<50h", *range(50)),
        random.Random(1).randbytes(999).replace(b"\0", b""),
    ],
    ids=["zeros", "numbers", "noise"],
)
def test_binary_data_is_not_taken_for_text(data):
    assert decode(data).binary


@pytest.mark.parametrize(
    "data",
    ["привет, мир".encode("cp1251"), "naïve café 中".encode()[:-1], codecs.BOM_UTF16_LE + b"a\0b"],
    ids=["another alphabet", "cut UTF-8", "cut UTF-16"],
)
def test_a_poor_fit_is_marked_as_doubtful(data):
    assert decode(data).doubtful


def test_one_nul_does_not_make_a_text_binary():
    text = "a,b\n" * 20 + "c\0,d"
    assert decode(text.encode()).text == text


def test_one_stray_byte_does_not_garble_a_utf8_file():
    assert decode("naïve café ".encode() + b"\xff").text == "naïve café \ufffd"


@pytest.mark.parametrize("raw", [b"plain.txt", b"caf\xe9", rb"caf\xe9", b"\\\xe9", rb"\x5cxe9"])
def test_any_file_name_survives_being_stored_as_utf8(raw):
    stored = escape_name(os.fsdecode(raw)).encode()
    assert os.fsencode(unescape_name(stored.decode())) == raw
