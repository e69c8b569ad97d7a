# Proven with baseline.json 0d4b4ab355e91a7b. Keep this line if you edit.

import csv
from collections import Counter
from pathlib import Path
from statistics import median

from openpyxl import Workbook

COLUMNS = ["order", "date", "region", "amount"]
weeks = {}
for path in sorted(Path("exports").glob("*.csv")):
    with path.open(newline="") as file:
        weeks[path.stem] = [tuple(row[name] for name in COLUMNS) for row in csv.DictReader(file)]

book = Workbook()
orders, totals = book.active, book.create_sheet("Totals")
orders.title = "Orders"
orders.append(["week", *COLUMNS])
totals.append(["week", "orders", "total"])
for week, rows in weeks.items():
    once = list(dict.fromkeys(rows))
    for order, day, region, amount in once:
        orders.append([week, order, day, region, float(amount)])
    total = round(sum(float(row[-1]) for row in once), 2)
    totals.append([week, len(once), total])
book.save("sales.xlsx")

print(f"{week}: {len(once)} orders, total {total:.2f}.")
usual = median(float(row[-1]) for row in once)
odd = [
    f"{row[0]} is listed {n} times, and counted once" for row, n in Counter(rows).items() if n > 1
]
for order, _, _, amount in once:
    if float(amount) < 0:
        odd.append(f"{order} is negative: {amount}")
    elif float(amount) > 10 * usual:
        odd.append(f"{order} is {amount}, and the median is {usual:.2f}")
print("\n".join(f"Odd: {line}." for line in odd) or "Nothing is odd.")
