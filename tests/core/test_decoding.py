import os
import random
import struct

import pytest

from autoagent.core.decoding import Decoded, decode, escape_name, unescape_name
from tests.core.tables import TABLES

WESTERN = ["café", "Müller", "Größe;Maß", "ação", "AÇÃO", "Rémérés créées", "“£5” – 3 €", "20°C"]
CHINESE = ["你好", "姓名,性别\r\n张三,男\r\n", "1,男", "A股", "用Python写", "這是繁體中文的文件"]


@pytest.mark.parametrize(
    ("text", "encoding"),
    [(text, "cp1252") for text in WESTERN]
    + [(text, encoding) for encoding, text in TABLES.items()]
    + [(text, "gb18030") for text in CHINESE]
    + [("中文表情😀", "gb18030"), ("é中\r\n", "utf-8")]
    + [("名前,年齢\n山田,30\n", "cp932"), ("明日の会議は東京で行います。", "euc_jis_2004")]
    + [("안녕하세요", "cp949"), ("İstanbul'da güzel bir gün geçirdik", "cp1254")]
    + [("a,é,中\r\n", "utf-16-le"), ("a,é,中\r\n", "utf-16-be")],
    ids=lambda value: value[:12],
)
def test_unmarked_text_is_read_in_the_encoding_it_was_saved_in(text, encoding):
    decoded = decode(text.encode(encoding))
    assert (decoded.text, decoded.binary) == (text, False)
    assert decoded.is_guess == (encoding != "utf-8")


@pytest.mark.parametrize(
    "text",
    [
        "",
        "a,b\n" * 99 + "\x1b[0m",
        "\x1b[31mred\x1b(B\x1b[m\a\n",
        "\x1b[31mcafé\x1b[0m\a\n",
        "a,b\r\n\x1a",
        "GIF89a is how a picture starts.",
        '<meta charset="shift_jis">C:\\~a',
        '<meta charset="windows-1251">Привет',
        "x" * 300_000 + "é",
    ],
    ids=lambda text: text[:12],
)
def test_valid_utf8_is_neither_a_guess_nor_binary(text):
    assert decode(text.encode()) == Decoded(text, "utf-8", b"", binary=False, is_guess=False)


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


def test_utf8_that_was_cut_is_still_utf8():
    assert decode("naïve café 中".encode()[:-1]).text == "naïve café \ufffd"


def test_one_nul_does_not_make_a_text_binary():
    text = "a,b\n" * 20 + "c\0,d"
    assert decode(text.encode()).text == text


def test_a_guess_is_named_and_can_be_overruled():
    data = "привет, мир".encode("cp1251")
    assert decode(data).encoding in decode(data).note
    assert decode(data, "cp1251").text == "привет, мир"
    assert decode("naïve ".encode() + b"\xff", "utf-8").text == "naïve \ufffd"


@pytest.mark.parametrize("raw", [b"plain.txt", b"caf\xe9", rb"caf\xe9", b"\\\xe9", rb"\x5cxe9"])
def test_any_file_name_survives_being_stored_as_utf8(raw):
    stored = escape_name(os.fsdecode(raw)).encode()
    assert os.fsencode(unescape_name(stored.decode())) == raw
