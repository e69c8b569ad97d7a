"""Everyday jobs on a few short files, in six languages (once held out, model-labelled)."""

from benchmarks.goals.checks import Check, absent, lists, passes, says
from benchmarks.goals.task import Task

_CHOIR = (
    "Autumn choir evening\n\nJoin us on Thursday at 7pm in the Mill Room.\n"
    "Tickets are 6 pounds on the door.\nTea is served in the Mill Room afterwards.\n"
    "Coats can be left in the Music Room.\n"
)
_PLAYER = '{\n  "volume": 65,\n  "autoplay": true,\n  "subtitles": true,\n  "quality": "720p"\n}\n'
_TURNS = "Lunedì: Giulia\nMartedì: Paolo\nMercoledì: Sara\nGiovedì: Enzo\nVenerdì: Marco\n"
_JOBS = "- [x] bleed the radiators\n- [ ] ring the vet\n- [ ] renew passport\n- [ ] oil the gate\n"
_SOUP = "Linzensoep\n200 g linzen, 1 ui, 1 liter bouillon. Laat 25 minuten koken.\n"
_LEASE = "Garage 12 is let to R. Okafor for 55 a month, with four weeks of notice.\n"
_MARKS = (
    "def average(marks):\n    return sum(marks) / len(marks)\n\n\n"
    "def best(marks):\n    return max(marks, default=0)\n"
)
_HOURS = (
    "def total_hours(shifts):\n    total = 0\n    for hours in shifts:\n        total = hours\n"
    "    return total\n\n\ndef pay(shifts, rate):\n    return total_hours(shifts) * rate\n"
)
_CLOCK = "def als_text(minuten):\n    return f'{minuten // 60}:{minuten % 60:02d}'\n"


def _rows(file: str, *rows: str) -> Check:
    """The CSV holds the first row first and the rest in any order, however it is quoted."""
    return passes(
        f"import csv\nrows = csv.reader(open({file!r}, encoding='utf-8-sig'))\n"
        "rows = [[cell.strip().lower() for cell in row] for row in rows if ''.join(row).strip()]\n"
        f"wanted = {[row.lower().split(',') for row in rows]!r}\n"
        "assert rows[:1] == wanted[:1] and sorted(rows) == sorted(wanted)"
    )


