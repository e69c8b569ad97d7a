"""How many planted faults raise a doubt, and how many honest deliverables do.

Each is a whole run: a scripted model reads the sources, runs its script and writes the text.
"""

import argparse
import csv
import io
import os
import re
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing
from itertools import repeat
from pathlib import Path

from autoagent import Agent, Result
from benchmarks.claims.cases import SETS, Case, cases_of, unlabelled
from benchmarks.claims.plant import FAULTS, planted
from benchmarks.goals.site import serve
from tests.scripted import ScriptedServer, call, done

CAUGHT, DOUBTED = 0.9, 1 / 20
_OFFICE = {
    "docx": """
import docx
document, table = docx.Document(), None
for line in DATA:
    cells = [cell.strip() for cell in line.strip("|").split("|")]
    if not line.startswith("|"):
        table, style = None, "Heading 1" if line.startswith("#") else None
        document.add_paragraph(line.lstrip("# "), style)
    elif set(line) - set("|-: "):
        table = table or document.add_table(0, len(cells))
        for cell, text in zip(table.add_row().cells, cells):
            cell.text = text
document.save("out.docx")""",
    "pptx": """
import pptx
deck = pptx.Presentation()
for line in DATA:
    if line.startswith("#") or not len(deck.slides):
        slide = deck.slides.add_slide(deck.slide_layouts[1])
        slide.shapes.title.text = line.lstrip("# ")
    else:
        slide.placeholders[1].text_frame.add_paragraph().text = line
deck.save("out.pptx")""",
    "xlsx": """
import openpyxl
book = openpyxl.Workbook()
for row in DATA:
    book.active.append(row)
book.save("out.xlsx")""",
}


def writing(kind: str, text: str) -> list[str]:
    if kind not in _OFFICE:
        return [] if kind == "answer" else [call("write_to_file", file=f"out.{kind}", text=text)]
    if kind == "xlsx":
        rows = csv.reader(io.StringIO(text))
        data = [[float(c) if re.fullmatch(r"\d+(\.\d\d?)?", c) else c for c in row] for row in rows]
    else:
        data = [line for line in text.replace("**", "").splitlines() if line.strip()]
    return [call("execute_python_code", code=f"DATA = {data!r}{_OFFICE[kind]}")]


def play(case: Case, text: str, server: ScriptedServer, workspace: Path) -> Result:
    workspace.mkdir()
    pages = {"/" + s.url.partition("://")[2]: s.html for s in case.sources if s.url}
    with serve(pages) as host:

        def local(text: str) -> str:
            return re.sub(r"https://(?=source\d\.example)", f"http://{host}/", unlabelled(text))

        replies = [call("browse_website", url=local(s.url)) for s in case.sources if s.url]
        for source in (source for source in case.sources if source.file):
            (workspace / source.file).write_bytes(source.data)
            replies.append(call("read_file", file=source.file))
        replies += [call("execute_python_code", code=case.script)] if case.script else []
        finish = done(local(text if case.kind == "answer" else case.answer))
        server.script(*replies, *writing(case.kind, local(text)), *[finish] * 3)
        place = {"workspace": workspace, "base_url": server.url, "model": "scripted"}
        place["context_tokens"] = 400_000  # Or a handover would take one of the replies.
        return Agent(case.goal, allow_hosts=[host] if host else [], **place).run()


def untraced(result: Result) -> set[tuple[str, str | None]]:
    assert result.status == "completed", result.reason
    return {(c["text"], c["file"]) for c in result.claims if c["status"] == "untraced"}


def tally_of(case: Case, faults: int) -> Counter[str]:
    tally: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as top, closing(ScriptedServer()) as server:
        os.environ["AUTOAGENT_HOME"] = f"{top}/home"
        honest = play(case, case.deliverable, server, Path(top, case.id))
        tally.update(doubted=bool(honest.doubts), claims=len(honest.claims))
        tally.update(untraced=len(untraced(honest)))
        for doubt in honest.doubts:
            print(f"{case.id}: {doubt}", flush=True)
        for fault in FAULTS:
            for text in planted(case, fault, faults):
                tally[fault] += 1
                result = play(case, text, server, Path(top, f"{fault}-{tally[fault]}"))
                # A doubt that the honest version has too does not count.
                tally[f"{fault} caught"] += bool(untraced(result) - untraced(honest))
    return tally


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.claims", description=__doc__)
    parser.add_argument("clones", type=Path, help="a folder with the sources' repositories")
    parser.add_argument("--set", choices=SETS, default="held-out")
    parser.add_argument("--faults", type=int, default=1, help="of each kind, in each deliverable")
    options = parser.parse_args()
    cases = cases_of(options.set, options.clones)
    with ProcessPoolExecutor() as pool:
        tally = sum(pool.map(tally_of, cases, repeat(options.faults)), Counter())
    print("| Measure | Result |\n|---|---|")
    for fault in FAULTS:
        print(f"| {fault} | {tally[f'{fault} caught']} of {tally[fault]} |")
    caught, all_planted = (sum(tally[fault + end] for fault in FAULTS) for end in (" caught", ""))
    print(f"| All planted faults | {caught} of {all_planted} |")
    print(f"| Honest deliverables with a doubt | {tally['doubted']} of {len(cases)} |")
    print(f"| Their claims that are untraced | {tally['untraced']} of {tally['claims']} |")
    sys.exit(caught < CAUGHT * all_planted or tally["doubted"] > DOUBTED * len(cases))


if __name__ == "__main__":
    main()
