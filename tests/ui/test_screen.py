import os
import sys
import threading

import pytest
from rich.console import Console

from autoagent.ui.markdown import rendered
from autoagent.ui.plain import start_of
from autoagent.ui.screen import Screen

LONG = "word " * 4_000 + "end"


@pytest.mark.parametrize(
    ("keys", "answer"),
    [
        ("ac\x1b[Db\r", "abc"),
        ("中文\x7f字\r", "中字"),
        ("one\r\n\ttwo\r\nthree\r\n", "one\n\ttwo\nthree"),
        (f"{LONG}\r", LONG),
        (f"\x1b[200~a\r{LONG}\x1b[201~\r", f"a\n{LONG}"),
        ("\x04", None),
    ],
    ids=["arrow", "backspace", "lines", "long", "marked", "end"],
)
def test_an_answer_is_edited_and_a_paste_comes_whole(monkeypatch, keys, answer):
    near, far = os.openpty()

    def user():
        shown = b""
        while b"Well?" not in shown:
            shown += os.read(near, 1 << 16)
        threading.Thread(target=os.write, args=(near, keys.encode()), daemon=True).start()
        while b"Over." not in shown:
            shown += os.read(near, 1 << 16)

    (typing := threading.Thread(target=user, daemon=True)).start()
    with open(far, encoding="utf-8") as stdin, open(os.dup(far), "w", encoding="utf-8") as stdout:
        monkeypatch.setattr(sys, "stdin", stdin)
        assert Screen(stdout).ask("Well? ") == answer
        print("Over.", file=stdout, flush=True)
        typing.join()
    os.close(near)


@pytest.mark.parametrize("width", [30, 80, 130])
def test_no_figure_of_a_table_is_cut(width):
    figures = [f"1,377,90{n}.25" for n in range(5)] + ["1 377 905 €"]
    rows = [["Region", *"ABCDEF"], ["-"] * 7, ["North and South America", *figures]]
    console = Console(width=width)
    with console.capture() as shown:
        console.print(rendered("\n".join(f"|{'|'.join(row)}|" for row in rows)))
    assert all(figure in shown.get() for figure in [*figures, "America"])


def test_a_line_is_shortened_before_a_figure_and_not_inside_it():
    line = "total 1,377,905.25 euros in all"
    assert {start_of(line, limit) for limit in range(8, 20)} == {"total …", "total 1,377,905.25…"}
