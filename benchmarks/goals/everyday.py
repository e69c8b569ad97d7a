"""Everyday jobs that a newcomer would try first, in five languages (model-labelled)."""

from benchmarks.goals.checks import absent, lists, passes, prints, says
from benchmarks.goals.task import Task

TASKS = [
    Task(
        id="everyday-1",
        goal=(
            "Hi! Could you write a short note to my neighbour Priya asking her to feed our "
            "cat Biscuit on Saturday? Sign it from Tom and save it as note.txt. Thanks!"
        ),
        checks=[says("note.txt", "Priya", "Biscuit", "Saturday", "Tom", r"feed\w*|food|fed")],
        solution={
            "note.txt": ("Hi Priya,\nCould you feed our cat Biscuit on Saturday?\nThanks,\nTom\n")
        },
        near_miss={
            "note.txt": (
                "Hi Priya,\nCould you feed our cat Biscuit on Saturday?\nThanks,\n[Your name]\n"
            )
        },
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
        id="everyday-3",
        goal="change the port to 8080 in config.json",
        files={
            "config.json": (
                "{\n"
                '  "name": "recipe-box",\n'
                '  "port": 3000,\n'
                '  "debug": false,\n'
                '  "timeout": 30\n'
                "}\n"
            )
        },
        checks=[
            passes(
                "import json\n"
                "text = open('config.json', encoding='utf-8-sig').read()\n"
                "assert json.loads(text) == {'name': 'recipe-box', 'port': 8080, 'debug': "
                "False, 'timeout': 30}"
            )
        ],
        solution={
            "config.json": (
                "{\n"
                '  "name": "recipe-box",\n'
                '  "port": 8080,\n'
                '  "debug": false,\n'
                '  "timeout": 30\n'
                "}\n"
            )
        },
        near_miss={"config.json": ('{\n  "port": 8080\n}\n')},
    ),
    Task(
        id="everyday-4",
        goal="Añade huevos y arroz a mi lista de la compra, por favor",
        files={
            "compra.txt": ("- leche\n- pan\n- tomates\n- aceite\n"),
            "peliculas.txt": ("Roma\nVolver\nCoco\n"),
        },
        checks=[lists("compra.txt", "leche", "pan", "tomates", "aceite", "huevos", "arroz")],
        solution={"compra.txt": ("- leche\n- pan\n- tomates\n- aceite\n- huevos\n- arroz\n")},
        near_miss={"compra.txt": ("- huevos\n- arroz\n")},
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
        id="everyday-7",
        goal=(
            "Hallo, ich bräuchte pflanzen.csv als JSON (pflanzen.json), also eine Liste "
            "von Objekten mit denselben Feldnamen wie in der Kopfzeile. Danke!"
        ),
        files={
            "pflanzen.csv": (
                "pflanze,standort,anzahl\nBasilikum,Küche,2\nTomate,Balkon,5\nFarn,Bad,1\n"
            )
        },
        checks=[
            passes(
                "import json\n"
                "text = open('pflanzen.json', encoding='utf-8-sig').read()\n"
                "data = json.loads(text)\n"
                "if isinstance(data, dict):\n"
                "    (data,) = data.values()\n"
                "rows = [{k.lower(): str(v) for k, v in row.items()} for row in data]\n"
                "wanted = [{'pflanze': 'Basilikum', 'standort': 'Küche', 'anzahl': '2'}, "
                "{'pflanze': 'Tomate', 'standort': 'Balkon', 'anzahl': '5'}, {'pflanze': "
                "'Farn', 'standort': 'Bad', 'anzahl': '1'}]\n"
                "assert len(rows) == len(wanted) and all(row in rows for row in wanted)"
            )
        ],
        solution={
            "pflanzen.json": (
                "[\n"
                "  {\n"
                '    "pflanze": "Basilikum",\n'
                '    "standort": "Küche",\n'
                '    "anzahl": "2"\n'
                "  },\n"
                "  {\n"
                '    "pflanze": "Tomate",\n'
                '    "standort": "Balkon",\n'
                '    "anzahl": "5"\n'
                "  },\n"
                "  {\n"
                '    "pflanze": "Farn",\n'
                '    "standort": "Bad",\n'
                '    "anzahl": "1"\n'
                "  }\n"
                "]\n"
            )
        },
        near_miss={
            "pflanzen.json": (
                "[\n"
                "  {\n"
                '    "pflanze": "Tomate",\n'
                '    "standort": "Balkon",\n'
                '    "anzahl": "5"\n'
                "  },\n"
                "  {\n"
                '    "pflanze": "Farn",\n'
                '    "standort": "Bad",\n'
                '    "anzahl": "1"\n'
                "  }\n"
                "]\n"
            )
        },
    ),
    Task(
        id="everyday-8",
        goal=(
            "dans mon tableau de commandes ya des lignes en attente, copie juste celles-là "
            "dans attente.csv stp (mêmes colonnes, avec l'en-tête)"
        ),
        files={
            "commandes.csv": (
                "client,article,statut\n"
                "Durand,lampe,livrée\n"
                "Morel,chaise,en attente\n"
                "Petit,tapis,livrée\n"
                "Roux,miroir,en attente\n"
                "Garnier,table,annulée\n"
                "Faure,vase,en attente\n"
            )
        },
        checks=[
            passes(
                "import csv\n"
                "text = open('attente.csv', encoding='utf-8-sig').read()\n"
                "lines = [x.strip() for x in text.splitlines() if x.strip()]\n"
                "mark = ';' if ';' in lines[0] else ','\n"
                "rows = [','.join(c.strip() for c in r) for r in csv.reader(lines, "
                "delimiter=mark)]\n"
                "assert rows[0] == 'client,article,statut'\n"
                "assert sorted(rows[1:]) == ['Faure,vase,en attente', 'Morel,chaise,en "
                "attente', 'Roux,miroir,en attente']"
            )
        ],
        solution={
            "attente.csv": (
                "client,article,statut\n"
                "Morel,chaise,en attente\n"
                "Roux,miroir,en attente\n"
                "Faure,vase,en attente\n"
            )
        },
        near_miss={
            "attente.csv": (
                "client,article,statut\nMorel,chaise,en attente\nRoux,miroir,en attente\n"
            )
        },
    ),
    Task(
        id="everyday-9",
        goal="names.txt 里有些名字重复了，帮我去重，结果另存为 unique.txt，每行一个。",
        files={"names.txt": ("王芳\n李强\n张敏\n王芳\n陈杰\n李强\n刘洋\n王芳\n")},
        checks=[lists("unique.txt", "王芳", "李强", "张敏", "陈杰", "刘洋")],
        solution={"unique.txt": ("王芳\n李强\n张敏\n陈杰\n刘洋\n")},
        near_miss={"unique.txt": ("张敏\n陈杰\n刘洋\n")},
    ),
    Task(
        id="everyday-10",
        goal=(
            "My backup keeps acting up and my brother wants to see why. Can you copy every "
            "full line that says FAILED from the backup log into failed.txt?"
        ),
        files={
            "backup.log": (
                "Mon 02:00 OK documents\n"
                "Mon 02:05 FAILED photos: drive not found\n"
                "Tue 02:00 OK documents\n"
                "Tue 02:05 OK photos\n"
                "Wed 02:00 FAILED documents: no space left\n"
                "Wed 02:05 SKIPPED music\n"
                "Thu 02:05 FAILED photos: timed out\n"
            )
        },
        checks=[
            lists(
                "failed.txt",
                "Mon 02:05 FAILED photos: drive not found",
                "Wed 02:00 FAILED documents: no space left",
                "Thu 02:05 FAILED photos: timed out",
            )
        ],
        solution={
            "failed.txt": (
                "Mon 02:05 FAILED photos: drive not found\n"
                "Wed 02:00 FAILED documents: no space left\n"
                "Thu 02:05 FAILED photos: timed out\n"
            )
        },
        near_miss={
            "failed.txt": (
                "Mon 02:05 FAILED photos: drive not found\n"
                "Wed 02:00 FAILED documents: no space left\n"
            )
        },
    ),
    Task(
        id="everyday-11",
        goal="Tu peux renommer le fichier sans_titre.txt en recette_crepes.txt ? Merci",
        files={
            "sans_titre.txt": ("Crêpes\n250 g de farine\n4 oeufs\n50 cl de lait\n"),
            "agenda.txt": ("lundi : dentiste\njeudi : piscine\n"),
        },
        checks=[
            absent("sans_titre.txt"),
            passes(
                "text = open('recette_crepes.txt', encoding='utf-8-sig').read()\n"
                "lines = [x.strip() for x in text.splitlines() if x.strip()]\n"
                "assert lines == ['Crêpes', '250 g de farine', '4 oeufs', '50 cl de lait']"
            ),
        ],
        solution={
            "sans_titre.txt": None,
            "recette_crepes.txt": ("Crêpes\n250 g de farine\n4 oeufs\n50 cl de lait\n"),
        },
        near_miss={"recette_crepes.txt": ("Crêpes\n250 g de farine\n4 oeufs\n50 cl de lait\n")},
    ),
    Task(
        id="everyday-12",
        goal="Suma todos los importes de gastos.csv y escribe el total en total.txt",
        files={
            "gastos.csv": (
                "concepto,importe\n"
                "luz,48.50\n"
                "agua,21.25\n"
                "internet,35.00\n"
                "transporte,40.00\n"
                "farmacia,12.60\n"
            )
        },
        checks=[says("total.txt", r"157[.,]35(?:0|000\d*)?|157[.,]34999\d*")],
        solution={"total.txt": "157.35\n"},
        near_miss={"total.txt": "108.85\n"},
    ),
    Task(
        id="everyday-13",
        goal=(
            "Quick question, whose turn is it to take out the bins on Thursday according "
            "to our rota?"
        ),
        files={
            "rota.txt": (
                "Bins this week\n"
                "Monday: Callum\n"
                "Tuesday: Aisha\n"
                "Thursday: Theodora\n"
                "Saturday: Ben\n"
            ),
            "shopping.txt": ("bin bags\ndish soap\n"),
        },
        checks=[],
        solution={},
        near_miss={},
        answer=["Theodora"],
    ),
    Task(
        id="everyday-14",
        goal="库存表里的东西加起来一共有多少件？",
        files={"库存.csv": ("商品,数量\n铅笔,46\n橡皮,28\n笔记本,57\n尺子,12\n")},
        checks=[],
        solution={},
        near_miss={},
        answer=["143|一百四十三"],
    ),
    Task(
        id="everyday-15",
        goal=(
            "Kannst du in drucker.ini die Anzahl der Kopien auf 3 ändern? Der Rest soll so bleiben."
        ),
        files={
            "drucker.ini": ("[druck]\nkopien = 1\nfarbe = ja\n\n[papier]\nfach = 1\nformat = A4\n")
        },
        checks=[
            lists(
                "drucker.ini",
                "[druck]",
                "kopien = 3",
                "farbe = ja",
                "[papier]",
                "fach = 1",
                "format = A4",
            ),
            passes(
                "import configparser\n"
                "text = open('drucker.ini', encoding='utf-8-sig').read()\n"
                "config = configparser.ConfigParser()\n"
                "config.read_string(text)\n"
                "assert config['druck']['kopien'] == '3'"
            ),
        ],
        solution={
            "drucker.ini": ("[druck]\nkopien = 3\nfarbe = ja\n\n[papier]\nfach = 1\nformat = A4\n")
        },
        near_miss={
            "drucker.ini": (
                "[druck]\nkopien = 1\nfarbe = ja\n\n[papier]\nfach = 1\nformat = A4\nkopien = 3\n"
            )
        },
    ),
    Task(
        id="everyday-16",
        goal=(
            "Combine part1.txt, part2.txt and part3.txt in that order into story.txt. Keep "
            "the originals."
        ),
        files={
            "part1.txt": ("The fox found a key.\nIt was small and rusty.\n"),
            "part2.txt": ("She tried every door in town.\nNone would open.\n"),
            "part3.txt": ("At last it fitted a music box.\nShe danced all night.\n"),
        },
        checks=[
            passes(
                "text = open('story.txt', encoding='utf-8-sig').read()\n"
                "wanted = ['The fox found a key.', 'It was small and rusty.', 'She tried every "
                "door in town.', 'None would open.', 'At last it fitted a music box.', 'She "
                "danced all night.']\n"
                "assert all(text.count(line) == 1 for line in wanted)\n"
                "places = [text.index(line) for line in wanted]\n"
                "assert places == sorted(places)"
            )
        ],
        solution={
            "story.txt": (
                "The fox found a key.\n"
                "It was small and rusty.\n"
                "She tried every door in town.\n"
                "None would open.\n"
                "At last it fitted a music box.\n"
                "She danced all night.\n"
            )
        },
        near_miss={"story.txt": ("At last it fitted a music box.\nShe danced all night.\n")},
    ),
]
