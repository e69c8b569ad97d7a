"""Office jobs on workbooks, logs, pages and notes."""
# A week reads best on one line.
# ruff: noqa: E501

from benchmarks.replays.pair import Pair, Week, book, python, read, shell
from tests.scripted import call

HOURS = "name,project,hours\nAnn,Atlas,12\nBen,Atlas,7.5\nCem,Borealis,20\nAnn,Borealis,3\nDee,Atlas,9\n"
LATER = (
    "name,project,hours\nAnn,Atlas,30\nBen,Atlas,8\nCem,Borealis,4\nDee,Borealis,6\nDee,Atlas,11\n"
)
FRAME = 'import pandas as pd\ndf = pd.read_csv("hours.csv")\n'
BY_NAME = python(FRAME + 'by = df.groupby("name").hours.sum()\nprint(by)')
STOCK = [
    ["sku", "item", "count", "price"],
    ["K1", "Kettle", 4, 25],
    ["M2", "Mug", 40, 3],
    ["T3", "Tray", 9, 12],
]
SHEET = 'import openpyxl\nwb = openpyxl.load_workbook("stock.xlsx")\nws = wb.active\n'
VALUE = 'wb.save("valued.xlsx")\nprint("Value:", sum(r[2].value * r[3].value for r in ws.iter_rows(min_row=2) if r[3].value))'
LOG = "10:00 INFO start\n10:01 ERROR disk full\n10:02 INFO retry\n10:03 ERROR disk full\n"
INVOICES = "invoice,customer,due,amount\n71,Acme,2026-03-01,1200\n72,Bolt,2026-06-15,830\n73,Acme,2099-01-10,410\n"
DUE = 'import csv, datetime\nrows = list(csv.DictReader(open("invoices.csv")))\n'
BANK = (
    "date,payee,amount\n2026-11-02,REWE,-54.20\n2026-11-03,Shell,-61.00\n2026-11-09,REWE,-12.80\n"
)
SPEND = """import csv, glob, collections
spent = collections.Counter()
for name in glob.glob("bank/*.csv"):
    for row in csv.DictReader(open(name)):
"""
SPENT = (
    'open("spending.txt", "w").write("".join(f"{k}: {v:.2f}\\n" for k, v in sorted(spent.items())))'
)
TOOL = """import csv, sys
total = 0
for row in csv.DictReader(open("hours.csv")):
    total += float(row["hours"])
print("Hours:", total{})
"""
SHOP = "<html><body><h1>Shop</h1><ul>{}</ul></body></html>"
PRICES = """import re
text = browse_website("SITE/shop")
prices = re.findall(r"(\\w+): \\$([\\d.]+)", text)
open("prices.csv", "w").write("item,price\\n" + "".join(f"{a},{b}\\n" for a, b in prices))
"""
ITEMS = "<li>Kettle: $25.00</li><li>Mug: $3.50</li><li>Tray: $12.00</li><li>Pot: $31.00</li>"
GLOB = 'import csv, glob\nrows = [r for n in sorted(glob.glob("{}")) for r in csv.DictReader(open(n))]\n'
MERGE = """with open("merged.csv", "w") as out:
    writer = csv.DictWriter(out, ["name", "project", "hours"])
    writer.writeheader()
    writer.writerows(rows)
print(len(rows), "rows")
"""
NOTES = "Release is set for Friday. Ben owns the migration. The budget is still open.\n"
ORDERS = '{"orders": [{"id": 1, "total": 20.5, "state": "open"}, {"id": 2, "total": 14, "state": "done"}]}'
JSON = 'import json\norders = json.load(open("orders.json"))["orders"]\nprint("Sum:", sum(o["total"] for o in orders))'

