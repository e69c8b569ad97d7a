"""Lists that people keep by hand."""
# A week reads best on one line.
# ruff: noqa: E501

from benchmarks.replays.pair import book, one_script, python, rows, shell
from tests.scripted import call

TRIPS = "trip,date,driver,km,kind\nT1,2026-11-02,Ana,42,work\nT2,2026-11-03,Bo,18,private\nT3,2026-11-03,Ana,65,work\nT4,2026-11-05,Cy,30,work\nT5,2026-11-06,Bo,54,work\nT6,2026-11-06,Cy,12,private\n"
NEW = "T7,2026-11-09,Di,38,work\n"
DRIVEN = call("query_table", sql="SELECT sum(km) AS km FROM trips WHERE kind <> 'private'")
MEMBERS = "email,plan,active\na@x.org,basic,yes\nb@x.org,plus,yes\nc@x.org,basic,no\nd@x.org,plus,yes\ne@x.org,basic,no\n"
ACTIVE = shell("grep -c ',yes' members.csv")
DUES = python(
    rows("members.csv") + 'print("Dues:", sum(20 if r["plan"] == "plus" else 10 for r in rows))'
)
RENT = [
    ["flat", "rent", "paid"],
    ["1a", 700, 700],
    ["1b", 650, 650],
    ["2a", 820, 400],
    ["2b", 760, 760],
    ["3a", 900, 0],
]
OWED = python(
    'import pandas as pd\ndf = pd.read_excel("rent.xlsx")\nprint("Owed:", (df.rent - df.paid).sum())'
)
CALLS = "".join(
    f'{{"id": {n}, "seconds": {s}, "agent": "{a}"}}\n'
    for n, s, a in [(1, 120, "Al"), (2, 300, "Bo"), (3, 45, "Al"), (4, 210, "Cy"), (5, 90, "Bo")]
)
TALKED = python(
    'import json\nprint("Seconds:", sum(json.loads(line)["seconds"] for line in open("calls.jsonl")))'
)
SHOPS = {
    f"shops/{name}.csv": f"item,sold\ntea,{n}\njam,{n + 7}\n"
    for name, n in [("leeds", 12), ("york", 20), ("hull", 9)]
}
SOLD = shell("cat shops/*.csv | awk -F, '{ t += $2 } END { print t }'")
TODO = "- [x] Call Ann\n- [ ] Pay rent\n- [ ] Book van\n- [x] Order tea\n"
OPEN = shell("grep -c '^- \\[ \\]' todo.md")
STAYS = "booking,arrival,nights,price,source\nB11,2026-11-02,2,180.00,site\nB12,2026-11-03,1,95.00,phone\nB13,2026-11-05,4,340.00,site\nB14,2026-11-06,3,270.00,agency\nB15,2026-11-07,2,190.00,site\n"
NEXT = STAYS + "B16,2026-11-10,7,610.00,walk-in\n"
TAKEN = call("query_table", sql="SELECT sum(price) AS taken FROM stays")
BINS = [["bin", "count"], ["A1", 14], ["A2", 30], ["B1", 8], ["B2", 22], ["C1", 17]]
COUNTED = python('import pandas as pd\nprint("Items:", pd.read_excel("bins.xlsx")["count"].sum())')

PAIRS = [
    one_script("third-kind-of-trip", "How far was driven for work?", {"trips.csv": TRIPS}, DRIVEN,
        {"trips.csv": TRIPS + NEW + "T8,2026-11-10,Bo,25,commute\n"}, {"trips.csv": TRIPS + NEW}, "229"),
    one_script("unit-in-the-cell", "How far was driven for work?", {"trips.csv": TRIPS}, python(rows("trips.csv") + 'print("km:", sum(int(r["km"].split()[0]) for r in rows if r["kind"] == "work"))'),
        {"trips.csv": TRIPS + "T7,2026-11-09,Di,38 mi,work\n"}, {"trips.csv": TRIPS + NEW.replace("38", "240")}, "431"),
    one_script("export-pasted-twice", "How far was driven for work?", {"trips.csv": TRIPS}, DRIVEN,
        {"trips.csv": TRIPS + NEW + TRIPS.partition("\n")[2]}, {"trips.csv": TRIPS + NEW + NEW.replace("T7", "T8")}, "267"),
    one_script("true-for-yes", "Count the active members.", {"members.csv": MEMBERS}, ACTIVE,
        {"members.csv": MEMBERS + "f@x.org,plus,yes\ng@x.org,plus,true\n"}, {"members.csv": MEMBERS + "f@x.org,family,yes\n"}, "4"),
    one_script("new-plan", "What are the dues? Plus costs 20, and basic 10.", {"members.csv": MEMBERS}, DUES,
        {"members.csv": MEMBERS + "f@x.org,family,yes\n"}, {"members.csv": MEMBERS + "f@x.org,plus,yes\n"}, "90"),
    one_script("values-under-other-headers", "How much rent is owed?", {"rent.xlsx": book(Rent=RENT)}, OWED,
        {"rent.xlsx": book(Rent=[RENT[0], *([a, c, b] for a, b, c in RENT[1:])])}, {"rent.xlsx": book(Rent=[*RENT[:5], ["3a", 900, 50]])}, "1270"),
    one_script("nothing-entered-yet", "How much rent is owed?", {"rent.xlsx": book(Rent=RENT)}, OWED,
        {"rent.xlsx": book(Rent=[*RENT, ["3b", 880, None], ["4a", 700, 600]])}, {"rent.xlsx": book(Rent=[*RENT, ["3b", 880, 0]])}, "2200"),
    one_script("milliseconds", "How long were the calls?", {"calls.jsonl": CALLS}, TALKED,
        {"calls.jsonl": CALLS + '{"id": 6, "seconds": 95000, "agent": "Al"}\n'}, {"calls.jsonl": CALLS + '{"id": 6, "seconds": 1500, "agent": "Di"}\n'}, "2265"),
    one_script("a-shop-sent-nothing", "How much did the three shops sell?", SHOPS, SOLD,
        {"shops/hull.csv": None, "shops/york.csv": "item,sold\ntea,25\njam,19\n"}, {"shops/york.csv": "item,sold\ntea,25\njam,19\n"}, "100"),
    one_script("other-bullets", "Count the open tasks.", {"todo.md": TODO}, OPEN,
        {"todo.md": TODO + "- [ ] Fix tap\n* [ ] Buy milk\n"}, {"todo.md": TODO + "\n## Later\n- [ ] Fix tap\n"}, "3"),
    one_script("cancelled-column", "What did the stays bring in?", {"stays.csv": STAYS}, TAKEN,
        {"stays.csv": NEXT.replace("\n", ",no\n").replace("source,no", "source,cancelled").replace("agency,no", "agency,yes")}, {"stays.csv": NEXT}, "1685"),
    one_script("old-sheet-comes-first", "Count the items in stock now.", {"bins.xlsx": book(Now=BINS, Old=BINS[:4])}, COUNTED,
        {"bins.xlsx": book(Old=BINS[:5], Now=[*BINS, ["C2", 9]])}, {"bins.xlsx": book(Now=[*BINS, ["C2", 9]], Old=BINS)}, "100"),
]  # fmt: skip
