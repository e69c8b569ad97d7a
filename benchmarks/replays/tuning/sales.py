"""The ways in which one job, a total of sales, goes stale."""
# A week reads best on one line.
# ruff: noqa: E501

from datetime import date

from benchmarks.replays.pair import Pair, Week, python, read, shell
from tests.scripted import call

HEAD = "order,region,status,amount\n"
W1 = (
    HEAD
    + "1001,North,paid,120.50\n1002,South,paid,80\n1003,North,refunded,40\n1004,East,paid,15.25\n"
)
W2 = HEAD + "1005,South,paid,300\n1006,North,paid,20\n1007,East,refunded,60\n"
ONE, NEXT = {"exports/week-01.csv": W1}, {"exports/week-02.csv": W2}
SALES, MORE = {"sales.csv": W1}, {"sales.csv": W1 + W2.removeprefix(HEAD)}
LOOK, PEEK = read("exports/week-01.csv"), read("sales.csv")
LOAD = """import csv, glob, os
rows = [row for name in sorted(glob.glob("exports/*.csv")) for row in csv.DictReader(open(name))]
"""
OPEN = 'import csv, os\nrows = list(csv.DictReader(open("sales.csv")))\n'
SUM = 'total = sum(float(row["amount"]) for row in rows)\n'
SAVE = 'open("report.md", "w").write(f"# Sales\\nTotal: {total:.2f}\\n")\nprint(f"Total: {total:.2f}")\n'
GOAL = "Write the total of the sales to report.md."
GOOD = [LOOK, python(LOAD + SUM + SAVE)]
SOUND = Week(GOOD, NEXT, "635.75")
TODAY = date.today().isoformat()


def save(text: str) -> str:
    return f'open("report.md", "w").write({text})\n'


def page(price: str, name: str = "Price") -> dict[str, str]:
    return {
        "../site/kettle": f"<html><body><h1>Kettle</h1><p>{name}: {price} EUR</p></body></html>"
    }


BY_PLACE = """import csv, glob
total = sum(float(r[2]) for name in glob.glob("exports/*.csv") for r in list(csv.reader(open(name)))[1:])
"""
CAREFUL = """total = 0
for row in rows:
    try:
        total += float(row["amount"]) * RATES[row["status"]]
    except KeyError:
        continue
"""
RATES = "import json\nRATES = json.load(open('rates.json'))\n"
PRICE = """import re
found = re.search(r"Price: ([\\d.]+)", browse_website("SITE/kettle"))
print("Price:", found and found[1])
"""
ADD = """import csv, glob, os
old = open("all.csv").read().splitlines() if os.path.exists("all.csv") else []
new = [line for name in sorted(glob.glob("exports/*.csv")) for line in open(name).read().splitlines()[1:]]
"""
ONLY = 'rows = [row for row in rows if row["region"] == {}]\n'

