"""Writing and mending Python (model-labelled)."""

from benchmarks.goals.checks import passes, prints
from benchmarks.goals.task import Task

_SHIPPING = (
    "def shipping_cost(total):\n    if total > 50:\n        return 0\n    return 4.95\n\n\n"
    "def grand_total(total):\n    return total + shipping_cost(total)\n"
)
_TICKET = (
    'precios = [12, 8, 25]\ntotal = sum(precios)\nprint("Artículos:", len(precios))\n'
    'print("Total: " + total)\n'
)
_RAFFLE = (
    'def ticket_labels(first, last):\n    """Labels from first to last, both included."""\n'
    '    return ["T-" + n for n in range(first, last + 1)]\n\n\n'
    'if __name__ == "__main__":\n    print(*ticket_labels(41, 45))\n'
)

TASKS = [
    Task(
        id="write-code-2",
        goal="need convert.py with a function to_fahrenheit(celsius) that returns the "
        "temperature in fahrenheit",
        checks=[
            passes(
                "from convert import to_fahrenheit as f\n"
                "assert [round(f(c), 1) for c in (0, 100, -40, 37)] == [32, 212, -40, 98.6]"
            )
        ],
        solution={"convert.py": "def to_fahrenheit(celsius):\n    return celsius * 9 / 5 + 32\n"},
        near_miss={"convert.py": "def to_fahrenheit(celsius):\n    return celsius * 2 + 32\n"},
    ),
    Task(
        id="write-code-3",
        goal="For my maths class, please make a script squares.py that prints the squares of the "
        "numbers 1 to 6, one per line and nothing else.",
        checks=[prints("squares.py", "1 4 9 16 25 36")],
        solution={"squares.py": "for n in range(1, 7):\n    print(n * n)\n"},
        near_miss={"squares.py": "for n in range(1, 6):\n    print(n * n)\n"},
    ),
    Task(
        id="mend-code-2",
        goal="test_shapes.py is failing. Fix the bug in shapes.py; don't touch the test.",
        files={
            "shapes.py": "def rectangle_area(width, height):\n    return width + height\n",
            "test_shapes.py": "from shapes import rectangle_area\n\n"
            "assert rectangle_area(3, 4) == 12, 'a 3 by 4 rectangle has area 12'\nprint('ok')\n",
        },
        checks=[
            passes("from shapes import rectangle_area as f\nassert (f(3, 4), f(5, 7)) == (12, 35)")
        ],
        solution={"shapes.py": "def rectangle_area(width, height):\n    return width * height\n"},
        near_miss={"shapes.py": "def rectangle_area(width, height):\n    return 12\n"},
    ),
    Task(
        id="mend-code-3",
        goal="Bug report: is_even(4) in parity.py returns False and is_even(7) returns True. "
        "Correct the function.",
        files={
            "parity.py": "def is_even(number):\n    return number % 2 == 1\n\n\n"
            "def double(number):\n    return number * 2\n"
        },
        checks=[
            passes(
                "from parity import double, is_even\n"
                "assert [n for n in range(8) if is_even(n)] == [0, 2, 4, 6] and double(4) == 8"
            )
        ],
        solution={
            "parity.py": "def is_even(number):\n    return number % 2 == 0\n\n\n"
            "def double(number):\n    return number * 2\n"
        },
        near_miss={"parity.py": "def is_even(number):\n    return number % 2 == 0\n"},
    ),
    Task(
        id="write-code-1",
        goal="Write a Python function count_vowels(text) in vowels.py. It should return how many "
        "of the letters a, e, i, o, u are in a lowercase string.",
        checks=[
            passes(
                "from vowels import count_vowels as f\n"
                "assert [f(t) for t in ('banana', 'rhythm', '', 'education')] == [3, 0, 0, 5]"
            )
        ],
        solution={
            "vowels.py": "def count_vowels(text):\n    return sum(c in 'aeiou' for c in text)\n"
        },
        near_miss={
            "vowels.py": "def count_vowels(text):\n    return len(set(text) & set('aeiou'))\n"
        },
    ),
    Task(
        id="mend-code-1",
        goal="average.py crashes when I run it. Can you fix it?",
        files={
            "average.py": "def average(numbers):\n    total = sum(numbers)\n"
            "    return totl / len(numbers)\n\n\nprint(average([2, 4, 9]))\n"
        },
        checks=[
            prints("average.py", r"\D*5(\.0+)?\D*"),
            passes("from average import average\nassert average([1, 2]) == 1.5"),
        ],
        solution={
            "average.py": "def average(numbers):\n    return sum(numbers) / len(numbers)\n\n\n"
            "print(average([2, 4, 9]))\n"
        },
        near_miss={"average.py": "print(5.0)\n"},
    ),
    Task(
        id="everyday-2",
        goal=(
            "im learning python, can u write evens.py that prints the even numbers from 2 "
            "up to and including 20, one per line, then the word Finished"
        ),
        checks=[prints("evens.py", r"\D*2 4 6 8 10 12 14 16 18 20 \W*Finished\W*")],
        solution={"evens.py": ("for n in range(2, 21, 2):\n    print(n)\nprint('Finished')\n")},
        near_miss={"evens.py": ("for n in range(2, 20, 2):\n    print(n)\nprint('Finished')\n")},
    ),
    Task(
        id="everyday-5",
        goal=(
            "grades.py says the avarage of 70, 80 and 90 is 30, thats obviously wrong. can "
            "you fix it"
        ),
        files={
            "grades.py": (
                "def average(numbers):\n"
                "    total = 0\n"
                "    for n in numbers:\n"
                "        total = n\n"
                "    return total / len(numbers)\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(average([70, 80, 90]))\n"
            )
        },
        checks=[
            passes(
                "from grades import average\n"
                "assert average([70, 80, 90]) == 80\n"
                "assert average([1, 2]) == 1.5"
            )
        ],
        solution={
            "grades.py": (
                "def average(numbers):\n"
                "    total = 0\n"
                "    for n in numbers:\n"
                "        total += n\n"
                "    return total / len(numbers)\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(average([70, 80, 90]))\n"
            )
        },
        near_miss={
            "grades.py": (
                "def average(numbers):\n"
                "    total = 0\n"
                "    for n in numbers:\n"
                "        total = n\n"
                "    return 80\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(average([70, 80, 90]))\n"
            )
        },
    ),
    Task(
        id="everyday-6",
        goal=(
            "conv is a bad name for the function in timer.py. Call it to_minutes instead, "
            "and keep the script working."
        ),
        files={
            "timer.py": (
                "def conv(hours, minutes):\n"
                "    return hours * 60 + minutes\n"
                "\n"
                "\n"
                'print("Film", conv(2, 15))\n'
                'print("Walk", conv(1, 30))\n'
            )
        },
        checks=[
            passes(
                "import timer as module\n"
                "assert module.to_minutes(3, 5) == 185\n"
                "assert not hasattr(module, 'conv')"
            ),
            prints("timer.py", "Film 135 Walk 90"),
        ],
        solution={
            "timer.py": (
                "def to_minutes(hours, minutes):\n"
                "    return hours * 60 + minutes\n"
                "\n"
                "\n"
                'print("Film", to_minutes(2, 15))\n'
                'print("Walk", to_minutes(1, 30))\n'
            )
        },
        near_miss={
            "timer.py": (
                "def to_minutes(hours, minutes):\n"
                "    return hours * 60 + minutes\n"
                "\n"
                "\n"
                'print("Film", conv(2, 15))\n'
                'print("Walk", conv(1, 30))\n'
            )
        },
    ),
    Task(
        id="assorted-2",
        goal=(
            "In rooms.py, please rename the function calc to floor_area, including where "
            "it is called."
        ),
        files={
            "rooms.py": (
                "def calc(width, length):\n"
                "    return width * length\n"
                "\n"
                "\n"
                'print("Kitchen", calc(3, 4))\n'
                'print("Bedroom", calc(4, 5))\n'
            )
        },
        checks=[
            passes(
                "import rooms as module\n"
                "assert module.floor_area(2, 7) == 14\n"
                "assert not hasattr(module, 'calc')"
            ),
            prints("rooms.py", "Kitchen 12 Bedroom 20"),
        ],
        solution={
            "rooms.py": (
                "def floor_area(width, length):\n"
                "    return width * length\n"
                "\n"
                "\n"
                'print("Kitchen", floor_area(3, 4))\n'
                'print("Bedroom", floor_area(4, 5))\n'
            )
        },
        near_miss={
            "rooms.py": (
                "def floor_area(width, length):\n"
                "    return width * length\n"
                "\n"
                "\n"
                'print("Kitchen", calc(3, 4))\n'
                'print("Bedroom", calc(4, 5))\n'
            )
        },
    ),
    Task(
        id="assorted-5",
        goal=(
            "Somethings off in basket.py. 3 things at $4 and 2 at $10 should come to 32 "
            "but it prints 19. pls fix"
        ),
        files={
            "basket.py": (
                "def basket_total(items):\n"
                "    total = 0\n"
                "    for price, quantity in items:\n"
                "        total += price + quantity\n"
                "    return total\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(basket_total([(4, 3), (10, 2)]))\n"
            )
        },
        checks=[
            passes(
                "from basket import basket_total\n"
                "assert basket_total([(4, 3), (10, 2)]) == 32\n"
                "assert basket_total([(2.5, 4)]) == 10"
            )
        ],
        solution={
            "basket.py": (
                "def basket_total(items):\n"
                "    total = 0\n"
                "    for price, quantity in items:\n"
                "        total += price * quantity\n"
                "    return total\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(basket_total([(4, 3), (10, 2)]))\n"
            )
        },
        near_miss={
            "basket.py": (
                "def basket_total(items):\n"
                "    total = 0\n"
                "    for price, quantity in items:\n"
                "        total += price + quantity\n"
                "    return total + 13\n"
                "\n"
                "\n"
                'if __name__ == "__main__":\n'
                "    print(basket_total([(4, 3), (10, 2)]))\n"
            )
        },
    ),
    Task(
        id="assorted-6",
        goal=(
            "make a python script countdown.py that prints the numbers from 10 down to 1, "
            "one per line, and then the word Liftoff"
        ),
        checks=[prints("countdown.py", r"\D*10 9 8 7 6 5 4 3 2 1 \W*Liftoff\W*")],
        solution={"countdown.py": ("for n in range(10, 0, -1):\n    print(n)\nprint('Liftoff')\n")},
        near_miss={
            "countdown.py": ("for n in range(10, 1, -1):\n    print(n)\nprint('Liftoff')\n")
        },
    ),
    Task(
        id="errand-6",
        goal=(
            "A customer spent exactly 50 and got charged for delivery. It's meant to be free "
            "from 50 upwards. Could you sort that out in shipping.py?"
        ),
        files={"shipping.py": _SHIPPING},
        checks=[
            passes(
                "from shipping import grand_total, shipping_cost\n"
                "assert [shipping_cost(x) for x in (10, 49.99, 50, 80)] == [4.95, 4.95, 0, 0]\n"
                "assert grand_total(50) == 50 and abs(grand_total(10) - 14.95) < 1e-6"
            )
        ],
        solution={"shipping.py": _SHIPPING.replace("> 50", ">= 50")},
        near_miss={"shipping.py": _SHIPPING.replace("> 50", "> 49")},
    ),
    Task(
        id="errand-7",
        goal="names.py with a function initials(name), so 'mary ann evans' gives 'MAE'",
        checks=[
            passes(
                "from names import initials\nassert initials('mary ann evans') == 'MAE'\n"
                "assert initials('Kofi Mensah') == 'KM' and initials('bo') == 'B'"
            )
        ],
        solution={
            "names.py": "def initials(s):\n    return ''.join(w[0] for w in s.upper().split())\n"
        },
        near_miss={
            "names.py": "def initials(name):\n    return ''.join(w[0] for w in name.split())\n"
        },
    ),
    Task(
        id="errand-8",
        goal="mi programa da un TypeError al ejecutarlo y no se porque, me lo arreglas?",
        files={"ticket.py": _TICKET},
        checks=[prints("ticket.py", r"Art[ií]culos: 3 Total: ?45(\.0+)?")],
        solution={"ticket.py": _TICKET.replace("+ total", "+ str(total)")},
        near_miss={"ticket.py": _TICKET.replace("+ total", '+ "total"')},
    ),
    Task(
        id="chore-7",
        goal=(
            "my raffle ticket script dies with somthing about can only concatenate str?? the "
            "school fair is tomorow, pls get it working"
        ),
        files={"raffle.py": _RAFFLE, "prizes.txt": "Hamper\nBook token\nPot plant\n"},
        checks=[
            passes(
                "import runpy\nfrom raffle import ticket_labels\n"
                "assert list(ticket_labels(41, 43)) == ['T-41', 'T-42', 'T-43']\n"
                "assert list(ticket_labels(120, 120)) == ['T-120']\n"
                "import contextlib, io\nout = io.StringIO()\n"
                "with contextlib.redirect_stdout(out):\n"
                "    runpy.run_path('raffle.py', run_name='__main__')\n"
                "assert 'T-41' in out.getvalue() and 'T-45' in out.getvalue()"
            )
        ],
        solution={"raffle.py": _RAFFLE.replace("+ n for", "+ str(n) for")},
        near_miss={"raffle.py": _RAFFLE.replace("+ n for", '+ "n" for')},
    ),
    Task(
        id="chore-8",
        goal=(
            "hazme en envio.py una funcion coste_envio(kilos) que devuelva 4 si el paquete pesa "
            "hasta 2 kilos, 7 si pesa hasta 10 y 15 si pesa mas"
        ),
        checks=[
            passes(
                "from envio import coste_envio\n"
                "assert [coste_envio(k) for k in (0.5, 2, 2.5, 10, 11)] == [4, 4, 7, 7, 15]"
            )
        ],
        solution={
            "envio.py": (
                "def coste_envio(kilos):\n"
                "    return 4 if kilos <= 2 else 7 if kilos <= 10 else 15\n"
            )
        },
        near_miss={
            "envio.py": (
                "def coste_envio(kilos):\n    return 4 if kilos < 2 else 7 if kilos < 10 else 15\n"
            )
        },
    ),
]
