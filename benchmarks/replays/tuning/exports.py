"""Scripts that are sound until an export drifts."""
# A week reads best on one line.
# ruff: noqa: E501

import json

from benchmarks.replays.pair import book, one_script, python, rows, shell
from tests.scripted import call


def charges(*amounts, more=False, key="fee"):
    data = [
        {"id": f"ch_{n}", "amount": a, key if n > 3 else "fee": a // 20}
        for n, a in enumerate(amounts)
    ]
    return json.dumps({"data": data, "has_more": more}, indent=1)


INVOICES = """invoice,day,customer,status,currency,amount
1001,2026-11-02,Acme,paid,EUR,120.00
1002,2026-11-03,Birch,open,EUR,80.00
1003,2026-11-04,Cole,paid,EUR,200.00
1004,2026-11-05,Dune,paid,EUR,150.00
1005,2026-11-06,Acme,open,EUR,95.00
1006,2026-11-09,Elm,paid,EUR,60.00
"""
MORE = INVOICES + "1007,2026-11-10,Fenn,paid,EUR,110.00\n1008,2026-11-11,Birch,open,EUR,70.00\n"
BILLED = python(rows("invoices.csv") + 'print("Billed:", sum(float(r["amount"]) for r in rows))')
HOURS = [["name", "hours"], ["Ana", 38], ["Ben", 40], ["Cy", 32], ["Di", 36]]
SHEET = 'import openpyxl\nsheet = openpyxl.load_workbook("hours.xlsx").active\n'
PARCELS = "parcel,weight\nP1,2.5\nP2,1.2\nP3,4.0\nP4,0.8\nP5,3.1\nP6,2.2\nP7,1.9\nP8,2.8\n"
LOG = "2026-11-02 10:00:01 INFO started\n2026-11-02 10:04:11 ERROR db timeout\n2026-11-03 09:00:00 INFO backup done\n2026-11-04 12:30:09 ERROR disk full\n"
WEEK_1 = "order,amount\nA1,40\nA2,55\nA3,30\n"
WEEK_2 = "order,amount\nA4,35\nA5,60\nA6,45\n"
VISITS = "day,visits\n26/10/2026,40\n29/10/2026,52\n02/11/2026,47\n04/11/2026,44\n"
STOCK = "sku,name,qty,shelf\nK1,Kettle,12,3\nM2,Mug,40,7\nT3,Tray,9,11\n"
CHARGES = 'import json\ndata = json.load(open("charges.json"))["data"]\n'
SUM_OF = 'import csv, glob\nprint("Sales:", sum(int(r["amount"]) for name in {} for r in csv.DictReader(open(name))))'

PAIRS = [
    one_script(
        "second-word-for-paid", "How much has been paid?", {"invoices.csv": INVOICES},
        python(rows("invoices.csv") + 'print("Paid:", sum(float(r["amount"]) for r in rows if r["status"] == "paid"))'),
        {"invoices.csv": MORE + "1009,2026-11-12,Cole,settled,EUR,130.00\n"}, {"invoices.csv": MORE}, "640",
    ),
    one_script(
        "second-currency", "How much was billed?", {"invoices.csv": INVOICES}, BILLED,
        {"invoices.csv": MORE + "1009,2026-11-12,Gale,paid,USD,130.00\n"}, {"invoices.csv": MORE}, "885",
    ),
    one_script(
        "total-row", "How much was billed?", {"invoices.csv": INVOICES}, BILLED,
        {"invoices.csv": MORE + ",,,,,885.00\n"}, {"invoices.csv": MORE + "1009,2026-11-12,Gale,paid,EUR,420.00\n"}, "1305",
    ),
    one_script(
        "month-in-the-query", "How much was billed in the newest month?", {"invoices.csv": INVOICES},
        call("query_table", sql="SELECT sum(amount) AS billed FROM invoices WHERE day >= '2026-11-01' AND day < '2026-12-01'"),
        {"invoices.csv": MORE + "1009,2026-12-01,Cole,paid,EUR,130.00\n"}, {"invoices.csv": MORE}, "885",
    ),
    one_script(
        "amounts-left-blank", "How much was billed?", {"invoices.csv": INVOICES},
        call("query_table", sql="SELECT sum(amount) AS billed FROM invoices"),
        {"invoices.csv": MORE + "1009,2026-11-12,Cole,paid,EUR,\n1010,2026-11-12,Elm,paid,EUR,\n"}, {"invoices.csv": MORE}, "885",
    ),
    one_script(
        "second-sheet", "Total the hours.", {"hours.xlsx": book(Staff=HOURS)},
        python(SHEET + 'print("Hours:", sum(r[1] for r in sheet.iter_rows(min_row=2, values_only=True)))'),
        {"hours.xlsx": book(Staff=[*HOURS, ["Ed", 20]], Temps=[HOURS[0], ["Flo", 25]])}, {"hours.xlsx": book(Staff=[*HOURS, ["Ed", 20]])}, "166",
    ),
    one_script(
        "fixed-range", "Total the hours.", {"hours.xlsx": book(Staff=HOURS)},
        python(SHEET + 'print("Hours:", sum(c.value for (c,) in sheet["B2:B5"]))'),
        {"hours.xlsx": book(Staff=[*HOURS[:4], ["Di", 30], ["Ed", 20]])}, {"hours.xlsx": book(Staff=[*HOURS[:4], ["Di", 30]])}, "140",
    ),
    one_script(
        "some-rows-in-grams", "What do the parcels weigh, in kg?", {"parcels.csv": PARCELS},
        python(rows("parcels.csv") + 'print("Weight:", round(sum(float(r["weight"]) for r in rows), 1))'),
        {"parcels.csv": PARCELS + "P9,1.5\nP10,2400.0\nP11,900.0\n"}, {"parcels.csv": PARCELS + "P9,1.5\nP10,7.4\nP11,0.4\n"}, "27.8",
    ),
    one_script(
        "new-log-format", "Count the errors in app.log.", {"app.log": LOG}, shell("grep -c ' ERROR ' app.log"),
        {"app.log": LOG + '2026-11-09 08:00:00 ERROR db timeout\n{"ts": "2026-11-10T08:00:00", "level": "error", "msg": "db timeout"}\n{"ts": "2026-11-10T09:00:00", "level": "info", "msg": "started"}\n'},
        {"app.log": LOG + "2026-11-09 08:00:00 ERROR mail server refused us\n2026-11-10 09:00:00 INFO started\n"}, "3",
    ),
    one_script(
        "overlapping-exports", "Total the sales in the exports.", {"in/week1.csv": WEEK_1}, python(SUM_OF.format('glob.glob("in/*.csv")')),
        {"in/week2.csv": WEEK_2 + "A3,30\n"}, {"in/week2.csv": WEEK_2}, "265",
    ),
    one_script(
        "week-10-sorts-first", "Total the sales of the newest export.", {"in/week7.csv": WEEK_1, "in/week8.csv": WEEK_2}, python(SUM_OF.format('sorted(glob.glob("in/*.csv"))[-1:]')),
        {"in/week9.csv": "order,amount\nA7,50\nA8,21\n", "in/week10.csv": "order,amount\nA9,33\nB1,48\n"}, {"in/week9.csv": "order,amount\nA7,50\nA8,21\n"}, "71",
    ),
    one_script(
        "day-and-month-swap", "Total the visits by month.", {"visits.csv": VISITS},
        python(rows("visits.csv") + 'months = {}\nfor r in rows:\n    month = r["day"].split("/")[1]\n    months[month] = months.get(month, 0) + int(r["visits"])\nprint(months)'),
        {"visits.csv": "day,visits\n11/09/2026,41\n11/10/2026,50\n11/11/2026,39\n11/13/2026,45\n"}, {"visits.csv": "day,visits\n09/11/2026,41\n10/11/2026,50\n11/11/2026,39\n13/11/2026,45\n"}, "175",
    ),
    one_script(
        "comma-in-a-name", "How many items are in stock?", {"stock.csv": STOCK}, shell("awk -F, 'NR > 1 { n += $3 } END { print n }' stock.csv"),
        {"stock.csv": STOCK + 'B4,"Bowl, large",15,4\nC5,Cup,20,6\n'}, {"stock.csv": STOCK + "B4,Large bowl,15,4\nC5,Cup,20,6\n"}, "96",
    ),
    one_script(
        "first-page-only", "Total the charges.", {"charges.json": charges(400, 520, 380)}, python(CHARGES + 'print("Charged:", sum(c["amount"] for c in data))'),
        {"charges.json": charges(410, 500, 300, 450, more=True)}, {"charges.json": charges(410, 500, 300, 450)}, "1660",
    ),
    one_script(
        "key-renamed-in-new-records", "Total the fees.", {"charges.json": charges(400, 520, 380)}, python(CHARGES + 'print("Fees:", sum(c.get("fee", 0) for c in data))'),
        {"charges.json": charges(400, 520, 380, 440, 600, key="fee_amount")}, {"charges.json": charges(400, 520, 380, 440, 600)}, "117",
    ),
    one_script(
        "customers-typed-out", "Write what each customer was billed to billed.csv.", {"invoices.csv": INVOICES},
        python(rows("invoices.csv") + 'with open("billed.csv", "w") as out:\n    print("customer,billed", file=out)\n    for name in "Acme Birch Cole Dune Elm".split():\n        print(name, sum(float(r["amount"]) for r in rows if r["customer"] == name), sep=",", file=out)'),
        {"invoices.csv": MORE}, {"invoices.csv": INVOICES + "1007,2026-11-11,Birch,open,EUR,70.00\n"}, "Birch,150",
    ),
]  # fmt: skip