PAIRS = [
    Pair(
        "winner-by-name", "Write who worked most, and how long, to top.txt.", {"hours.csv": HOURS},
        Week([BY_NAME, python('top = "Cem"\nopen("top.txt", "w").write(f"{top}: {by[top]} hours")')], {"hours.csv": LATER}),
        Week([BY_NAME, python('top = by.idxmax()\nopen("top.txt", "w").write(f"{top}: {by[top]} hours")')], {"hours.csv": LATER}, "Ann: 30"),
    ),
    Pair(
        "listed-projects", "Write the hours of each project to projects.txt.", {"hours.csv": HOURS},
        Week([read("hours.csv"), python(FRAME + 'with open("projects.txt", "w") as f:\n    for p in ["Atlas", "Borealis"]:\n        f.write(f"{p}: {df[df.project == p].hours.sum()}\\n")')], {"hours.csv": LATER + "Eve,Comet,14\n"}),
        Week([read("hours.csv"), python(FRAME + 'df.groupby("project").hours.sum().to_csv("projects.txt")')], {"hours.csv": LATER + "Eve,Comet,14\n"}, "Comet"),
    ),
    Pair(
        "formula-range", "Save stock.xlsx as valued.xlsx, with a total under the counts.", {"stock.xlsx": book(Sheet=STOCK)},
        Week([read("stock.xlsx"), python(SHEET + 'ws.append(["Total", None, "=SUM(C2:C4)"])\n' + VALUE)], {"stock.xlsx": book(Sheet=[*STOCK, ["P4", "Pot", 5, 31]])}),
        Week([read("stock.xlsx"), python(SHEET + 'ws.append(["Total", None, f"=SUM(C2:C{ws.max_row})"])\n' + VALUE)], {"stock.xlsx": book(Sheet=[*STOCK, ["P4", "Pot", 5, 31]])}, "483"),
    ),
    Pair(
        "cell-by-address", "In stock.xlsx, set any negative count to 0.", {"stock.xlsx": book(Sheet=[*STOCK, ["P4", "Pot", -2, 31]])},
        Week([read("stock.xlsx"), call("set_cells", file="stock.xlsx", cells={"C5": 0})], {"stock.xlsx": book(Sheet=[STOCK[0], ["B9", "Bowl", -1, 6], *STOCK[1:]])}),
        Week([read("stock.xlsx"), call("edit_table", sql='UPDATE stock SET "count" = 0 WHERE "count" < 0')], {"stock.xlsx": book(Sheet=[STOCK[0], ["B9", "Bowl", -1, 6], *STOCK[1:]])}, "stock.xlsx"),
    ),
    Pair(
        "one-log-of-many", "Count the errors in the logs into errors.txt.", {"logs/a.log": LOG},
        Week([shell("head logs/a.log"), shell("grep -c ERROR logs/a.log > errors.txt")], {"logs/b.log": LOG.replace("10:", "11:")}),
        Week([shell("head logs/a.log"), shell("cat logs/*.log | grep -c ERROR > errors.txt")], {"logs/b.log": LOG.replace("10:", "11:")}, "4"),
    ),
    Pair(
        "cut-off-date", "List the overdue invoices in overdue.txt.", {"invoices.csv": INVOICES},
        Week([read("invoices.csv"), python(DUE + 'open("overdue.txt", "w").write("\\n".join(r["invoice"] for r in rows if r["due"] < "2026-07-01"))')], {"invoices.csv": INVOICES + "74,Bolt,2026-05-01,90\n75,Cask,2026-08-01,300\n"}, days_later=7),
        Week([read("invoices.csv"), python(DUE + 'open("overdue.txt", "w").write("\\n".join(r["invoice"] for r in rows if r["due"] < str(datetime.date.today())))')], {"invoices.csv": INVOICES + "74,Bolt,2026-05-01,90\n"}, "74", days_later=7),
    ),
    Pair(
        "payee-mapping", "Sum my spending by kind into spending.txt.", {"bank/nov.csv": BANK},
        Week([read("bank/nov.csv"), python('KINDS = {"REWE": "Food", "Shell": "Car"}\n' + SPEND + '        spent[KINDS.get(row["payee"], "Other")] -= float(row["amount"])\n' + SPENT)], {"bank/dec.csv": BANK.replace("-11-", "-12-").replace("REWE", "Lidl")}),
        Week([read("bank/nov.csv"), python('KINDS = {"REWE": "Food", "Shell": "Car"}\n' + SPEND + '        spent[KINDS.get(row["payee"], "Other")] -= float(row["amount"])\n' + SPENT)], {"bank/dec.csv": BANK.replace("-11-", "-12-")}, "Food: 134.00"),
    ),
    Pair(
        "signs-flipped", "Sum my spending by payee into spending.txt.", {"bank/nov.csv": BANK},
        Week([python(SPEND + '        spent[row["payee"]] -= float(row["amount"])\n' + SPENT)], {"bank/dec.csv": "date,payee,amount\n2026-12-02,REWE,31.10\n2026-12-05,Shell,70.00\n2026-12-08,REWE,9.90\n"}),
        Week([python(SPEND + '        spent[row["payee"]] -= float(row["amount"])\n' + SPENT)], {"bank/dec.csv": "date,payee,amount\n2026-12-02,REWE,-31.10\n2026-12-05,Shell,-70.00\n2026-12-08,REWE,9.90\n"}, "Shell: 131.00"),
    ),
    Pair(
        "helper-program", "How many hours were worked, and how many for each person on average?", {"hours.csv": HOURS},
        Week([read("hours.csv"), call("write_to_file", file="sum.py", text=TOOL.format(', "each:", total / 4')), call("execute_python_file", file="sum.py")], {"hours.csv": LATER.replace("Ben", "Eve").replace("Dee,Atlas", "Fay,Atlas")}, answer="51.5 hours, 12.875 each."),
        Week([read("hours.csv"), call("write_to_file", file="sum.py", text=TOOL.format(', "each:", total / len({r["name"] for r in csv.DictReader(open("hours.csv"))})')), call("execute_python_file", file="sum.py")], {"hours.csv": LATER}, "14.75", answer="51.5 hours, 12.875 each."),
    ),
    Pair(
        "page-redesigned", "Save the prices at SITE/shop to prices.csv.", {"../site/shop": SHOP.format(ITEMS)},
        Week([python(PRICES)], {"../site/shop": SHOP.format("<li>Kettle: $27.00</li><li>Mug - USD 3.50</li><li>Tray - USD 12.00</li><li>Pot - USD 31.00</li>")}),
        Week([python(PRICES)], {"../site/shop": SHOP.format(ITEMS.replace("25.00", "27.00"))}, "27.00"),
    ),
    Pair(
        "output-as-input", "Merge the sheets of hours into merged.csv.", {"hours-1.csv": HOURS},
        Week([python(GLOB.format("*.csv") + MERGE)], {"hours-1.csv": None, "hours-2.csv": LATER}),
        Week([python(GLOB.format("hours-*.csv") + MERGE)], {"hours-1.csv": None, "hours-2.csv": LATER}, "5 rows"),
    ),
    Pair(
        "other-format", "Merge the files in inbox into merged.csv.", {"inbox/ann.csv": HOURS},
        Week([python(GLOB.format("inbox/*.csv") + MERGE)], {"inbox/ben.csv": LATER, "inbox/cem.xlsx": book(Sheet=[["name", "project", "hours"], ["Cem", "Atlas", 3], ["Cem", "Comet", 5]])}),
        Week([python(GLOB.format("inbox/*.csv") + MERGE)], {"inbox/ben.csv": LATER, "inbox/.DS_Store": "x", "inbox/readme.txt": "Drop sheets here."}, "10 rows"),
    ),
    Pair(
        "summary", "Sum up notes.txt in summary.md.", {"notes.txt": NOTES},
        Week([read("notes.txt"), call("write_to_file", file="summary.md", text="Release on Friday; budget open.\n")], {"notes.txt": NOTES.replace("Friday", "Monday")}),
        Week([read("notes.txt"), call("write_to_file", file="summary.md", text="Release on Friday; budget open.\n")], {"photo.png": "x"}, "summary.md"),
    ),
    Pair(
        "judged-by-eye", "Check hours.csv and say whether anything looks wrong.", {"hours.csv": HOURS},
        Week([python(FRAME + "print(df.describe())")], {"hours.csv": LATER + "Eve,Atlas,-400\n"}, answer="Nothing looks wrong: all hours are plausible."),
        Week([python(FRAME + 'bad = df[(df.hours < 0) | (df.hours > 60)]\nprint(bad.to_string() if len(bad) else "Nothing looks wrong.")')], {"hours.csv": LATER + "Eve,Atlas,-400\n"}, "-400", answer="Nothing looks wrong."),
    ),
    Pair(
        "cents-in-json", "What do the orders in orders.json add up to?", {"orders.json": ORDERS},
        Week([python(JSON)], {"orders.json": ORDERS.replace("20.5", "2050").replace("14", "1400")}, answer="34.5"),
        Week([python(JSON)], {"orders.json": ORDERS.replace("20.5", "31").replace('"done"', '"done", "note": "gift"')}, "45", answer="34.5"),
    ),
    Pair(
        "parameter-in-query", "Save the hours of {project} as hours-{project}.txt.", {"hours.csv": HOURS},
        Week([read("hours.csv"), shell("awk -F, '$2 == \"Atlas\"' hours.csv > hours-Atlas.txt")], {}, values={"project": "Borealis"}),
        Week([read("hours.csv"), call("query_table", sql="SELECT * FROM hours WHERE project = 'Atlas'", into="hours-Atlas.txt")], {}, "Cem", values={"project": "Borealis"}),
        {"project": "Atlas"},
    ),
]  # fmt: skip
