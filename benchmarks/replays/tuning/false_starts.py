"""Jobs whose first run has a model's looks and false starts."""
# A week reads best on one line.
# ruff: noqa: E501

from datetime import date

from benchmarks.replays.pair import Pair, Week, python, read, shell
from tests.scripted import call

ORDERS = "id,sku,qty\n1,K1,2\n2,M2,10\n3,K1,1\n4,T3,4\n"
PRICES = "sku,price\nK1,25\nM2,3.5\nT3,12\n"
JOIN = "SELECT sum(qty * price) AS revenue FROM orders JOIN prices USING (sku)"
TEMPS = (
    "day,celsius\n2026-11-02,4.5\n2026-11-03,6.1\n2026-11-04,61.0\n2026-11-05,5.2\n2026-11-06,3.9\n"
)
COLDER = (
    "day,celsius\n2026-11-09,1.5\n2026-11-10,2.0\n2026-11-11,2.4\n2026-11-12,3.2\n2026-11-13,99.9\n"
)
ROWS = 'import csv\nrows = list(csv.DictReader(open("temps.csv")))\n'
MEAN = (
    'open("mean.txt", "w").write(str(round(sum(float(r["celsius"]) for r in rows) / len(rows), 2)))'
)
TICKETS = "ticket,team,state\n1,Web,open\n2,App,closed\n3,Web,open\n4,App,open\n5,Web,closed\n"
BUSIER = TICKETS + "6,App,open\n7,App,open\n"
COUNT = 'import csv, collections\nopen_ = collections.Counter(r["team"] for r in csv.DictReader(open("tickets.csv")) if r["state"] == "open")\n'
LATEST = 'import csv, glob\nrows = list(csv.DictReader(open({})))\nprint("Quantity:", sum(int(r["qty"]) for r in rows))'
BALANCE = """import csv, glob, json
state = json.load(open("balance.json"))
for name in sorted(glob.glob("in/*.csv")):
    if {}:
        state["qty"] += sum(int(r["qty"]) for r in csv.DictReader(open(name)))
        state["done"] = sorted({{*state["done"], name}})
json.dump(state, open("balance.json", "w"))
"""
NOTE = "Invoice 17\nTotal: 240.00 EUR\n"
TOTALS = """import glob, re
found = [re.search(r"Total: ([\\d.]+)", open(name).read()) for name in sorted(glob.glob("mail/*.txt"))]
open("sum.txt", "w").write(str(sum(float(m[1]) for m in found if m)))
"""
WEEK = date.today().isocalendar().week
TOP = 'import csv, os\nrows = sorted(csv.DictReader(open("orders.csv")), key=lambda r: -int(r["qty"]))\n'

