"""Pairs written after the rules. Move one to `tuning` when a rule is mended on it."""
# A week reads best on one line.
# ruff: noqa: E501

from benchmarks.replays.pair import book, one_script, python, rows, shell
from benchmarks.replays.tuning.lists import BINS, NEXT, STAYS, TAKEN

NOVEMBER = python(
    rows("stays.csv")
    + 'import collections\nprint(dict(collections.Counter(r["arrival"][:7] for r in rows)))'
)
DISKS = '{"disks": [{"name": "a", "use": {"gb": 40}}, {"name": "b", "use": {"gb": 75}}]}'
USED = python(
    'import json\nprint("GB:", sum(d["use"].get("gb", 0) for d in json.load(open("disks.json"))["disks"]))'
)
THIRD = DISKS.replace("75", "80").replace("]", ', {"name": "c", "use": {"gb": 20}}]')
VOTES = "voter,choice\nAl,yes\nBo,no\nCy,yes\nDi,yes\nEd,no\n"
AYES = shell("awk -F, '$2 == \"yes\"' votes.csv | wc -l")

PAIRS = [
    one_script("price-with-a-sign", "What did the stays bring in?", {"stays.csv": STAYS}, shell("awk -F, 'NR > 1 { t += $4 } END { print t }' stays.csv"),
        {"stays.csv": NEXT + "B17,2026-11-11,1,€90.00,site\n"}, {"stays.csv": NEXT.replace("610.00", "610")}, "1685"),
    one_script("header-comes-again", "Count the arrivals of each month.", {"stays.csv": STAYS}, NOVEMBER,
        {"stays.csv": STAYS + STAYS.partition("\n")[0] + "\nB16,2026-11-10,7,610.00,site\n"}, {"stays.csv": NEXT.replace("11-10", "12-01")}, "'2026-12': 1"),
    one_script("booked-again", "What did the stays bring in?", {"stays.csv": STAYS}, TAKEN,
        {"stays.csv": NEXT + "B13,2026-11-05,5,425.00,site\n"}, {"stays.csv": NEXT.replace("4,340", "5,425")}, "1770"),
    one_script("remark-for-a-count", "Count the items in stock.", {"bins.xlsx": book(Now=BINS)}, python('import pandas as pd\nprint("Items:", pd.to_numeric(pd.read_excel("bins.xlsx")["count"], errors="coerce").sum())'),
        {"bins.xlsx": book(Now=[*BINS, ["C2", 9], ["C3", "2 boxes"]])}, {"bins.xlsx": book(Now=[*BINS, ["C2", 0], ["C3", 60]])}, "151"),
    one_script("nested-unit", "How many GB are in use?", {"disks.json": DISKS}, USED,
        {"disks.json": THIRD.replace('"gb": 20', '"tb": 2')}, {"disks.json": THIRD}, "140"),
    one_script("capital-yes", "Count the votes for yes.", {"votes.csv": VOTES}, AYES,
        {"votes.csv": VOTES + "Flo,yes\nGus,Yes\n"}, {"votes.csv": VOTES + "Flo,yes\nGus,no\n"}, "4"),
]  # fmt: skip