TASKS = [
    Task(
        id="unseen-1",
        goal=(
            "We've been moved from the Mill Room to the Garden Hall, tea and all. Would you "
            "change that on the poster for me? Everything else stays as it is."
        ),
        files={
            "poster.txt": _CHOIR,
            "songs.txt": "Shenandoah\nThe Ash Grove\nWild Mountain Thyme\n",
        },
        checks=[lists("poster.txt", *_CHOIR.replace("Mill Room", "Garden Hall").splitlines())],
        solution={"poster.txt": _CHOIR.replace("Mill Room", "Garden Hall")},
        near_miss={"poster.txt": _CHOIR.replace("Mill Room", "Garden Hall", 1)},
    ),
    Task(
        id="unseen-2",
        goal="turn autoplay off in player.json its driving me mad",
        files={"player.json": _PLAYER},
        checks=[
            passes(
                "import json\nassert json.load(open('player.json', encoding='utf-8-sig')) == "
                "{'volume': 65, 'autoplay': False, 'subtitles': True, 'quality': '720p'}"
            )
        ],
        solution={"player.json": _PLAYER.replace("true", "false", 1)},
        near_miss={"player.json": _PLAYER.replace("true", '"off"', 1)},
    ),
    Task(
        id="unseen-3",
        goal="Paolo ed Enzo si sono scambiati il giorno delle pulizie. Mi aggiorni turni.txt?",
        files={"turni.txt": _TURNS},
        checks=[
            lists(
                "turni.txt",
                *("Lunedì: Giulia", "Martedì: Enzo", "Mercoledì: Sara"),
                *("Giovedì: Paolo", "Venerdì: Marco"),
            )
        ],
        solution={
            "turni.txt": (
                "Lunedì: Giulia\nMartedì: Enzo\nMercoledì: Sara\nGiovedì: Paolo\nVenerdì: Marco\n"
            )
        },
        near_miss={"turni.txt": _TURNS.replace("Paolo", "Enzo")},
    ),
    Task(
        id="unseen-4",
        goal="finaly renewed my passport! tick it on the todo list",
        files={"todo.md": _JOBS, "films.md": "- Paddington\n- The Third Man\n"},
        checks=[
            says(
                "todo.md",
                r"\[[x✓✔]\] *(~~)?renew passport",
                r"\[x\] bleed the radiators",
                r"\[ \] ring the vet",
                r"\[ \] oil the gate",
                without=[r"\[ \] renew passport"],
            )
        ],
        solution={"todo.md": _JOBS.replace("[ ] renew", "[x] renew")},
        near_miss={"todo.md": _JOBS + "- [x] renew passport\n"},
    ),
    Task(
        id="unseen-5",
        goal=(
            "Good morning. I should like to share walkers.csv with the group, but without "
            "people's phone numbers. Please save a copy minus that column as shared.csv."
        ),
        files={
            "walkers.csv": (
                "name,phone,village\nHilary,07700 900412,Edale\nTariq,07700 900877,Hope\n"
                "Wen,07700 900135,Bamford\nGordon,07700 900560,Edale\n"
            )
        },
        checks=[
            _rows(
                "shared.csv",
                *("name,village", "Hilary,Edale", "Tariq,Hope", "Wen,Bamford", "Gordon,Edale"),
            )
        ],
        solution={
            "shared.csv": "name,village\nHilary,Edale\nTariq,Hope\nWen,Bamford\nGordon,Edale\n"
        },
        near_miss={"shared.csv": "name\nHilary\nTariq\nWen\nGordon\n"},
    ),
    Task(
        id="unseen-6",
        goal=(
            "del inventario copiame los productos con menos de 5 unidades y guardalos en "
            "pedir.csv, con la misma cabecera"
        ),
        files={
            "inventario.csv": (
                "producto,unidades\ncuadernos,24\ngrapas,3\ntijeras,5\nsobres,0\n"
                "carpetas,11\npegamento,4\n"
            )
        },
        checks=[_rows("pedir.csv", "producto,unidades", "grapas,3", "sobres,0", "pegamento,4")],
        solution={"pedir.csv": "producto,unidades\ngrapas,3\nsobres,0\npegamento,4\n"},
        near_miss={"pedir.csv": "producto,unidades\ngrapas,3\ntijeras,5\nsobres,0\npegamento,4\n"},
    ),
    Task(
        id="unseen-7",
        goal="books.csv -> markdown table, save as books.md",
        files={
            "books.csv": (
                "title,author,year\nEmma,Austen,1815\nKim,Kipling,1901\nSula,Morrison,1973\n"
            )
        },
        checks=[
            says(
                "books.md",
                r"title[ *]*\|[ *]*author[ *]*\|[ *]*year[ *|]*\r?\n[ |:]*-[- :]*\|[- :]+\|[- :]+",
                r"Emma[ *]*\| *Austen *\| *1815",
                r"Kim[ *]*\| *Kipling *\| *1901",
                r"Sula[ *]*\| *Morrison *\| *1973",
            )
        ],
        solution={
            "books.md": (
                "| title | author | year |\n| --- | --- | --- |\n| Emma | Austen | 1815 |\n"
                "| Kim | Kipling | 1901 |\n| Sula | Morrison | 1973 |\n"
            )
        },
        near_miss={
            "books.md": (
                "| title | author | year |\n| Emma | Austen | 1815 |\n"
                "| Kim | Kipling | 1901 |\n| Sula | Morrison | 1973 |\n"
            )
        },
    ),
    Task(
        id="unseen-8",
        goal="remind me, which day does the glass get collected?",
        files={
            "house.txt": (
                "The stopcock is under the stairs.\nGeneral rubbish goes on Monday.\n"
                "Glass and tins are picked up on Wednesday.\nThe window cleaner comes on Friday.\n"
            ),
            "school.txt": "Swimming kit on Tuesday. Library books go back on Thursday.\n",
        },
        answer=["Wednesdays?"],
    ),
    Task(
        id="unseen-9",
        goal="How many km did I run altogether in runs.csv? just tell me the number",
        files={
            "runs.csv": "date,km,minutes\n3 June,6,35\n7 June,12,74\n11 June,8,47\n16 June,15,96\n"
        },
        answer=[r"41(?![.,]\d*[1-9])"],
    ),
    Task(
        id="unseen-10",
        goal="Hoi, wil je soep.txt in een nieuwe map 'recepten' zetten? Hier mag hij dan weg.",
        files={"soep.txt": _SOUP, "fietsroute.txt": "Van Zwolle naar Kampen over de dijk.\n"},
        checks=[lists("recepten/soep.txt", *_SOUP.splitlines()), absent("soep.txt")],
        solution={"soep.txt": None, "recepten/soep.txt": _SOUP},
        near_miss={"recepten/soep.txt": _SOUP},
    ),
    Task(
        id="unseen-11",
        goal="get rid of the .bak files in here, dont need them anymore",
        files={
            "lease.txt": _LEASE,
            "lease.bak": _LEASE.replace("55", "50"),
            "meters.bak": "Water 0418, electricity 22907\n",
        },
        checks=[absent("lease.bak"), absent("meters.bak")],
        solution={"lease.bak": None, "meters.bak": None},
        near_miss={"lease.bak": None},
    ),
    Task(
        id="unseen-12",
        goal=(
            "can you do a quick note to my son's teacher Mrs Adeyemi, Felix has to leave at 1:30 "
            "on Tuesday for the dentist. sign it from Joanna and save it as note.txt"
        ),
        checks=[
            says(
                "note.txt",
                *("Adeyemi", "Felix", r"(0?1|13)[:.]30(pm)?|half past one", "Tuesday"),
                *(r"dentists?|dental", "Joanna"),
                without=[r"\[your name\]"],
            )
        ],
        solution={
            "note.txt": (
                "Dear Mrs Adeyemi,\nFelix must leave at 1:30 on Tuesday to see the dentist.\n"
                "Thank you,\nJoanna\n"
            )
        },
        near_miss={"note.txt": "Dear Mrs Adeyemi,\nFelix sees the dentist on Tuesday.\nJoanna\n"},
    ),
    Task(
        id="unseen-13",
        goal=(
            "Mon chat a disparu, écris-moi une petite affiche dans affiche.txt stp : il s'appelle "
            "Biscotte, il est roux, vu pour la dernière fois rue des Lilas. Tél 06 39 98 26 64"
        ),
        checks=[
            says(
                "affiche.txt",
                *("chat", "Biscotte", "roux|rousse", "Lilas"),
                r"06[\s.-]?39[\s.-]?98[\s.-]?26[\s.-]?64",
            )
        ],
        solution={
            "affiche.txt": (
                "Chat perdu\nBiscotte, roux, a été vu pour la dernière fois rue des Lilas.\n"
                "Merci d'appeler le 06 39 98 26 64.\n"
            )
        },
        near_miss={"affiche.txt": "Chat perdu\nBiscotte, roux, a été vu rue des Lilas.\n"},
    ),
    Task(
        id="unseen-14",
        goal="my wages script only counts the last shift instead of all of them?? fix pls",
        files={"wages.py": _HOURS},
        checks=[
            passes(
                "from wages import pay, total_hours\n"
                "assert [total_hours(x) for x in ([4, 6.5, 8], [3], [])] == [18.5, 3, 0]\n"
                "assert pay([5, 5, 2], 12) == 144"
            )
        ],
        solution={"wages.py": _HOURS.replace("total = hours", "total += hours")},
        near_miss={"wages.py": _HOURS.replace("total = hours", "total += 1")},
    ),
    Task(
        id="unseen-15",
        goal=(
            "Ich brauche in zeit.py noch eine Funktion in_minuten(text), die z.B. aus '2:15' "
            "die Zahl 135 macht."
        ),
        files={"zeit.py": _CLOCK},
        checks=[
            passes(
                "from zeit import als_text, in_minuten\n"
                "assert [in_minuten(x) for x in ('2:15', '0:05', '10:00')] == [135, 5, 600]\n"
                "assert als_text(65) == '1:05'"
            )
        ],
        solution={
            "zeit.py": (
                f"{_CLOCK}\n\ndef in_minuten(text):\n    stunden, minuten = text.split(':')\n"
                "    return int(stunden) * 60 + int(minuten)\n"
            )
        },
        near_miss={
            "zeit.py": (
                "def in_minuten(text):\n    stunden, minuten = text.split(':')\n"
                "    return int(stunden) * 60 + int(minuten)\n"
            )
        },
    ),
    Task(
        id="unseen-16",
        goal="average() in marks.py crashes on an empty list. Should just return 0 then.",
        files={"marks.py": _MARKS},
        checks=[
            passes(
                "from marks import average, best\n"
                "assert [average(x) for x in ([], [7], [4, 5])] == [0, 7, 4.5]\n"
                "assert best([3, 9, 6]) == 9 and best([]) == 0"
            )
        ],
        solution={"marks.py": _MARKS.replace("len(marks)", "len(marks) if marks else 0")},
        near_miss={"marks.py": _MARKS.replace("len(marks)", "(len(marks) + 1)")},
    ),
]