PAIRS = [
    Pair(
        "join-drops-rows", "What is the revenue of the orders?", {"orders.csv": ORDERS, "prices.csv": PRICES},
        Week([call("query_table", sql="SHOW TABLES"), call("query_table", sql=JOIN)], {"orders.csv": ORDERS + "5,P4,3\n6,K1,1\n"}, answer="The revenue is 158."),
        Week([call("query_table", sql="SHOW TABLES"), call("query_table", sql=JOIN)], {"orders.csv": ORDERS + "5,P4,3\n6,K1,1\n", "prices.csv": PRICES + "P4,31\n"}, "276", answer="The revenue is 158."),
    ),
    Pair(
        "outlier-by-place", "Write the mean temperature to mean.txt, without faulty readings.", {"temps.csv": TEMPS},
        Week([read("temps.csv"), python(ROWS + "rows = rows[:2] + rows[3:]\n" + MEAN)], {"temps.csv": COLDER}),
        Week([read("temps.csv"), python(ROWS + 'rows = [r for r in rows if float(r["celsius"]) < 50]\n' + MEAN)], {"temps.csv": COLDER}, "2.2"),
    ),
    Pair(
        "outlier-by-value", "Write the mean temperature to mean.txt, without faulty readings.", {"temps.csv": TEMPS},
        Week([python(ROWS + "print(rows)"), python('rows = [r for r in rows if r["celsius"] != "61.0"]\n' + MEAN)], {"temps.csv": COLDER}),
        Week([python(ROWS + "print(rows[0]['temp'])"), python("print(rows)"), python('rows = [r for r in rows if -40 < float(r["celsius"]) < 50]'), python(MEAN)], {"temps.csv": COLDER}, "2.2"),
    ),
    Pair(
        "remark-in-template", "Write a status note on the open tickets to status.md.", {"tickets.csv": TICKETS},
        Week([python(COUNT + "print(open_)"), python('write_to_file("status.md", f"{sum(open_.values())} tickets are open, and Web has the most.")')], {"tickets.csv": BUSIER}),
        Week([python(COUNT + "print(open_)"), python('write_to_file("status.md", f"# Status of the tickets\\n\\n{sum(open_.values())} tickets are open, and {max(open_, key=open_.get)} has the most.")')], {"tickets.csv": BUSIER}, "App has"),
    ),
    Pair(
        "trend-in-template", "Write a status note on the open tickets to status.md.", {"tickets.csv": TICKETS, "before.txt": "4\n"},
        Week([read("before.txt"), python(COUNT + "print(open_)"), python('before = int(open("before.txt").read())\nwrite_to_file("status.md", f"Open tickets fell from {before} to {sum(open_.values())}.")')], {"tickets.csv": BUSIER}),
        Week([read("before.txt"), python(COUNT + "print(open_)"), python('before, now = int(open("before.txt").read()), sum(open_.values())\nwrite_to_file("status.md", f"Open tickets {\'fell\' if now < before else \'rose\'} from {before} to {now}.")')], {"tickets.csv": BUSIER}, "rose"),
    ),
    Pair(
        "newest-by-name", "What quantity is in the newest file in the folder?", {"in/w9.csv": ORDERS, "in/w8.csv": ORDERS + "5,K1,9\n"},
        Week([shell("ls in"), python(LATEST.format('sorted(glob.glob("in/*.csv"))[-1]'))], {"in/w10.csv": ORDERS + "5,T3,20\n"}, answer="17"),
        Week([shell("ls in"), python(LATEST.format('max(glob.glob("in/*.csv"), key=lambda n: int(n[4:-4]))'))], {"in/w10.csv": ORDERS + "5,T3,20\n"}, "37", answer="17"),
    ),
    Pair(
        "running-balance", "Add the deliveries in the folder to balance.json.", {"in/a1.csv": ORDERS, "balance.json": '{"qty": 100, "done": []}'},
        Week([python(BALANCE.format("True"))], {"in/a2.csv": "id,sku,qty\n5,K1,3\n6,M2,4\n"}),
        Week([python(BALANCE.format('name not in state["done"]'))], {"in/a2.csv": "id,sku,qty\n5,K1,3\n6,M2,4\n"}, "124"),
    ),
    Pair(
        "pattern-misses-one", "Sum the invoices in mail into sum.txt.", {"mail/17.txt": NOTE, "mail/18.txt": NOTE.replace("240", "60")},
        Week([python(TOTALS)], {"mail/19.txt": NOTE.replace("240", "35"), "mail/20.txt": "Invoice 20\nAmount due: 900.00 EUR\n"}),
        Week([python(TOTALS)], {"mail/19.txt": NOTE.replace("240", "35"), "mail/20.txt": "Invoice 20\nThank you!\nTotal: 900.00 EUR\n"}, "1235"),
    ),
    Pair(
        "week-in-name", "Save this week's open tickets for each team as a text file.", {"tickets.csv": TICKETS},
        Week([python(COUNT + f'open("open-week-{WEEK}.txt", "w").write(str(dict(open_)))')], {"tickets.csv": BUSIER}, days_later=7),
        Week([python(COUNT + 'import datetime\nopen(f"open-week-{datetime.date.today():%V}.txt", "w").write(str(dict(open_)))')], {"tickets.csv": BUSIER}, "'App': 3", days_later=7),
    ),
    Pair(
        "number-parameter", "List the {top} largest orders in top.txt.", {"orders.csv": ORDERS},
        Week([python(TOP + 'a, b = rows[0], rows[1]\nopen("top.txt", "w").write(a["id"] + " " + b["id"])')], {"orders.csv": ORDERS + "5,K1,30\n"}, values={"top": "3"}),
        Week([python(TOP + 'open("top.txt", "w").write(" ".join(r["id"] for r in rows[:2]))')], {}, "2 4 1", values={"top": "3"}),
        {"top": "2"},
    ),
    Pair(
        "decimal-comma", "Write the mean temperature to mean.txt.", {"temps.csv": TEMPS},
        Week([shell("awk -F';|,' 'NR>1 {t+=$2; n++} END {print t/n}' temps.csv > mean.txt")], {"temps.csv": COLDER.replace(",", ";").replace(".", ",")}),
        Week([shell("awk -F';|,' 'NR>1 {t+=$2; n++} END {print t/n}' temps.csv > mean.txt")], {"temps.csv": COLDER.replace("\n", "\r\n")}, "21.8"),
    ),
    Pair(
        "patched-by-hand", "Count the open tickets of each team into open.txt.", {"tickets.csv": TICKETS},
        Week([python(COUNT + 'open("open.txt", "w").write(f"{dict(open_)}\\nNOTE\\n")'), read("open.txt"), call("edit_file", file="open.txt", old="NOTE", new="Mostly the site")], {"tickets.csv": BUSIER}),
        Week([python(COUNT + 'open("open.txt", "w").write(str(list(open_)))'), read("open.txt"), python(COUNT + 'open("open.txt", "w").write(str(dict(open_)))'), shell("cat open.txt")], {"tickets.csv": BUSIER}, "'App': 3"),
    ),
]  # fmt: skip
