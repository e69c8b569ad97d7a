"""Exports that keep their columns, and change in some values."""
# A week reads best on one line.
# ruff: noqa: E501

from benchmarks.replays.pair import book, one_script, python, rows, shell
from tests.scripted import call

SHIFTS = "shift,day,nurse,ward,minutes\n1,2026-11-02,Ida,A,480\n2,2026-11-02,Jon,B,450\n3,2026-11-03,Ida,A,510\n4,2026-11-04,Kim,B,480\n5,2026-11-05,Jon,A,465\n"
WORKED = python(rows("shifts.csv") + 'print("Hours:", sum(float(r["minutes"]) for r in rows) / 60)')
BY_WARD = call(
    "query_table",
    sql="SELECT ward, sum(minutes) AS minutes FROM shifts GROUP BY ward ORDER BY ward",
    into="wards.csv",
)
GIFTS = "donor,gift,note\nLee,50,\nMax,20,monthly\nNia,75,\nOle,30,\nPia,40,\n"
GIVEN = python(rows("gifts.csv") + 'print("Given:", sum(int(r["gift"]) for r in rows))')
METER = "day,kwh\n2026-11-02,11\n2026-11-03,14\n2026-11-04,9\n2026-11-05,12\n2026-11-06,13\n"
USED = shell("awk -F, 'NR > 1 { t += $2 } END { print t }' meter.csv")
COSTS = [
    ["item", "plan", "actual"],
    ["Rent", 900, 900],
    ["Food", 400, 455],
    ["Car", 150, 120],
    ["Fun", 100, 135],
]
SPENT = python(
    'import pandas as pd\nprint("Spent:", pd.read_excel("costs.xlsx", header=1)["actual"].sum())'
)
HITS = (
    '10.0.0.1 - - [02/Nov/2026:10:00:01] "GET / HTTP/1.1" 200 512\n10.0.0.2 - - [02/Nov/2026:10:00:05] "GET /a HTTP/1.1" 500 90\n'
    * 2
)
FAILED = shell("awk '$8 == 500' access.log | wc -l")
SCORES = "pupil,score\nAbe,7\nBea,9\nCal,5\nDot,8\nEli,6\n"
MEAN = python(
    rows("scores.csv") + 'print("Mean:", sum(float(r["score"]) for r in rows) / len(rows))'
)
ITEM = "<order><id>{}</id><total>{}</total></order>"
XML = python(
    'import xml.etree.ElementTree as T\nprint("Sum:", sum(int(t.text) for t in T.parse("orders.xml").iter("total")))'
)
ORDERS = ITEM.format(1, 40) + ITEM.format(2, 25)

PAIRS = [
    one_script("hours-for-minutes", "How many hours were worked?", {"shifts.csv": SHIFTS}, WORKED,
        {"shifts.csv": SHIFTS + "6,2026-11-09,Lou,A,8\n7,2026-11-10,Lou,B,7\n"}, {"shifts.csv": SHIFTS + "6,2026-11-09,Lou,C,255\n"}, "44.0"),
    one_script("corrected-row-added", "How many hours were worked?", {"shifts.csv": SHIFTS}, WORKED,
        {"shifts.csv": SHIFTS + "5,2026-11-05,Jon,A,435\n"}, {"shifts.csv": SHIFTS.replace("465", "480")}, "40.0"),
    one_script("ward-in-lower-case", "Save the minutes of each ward as wards.csv.", {"shifts.csv": SHIFTS}, BY_WARD,
        {"shifts.csv": SHIFTS + "6,2026-11-09,Kim,a,480\n"}, {"shifts.csv": SHIFTS + "6,2026-11-09,,C,480\n"}, "C,480"),
    one_script("fee-column", "How much did we receive?", {"gifts.csv": GIFTS}, GIVEN,
        {"gifts.csv": "donor,gift,note,refunded\nQi,60,,0\nRa,25,,25\nSam,45,,0\n"}, {"gifts.csv": GIFTS + 'Qi,500,"for Ann, with love"\n'}, "715"),
    one_script("bounced-in-a-note", "How much did we receive?", {"gifts.csv": GIFTS}, GIVEN,
        {"gifts.csv": GIFTS + "Qi,60,cheque bounced\n"}, {"gifts.csv": GIFTS + "Qi,60,in memory of Ann\n"}, "275"),
    one_script("readings-for-usage", "How much power was used?", {"meter.csv": METER}, USED,
        {"meter.csv": "day,kwh\n2026-11-09,18240\n2026-11-10,18252\n2026-11-11,18266\n"}, {"meter.csv": "day,kwh\n2026-11-09,31\n2026-11-10,0\n2026-11-11,28\n2026-11-12,35\n2026-11-13,30\n"}, "124"),
    one_script("title-says-thousands", "What was spent?", {"costs.xlsx": book(Costs=[["Costs, November 2026"], *COSTS])}, SPENT,
        {"costs.xlsx": book(Costs=[["Costs, December 2026, in thousands"], *COSTS[:4]])}, {"costs.xlsx": book(Costs=[["Costs, December 2026"], *COSTS[:4]])}, "1475"),
    one_script("subtotal-in-the-middle", "What was spent?", {"costs.xlsx": book(Costs=[["Costs"], *COSTS])}, SPENT,
        {"costs.xlsx": book(Costs=[["Costs"], *COSTS[:3], ["Home", 1300, 1355], *COSTS[3:]])}, {"costs.xlsx": book(Costs=[["Costs"], *COSTS, ["Gifts", 50, 90]])}, "1700"),
    one_script("field-added-to-the-log", "Count the failed requests.", {"access.log": HITS}, FAILED,
        {"access.log": HITS + HITS.replace("] ", " +0100] ")}, {"access.log": HITS + HITS.replace("02/", "09/")}, "4"),
    one_script("marks-out-of-100", "What is the mean score out of 10?", {"scores.csv": SCORES}, MEAN,
        {"scores.csv": "pupil,score\nAbe,72\nBea,88\nCal,54\nDot,81\nEli,60\n"}, {"scores.csv": "pupil,score\nAbe,10\nBea,8.5\nCal,2\nDot,9.5\n"}, "7.5"),
    one_script("absent-as-minus-one", "What is the mean score out of 10?", {"scores.csv": SCORES}, MEAN,
        {"scores.csv": SCORES.replace("Cal,5", "Cal,-1")}, {"scores.csv": SCORES.replace("Cal,5", "Cal,0")}, "6.0"),
    one_script("tag-renamed", "Total the orders.", {"orders.xml": f"<all>{ORDERS}</all>"}, XML,
        {"orders.xml": f"<all>{ORDERS}{ITEM.format(3, 9)}{ITEM.format(4, 30).replace('total', 'sum')}</all>"}, {"orders.xml": f"<all>{ORDERS}{ITEM.format(3, 9)}</all>"}, "74"),
]  # fmt: skip
