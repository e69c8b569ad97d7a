# Proven with baseline.json b7089a5454317222. Keep this line if you edit.

import csv, os
region = os.environ["PARAM_REGION"]
rows = csv.DictReader(open("sales.csv"))
total = sum(int(row["amount"]) for row in rows if row["region"] == region)
open("total.txt", "w").write(f"{region}: {total}")
print("Total:", total)
