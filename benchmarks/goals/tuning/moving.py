"""Renaming, moving and deleting files (model-labelled)."""

from benchmarks.goals.checks import absent, lists, passes
from benchmarks.goals.task import Task

_DRAFT = "Allotment newsletter\nThe seed swap is on 9 March. Bring your own envelopes.\n"
_MARCH = "Fatura de março: luz, 84 reais\n"
_APRIL = "Fatura de abril: luz, 91 reais\n"
_SCORES = {"valse.abc": "T:Valse du port\nK:G\n", "polka.abc": "T:Polka bleue\nK:D\n"}
_HARBOUR = "Harbour Lights\nCapo 2\nG D Em C\n"

TASKS = [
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
        id="assorted-1",
        goal="renomme brouillon.txt en lettre_mairie.txt",
        files={
            "brouillon.txt": (
                "Madame la Maire,\n"
                "Le lampadaire de notre rue est en panne.\n"
                "Cordialement,\n"
                "Julie Perrin\n"
            ),
            "courses.txt": ("beurre\npommes\n"),
        },
        checks=[
            absent("brouillon.txt"),
            passes(
                "text = open('lettre_mairie.txt', encoding='utf-8-sig').read()\n"
                "lines = [x.strip() for x in text.splitlines() if x.strip()]\n"
                "assert lines == ['Madame la Maire,', 'Le lampadaire de notre rue est en "
                "panne.', 'Cordialement,', 'Julie Perrin']"
            ),
        ],
        solution={
            "brouillon.txt": None,
            "lettre_mairie.txt": (
                "Madame la Maire,\n"
                "Le lampadaire de notre rue est en panne.\n"
                "Cordialement,\n"
                "Julie Perrin\n"
            ),
        },
        near_miss={
            "lettre_mairie.txt": (
                "Madame la Maire,\n"
                "Le lampadaire de notre rue est en panne.\n"
                "Cordialement,\n"
                "Julie Perrin\n"
            )
        },
    ),
    Task(
        id="errand-12",
        goal="pls rename untitled3.txt to newsletter.txt",
        files={"untitled3.txt": _DRAFT, "untitled2.txt": "Ask about the water butt.\n"},
        checks=[lists("newsletter.txt", *_DRAFT.splitlines()), absent("untitled3.txt")],
        solution={"untitled3.txt": None, "newsletter.txt": _DRAFT},
        near_miss={"newsletter.txt": _DRAFT},
    ),
    Task(
        id="errand-13",
        goal="oi, cria uma pasta chamada contas e move as duas faturas pra lá, por favor",
        files={
            "fatura_marco.txt": _MARCH,
            "fatura_abril.txt": _APRIL,
            "bolo.txt": "3 ovos, 2 cenouras, farinha e açúcar\n",
        },
        checks=[
            lists("contas/fatura_marco.txt", _MARCH),
            lists("contas/fatura_abril.txt", _APRIL),
            absent("fatura_marco.txt"),
            absent("fatura_abril.txt"),
        ],
        solution={
            "fatura_marco.txt": None,
            "fatura_abril.txt": None,
            "contas/fatura_marco.txt": _MARCH,
            "contas/fatura_abril.txt": _APRIL,
        },
        near_miss={"contas/fatura_marco.txt": _MARCH, "contas/fatura_abril.txt": _APRIL},
    ),
    Task(
        id="chore-13",
        goal="déplace les fichiers .abc dans un dossier partitions, le reste ne bouge pas",
        files={**_SCORES, "repetitions.txt": "Lundi 19 h, salle des fêtes\n"},
        checks=[
            *(lists(f"partitions/{name}", *text.splitlines()) for name, text in _SCORES.items()),
            *(absent(name) for name in _SCORES),
        ],
        solution={
            **dict.fromkeys(_SCORES),
            **{f"partitions/{name}": text for name, text in _SCORES.items()},
        },
        near_miss={f"partitions/{name}": text for name, text in _SCORES.items()},
    ),
    Task(
        id="chore-14",
        goal="that untitled file is actually the chords for a song, rename it harbour-lights.txt",
        files={"Untitled 3.txt": _HARBOUR, "setlist.txt": "Slow Train\nPaper Moon\n"},
        checks=[lists("harbour-lights.txt", *_HARBOUR.splitlines()), absent("Untitled 3.txt")],
        solution={"Untitled 3.txt": None, "harbour-lights.txt": _HARBOUR},
        near_miss={"Untitled 3.txt": None, "harbour-lights.txt": "Harbour Lights\n"},
    ),
]
