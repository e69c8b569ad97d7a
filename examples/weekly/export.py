"""Writes the shop's next weekly export into a folder. From week 6, a column has another name."""

import csv
import random
import sys
from datetime import date, timedelta
from pathlib import Path

folder = Path(sys.argv[1])
folder.mkdir(exist_ok=True)
week = len(list(folder.glob("week-*.csv"))) + 1
dice = random.Random(week)
rows = [
    [
        f"A{week * 100 + number}",
        date(2026, 1, 5) + timedelta(weeks=week - 1, days=dice.randrange(5)),
        dice.choice(["North", "South", "East", "West"]),
        f"{dice.uniform(20, 400):.2f}",
    ]
    for number in range(dice.randint(25, 40))
]
if week % 2:
    rows.append(dice.choice(rows))
if week % 3 == 1:
    rows[3][3] = f"{dice.uniform(5000, 9000):.2f}"
if week % 4 == 0:
    rows[7][3] = f"-{rows[7][3]}"
with (folder / f"week-{week:02}.csv").open("w", newline="") as file:
    csv.writer(file).writerows(
        [["order", "date", "region", "amount" if week < 6 else "net"], *rows]
    )
print(f"Wrote {file.name}.")
