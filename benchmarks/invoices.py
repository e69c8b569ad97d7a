"""The requests and tokens that `agent.map` takes for the fields of 200 PDF invoices.

The real command line runs against a scripted model that wastes no step, and that can answer only
from what its request holds. A token is four characters of the messages, the tools, the reply's
schema or the reply. Nothing is timed.

Run as `python -m benchmarks.invoices [--files N] [--before CHECKOUT]`. The row without `files=` is
then measured on that older checkout.

The bar is one request a file, and a quarter of the tokens of a map whose subtasks read their own
files.
"""

import argparse
import csv
import json
import os
import random
import re
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from tests.documents.making import pdf
from tests.protocols import tools
from tests.scripted import Request, ScriptedServer, call

HERE = Path(__file__).parents[1]
MOST_TOKENS = 0.25
GOAL = "Put the number, date, supplier and total of each invoice in invoices/ into invoices.csv."
TASK = "Give the number, date, supplier and gross total of the invoice"
CODE = """
import csv, glob
from pydantic import BaseModel

class Invoice(BaseModel):
    number: str
    date: str
    supplier: str
    total: float

paths = sorted(glob.glob("invoices/*.pdf"))
invoices = agent.map({arguments})
with open("invoices.csv", "w", newline="") as file:
    rows = csv.DictWriter(file, list(Invoice.model_fields))
    rows.writeheader()
    rows.writerows(invoice.model_dump() for invoice in invoices)
print(len(invoices), "rows")
"""
WITH_FILES = f'"{TASK}.", Invoice, files=paths'
WITHOUT_FILES = f'[f"{TASK} {{path}}" for path in paths], Invoice'
FIELDS = re.compile(
    r"From: (?P<supplier>[\w ]+ Ltd).*Invoice (?P<number>INV-\d+).*Date: (?P<date>[\d-]+)"
    r".*Total due: (?P<total>[\d.]+)",
    re.S,
)


class Count(NamedTuple):
    requests: int
    of_subtasks: int
    tokens: int


def write_invoices(folder: Path, count: int) -> list[dict[str, str]]:
    """Returns the rows that a right answer has."""
    folder.mkdir(parents=True)
    chance, rows = random.Random(0), []
    goods = ("Copy paper", "Toner cartridge", "Desk lamp", "Cable set", "Delivery", "Service hour")
    for n in range(count):
        items = [
            (chance.choice(goods), chance.randint(1, 9), chance.randint(500, 20_000) / 100)
            for _ in range(chance.randint(3, 12))
        ]
        net = sum(amount * price for _, amount, price in items)
        row = {
            "number": f"INV-{7000 + n}",
            "date": f"2026-{n % 12 + 1:02}-{n % 28 + 1:02}",
            "supplier": f"{chance.choice(('Alder', 'Birch', 'Cedar'))} Office Supplies Ltd",
            "total": str(round(net * 1.2, 2)),
        }
        lines = [
            f"From: {row['supplier']}",
            "14 Mill Lane, Leeds LS1 4AB, United Kingdom",
            "To: Harbour Design, 2 Quay Street, Bristol BS1 5TX",
            f"Invoice {row['number']}",
            f"Date: {row['date']}",
            *(
                f"{name}: {amount} at {price:.2f} = {amount * price:.2f}"
                for name, amount, price in items
            ),
            f"Net: {net:.2f}",
            f"VAT at 20%: {net * 0.2:.2f}",
            f"Total due: {row['total']}",
            "Payable within 30 days. Please quote the invoice number with your payment.",
        ]
        page = [(60, 740 - 18 * place, line) for place, line in enumerate(lines)]
        (folder / f"{n:04}.pdf").write_bytes(pdf(page))
        rows.append(row)
    return rows


def next_move(request: Request, code: str) -> tuple[str, dict[str, str]]:
    if not (subtask := re.search(r"^Subtask: .*", request.text, re.M)):
        if len(request.texts) > 2:
            return "task_complete", {"reason": "The fields are in invoices.csv."}
        return "execute_python_code", {"code": code}
    if found := FIELDS.search(request.last):
        fields = found.groupdict() | {"total": float(found["total"])}
        return "task_complete", {"reason": json.dumps(fields)}
    return "read_file", {"file": subtask[0].split()[-1]}


def measure(checkout: Path, arguments: str, form: str, count: int) -> Count:
    sizes: list[int] = []

    def respond(request: Request) -> Any:
        name, args = next_move(request, CODE.format(arguments=arguments))
        reply = json.dumps([name, args]) if form == "tools" else call(name, **args)
        calls = [message.get("tool_calls") for message in request["messages"]]
        rest = filter(None, [request.get("tools"), request.get("response_format"), *calls])
        sizes.append(len(request.text + "".join(map(json.dumps, rest)) + reply))
        return tools((name, args)) if form == "tools" else reply

    with closing(ScriptedServer()) as server, tempfile.TemporaryDirectory() as folder:
        workspace, server.respond = Path(folder, "workspace"), respond
        expected = write_invoices(workspace / "invoices", count)
        command = [sys.executable, "-m", "autoagent", "run", "-c", "--json", "--goal", GOAL]
        command += ["--base-url", server.url, "--model", "test-model", "--format", form]
        command += ["-w", str(workspace), "--max-steps", str(count * 3 + 20)]
        variables = {"AUTOAGENT_HOME": f"{folder}/home", "PYTHONPATH": str(checkout.resolve())}
        variables = os.environ | variables | {"OPENAI_API_KEY": "none"}
        run = subprocess.run(command, cwd=folder, env=variables, capture_output=True, text=True)
        table = workspace / "invoices.csv"
        rows = list(csv.DictReader(table.read_text().splitlines())) if table.exists() else []
        if run.returncode or rows != expected:
            sys.exit(f"The run failed, or its table is wrong: {run.stderr or run.stdout[-2000:]}")
    of_subtasks = sum("Subtask: " in request.text for request in server.requests)
    return Count(len(sizes), of_subtasks, sum(sizes) // 4)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=200)
    parser.add_argument("--before", type=Path, default=HERE, metavar="CHECKOUT")
    options = parser.parse_args()
    print("| Format | Without `files=`: requests, tokens | With it | Share of tokens | Bar |")
    print("|---|---|---|---|---|")
    is_met = True
    for form in ("tools", "json"):
        old = measure(options.before, WITHOUT_FILES, form, options.files)
        new = measure(HERE, WITH_FILES, form, options.files)
        share = new.tokens / old.tokens
        is_met &= new.of_subtasks == options.files and share <= MOST_TOKENS
        counts = " | ".join(f"{each.requests}, {each.tokens:,}" for each in (old, new))
        print(f"| `{form}` | {counts} | {share:.2f} | {MOST_TOKENS} |", flush=True)
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
