"""Computes a workbook's formulas with IronCalc. It runs as a program, and imports nothing of ours.

A formula can ask for any amount of time, memory or stack, which only a process can be denied.
"""

import json
import resource
import sys
from contextlib import suppress

_MEMORY_BYTES = 2_000_000_000


def main() -> None:
    try:
        import ironcalc
    except ModuleNotFoundError:
        sys.exit("that needs the package ironcalc, which is not installed")

    with suppress(ValueError, OSError):  # macOS has no such limit.
        resource.setrlimit(resource.RLIMIT_AS, (_MEMORY_BYTES, _MEMORY_BYTES))
    asked = json.load(sys.stdin)
    model = ironcalc.load_from_xlsx(asked["path"])
    model.evaluate()
    sheets = {sheet["name"]: at for at, sheet in enumerate(model.get_worksheets_properties())}
    values = [
        model.get_cell_value(sheets[name], row, column) for name, row, column in asked["cells"]
    ]
    probe = ironcalc.create("probe")
    for row, function in enumerate(asked["functions"], 1):
        probe.set_user_input(0, row, 1, f"={function}()")
    probe.evaluate()
    unknown = [
        function
        for row, function in enumerate(asked["functions"], 1)
        if probe.get_cell_value(0, row, 1) == "#NAME?"
    ]
    json.dump({"values": values, "unknown": unknown}, sys.stdout)


if __name__ == "__main__":
    main()