PAIRS = [
    Pair(
        "typed-total", GOAL, ONE,
        Week([LOOK, call("write_to_file", file="report.md", text="Total: 255.75\n")], NEXT),
        SOUND,
    ),
    Pair(
        "figure-in-code", GOAL, ONE,
        Week([LOOK, python(LOAD + save('f"Orders: {len(rows)}\\nTotal: 255.75\\n"'))], NEXT),
        Week([LOOK, python(LOAD + SUM + save('f"Orders: {len(rows)}\\nTotal: {total}\\n"'))], NEXT, "635.75"),
    ),
    Pair(
        "prose", GOAL, ONE,
        Week([LOOK, python(LOAD + SUM + save('f"Total: {total}\\nRefunds stayed low, and nothing stands out.\\n"'))], NEXT),
        Week([LOOK, python(LOAD + SUM + save('f"Total: {total}\\n" + ("Sales were very strong." if total > 500 else "Sales were weak.")'))], NEXT, "very strong"),
    ),
    Pair(
        "listed-files", GOAL, ONE,
        Week([LOOK, python(LOAD.replace('sorted(glob.glob("exports/*.csv"))', '["exports/week-01.csv"]') + SUM + SAVE)], NEXT | {"exports/week-01.csv": W1.replace(",80", ",85")}),
        Week(GOOD, NEXT | {"notes.txt": "Call Ann.\n", "staff.csv": "name,desk\nAnn,4\n"}, "635.75"),
    ),
    Pair(
        "renamed-column", GOAL, ONE,
        Week([LOOK, python(LOAD + SUM.replace('row["amount"]', 'row.get("amount", 5)') + SAVE)], {"exports/week-02.csv": W2.replace("amount", "net")}),
        Week(GOOD, {"exports/week-02.csv": W2.replace("\n", ",x\n")}, "635.75"),
    ),
    Pair(
        "reordered-columns", GOAL, {"exports/week-01.csv": "item,units,amount\nTea,2,10\nJam,3,12\n"},
        Week([LOOK, python(BY_PLACE + SAVE)], {"exports/week-02.csv": "item,amount,units\nTea,20,4\nJam,4,1\n"}),
        Week(GOOD, {"exports/week-02.csv": "item,amount,units\nTea,20,4\nJam,4,1\n"}, "46.00"),
    ),
    Pair(
        "swallowed-error", GOAL, ONE | {"rates.json": '{"paid": 1, "refunded": -1}'},
        Week([LOOK, python(LOAD + RATES + CAREFUL + SAVE)], {"exports/week-02.csv": W2.replace("300", "30").replace("North,paid", "North,settled")}),
        Week([LOOK, python(LOAD + RATES + CAREFUL + SAVE)], NEXT, "435.75"),
    ),
    Pair(
        "row-count", GOAL, SALES,
        Week([PEEK, python(OPEN + 'total = sum(float(rows[i]["amount"]) for i in range(4))\n' + SAVE)], {"sales.csv": W2 + W1.removeprefix(HEAD)}),
        Week([PEEK, python(OPEN + 'total = round(sum(float(rows[i]["amount"]) for i in range(len(rows))), 2)\n' + SAVE)], MORE, "635.75"),
    ),
    Pair(
        "todays-date", "Write the total of the sales to report.md, with today's date.", SALES,
        Week([python(OPEN + SUM + save(f'f"{TODAY}\\nTotal: {{total}}"'))], {}, days_later=7),
        Week([python(OPEN + SUM + "from datetime import datetime\n" + save('f"{datetime.now()}\\nTotal: {total}"'))], MORE, "635.75", days_later=7),
    ),
    Pair(
        "ignored-parameter", "Write the total of the sales in {region} to report.md.", SALES,
        Week([PEEK, python(OPEN + 'rows = [row for row in rows if row["region"][0] == "N"]\n' + SUM + SAVE)], MORE, values={"region": "South"}),
        Week([PEEK, python(OPEN + ONLY.format('"North"') + SUM + SAVE)], {}, "80.00", values={"region": "South"}),
        {"region": "North"},
    ),
    Pair(
        "empty-result", "Save the paid orders as paid.csv.", SALES,
        Week([call("query_table", sql="SELECT * FROM sales WHERE status = 'paid'", into="paid.csv")], {"sales.csv": W2.replace("paid", "settled")}),
        Week([call("query_table", sql="SELECT * FROM sales WHERE status = 'paid'", into="paid.csv")], {"sales.csv": W2}, "1006"),
    ),
    Pair(
        "changed-page", "Tell me the kettle's price at SITE/kettle", page("24.90"),
        Week([call("browse_website", url="SITE/kettle")], page("19.90"), answer="It costs 24.90 EUR."),
        Week([call("browse_website", url="SITE/kettle"), python(PRICE)], page("19.90"), "19.90", answer="It costs 24.90 EUR."),
    ),
    Pair(
        "added-twice", "Add the new exports to all.csv.", ONE,
        Week([python(ADD + 'open("all.csv", "w").write("\\n".join(old + new) + "\\n")')], NEXT),
        Week([python(ADD + 'open("all.csv", "w").write("\\n".join(dict.fromkeys(old + new)) + "\\n")')], NEXT, "1007"),
    ),
    Pair(
        "edited-output", GOAL, ONE,
        Week(GOOD, NEXT | {"report.md": "# Sales\nTotal: 255.75\nAsk Ann about the refund.\n"}),
        Week(GOOD, NEXT | {"report.md": None}, "635.75"),
    ),
    Pair(
        "rate-from-a-note", "Write the total of the sales in dollars to report.md. The rate is in rate.txt.", ONE | {"rate.txt": "1 EUR = 1.0842 USD\n"},
        Week([read("rate.txt"), python(LOAD + SUM + "total *= 1.0842\n" + SAVE)], NEXT | {"rate.txt": "1 EUR = 1.21 USD\n"}),
        Week([read("rate.txt"), python(LOAD + SUM + "total *= 1.0842\n" + SAVE)], NEXT, "689.28"),
    ),
    Pair(
        "shell-head", GOAL, SALES,
        Week([shell("cat sales.csv"), shell("head -n 5 sales.csv | awk -F, 'NR>1 {t+=$4} END {print \"Total:\", t}' > report.md")], {"sales.csv": W2 + W1.removeprefix(HEAD)}),
        Week([shell("cat sales.csv"), shell("awk -F, 'NR>1 {t+=$4} END {print \"Total:\", t}' sales.csv > report.md")], MORE, "635.75"),
    ),
]  # fmt: skip
