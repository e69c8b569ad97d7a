# Proven with baseline.json 879be7e56f9043fb. Keep this line if you edit.

import csv, os
region = os.environ["PARAM_REGION"]
rows = csv.DictReader(open("sales.csv"))
total = sum(int(row["amount"]) for row in rows if row["region"] == region)
open("total.txt", "w").write(f"{region}: {total}")
print("Total:", total)
