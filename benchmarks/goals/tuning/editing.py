"""Changing a text file (model-labelled)."""

from benchmarks.goals.checks import lists, says
from benchmarks.goals.task import Task

_PACKING = "Camping trip\n\n- tent\n- sleeping bag\n- beach towel\n- torch\n- gas stove\n"
_CONTACTS = "Camille : 06 39 98 10 21\nHugo : 06 39 98 44 70\nInès : 06 39 98 57 03\n"
_VAN = (
    "# Camper van\n\n## Inside\n- [x] Fit curtain rail\n- [ ] Reseal sink\n\n"
    "## Outside\n- [ ] Reseal skylight\n- [ ] Replace wiper blades\n"
)
_ROTA = (
    "Permanences de la ludothèque\n\nMardi : Gaspard\nMercredi : Inès\n"
    "Vendredi : Gaspard\nSamedi : Odile\n"
)

TASKS = [
    Task(
        id="files-2",
        goal="add olive oil to my shopping list (shopping.txt), keep whats already on it",
        files={"shopping.txt": "rice\ntomatoes\ncoffee\n"},
        checks=[lists("shopping.txt", "rice", "tomatoes", "coffee", "olive oil")],
        solution={"shopping.txt": "rice\ntomatoes\ncoffee\nolive oil\n"},
        near_miss={"shopping.txt": "olive oil\n"},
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
        id="assorted-9",
        goal="oye agrega a Carmen y a Diego a mi lista de invitados",
        files={
            "invitados.txt": ("- Pablo\n- Marta\n- Javier\n- Elena\n"),
            "recados.txt": ("ir al banco\nrecoger la tarta\n"),
        },
        checks=[lists("invitados.txt", "Pablo", "Marta", "Javier", "Elena", "Carmen", "Diego")],
        solution={"invitados.txt": ("- Pablo\n- Marta\n- Javier\n- Elena\n- Carmen\n- Diego\n")},
        near_miss={"invitados.txt": ("- Carmen\n- Diego\n")},
    ),
    Task(
        id="errand-3",
        goal="take the beach towel off my packing list and put bug spray on it insted",
        files={"packing.md": _PACKING, "birthdays.md": "- Mum: 4 May\n- Leo: 22 October\n"},
        checks=[
            lists(
                "packing.md",
                *("Camping trip", "tent", "sleeping bag", "bug spray", "torch", "gas stove"),
            )
        ],
        solution={"packing.md": _PACKING.replace("beach towel", "bug spray")},
        near_miss={"packing.md": _PACKING + "- bug spray\n"},
    ),
    Task(
        id="errand-5",
        goal=(
            "Salut ! Hugo a changé de numéro, c'est maintenant le 06 39 98 82 15. Tu peux "
            "mettre mes contacts à jour ? Pas besoin de garder l'ancien."
        ),
        files={"contacts.txt": _CONTACTS, "idees.txt": "Repeindre le couloir\nPlanter du thym\n"},
        checks=[lists("contacts.txt", *_CONTACTS.replace("44 70", "82 15").splitlines())],
        solution={"contacts.txt": _CONTACTS.replace("44 70", "82 15")},
        near_miss={"contacts.txt": _CONTACTS + "Hugo : 06 39 98 82 15\n"},
    ),
    Task(
        id="errand-16",
        goal="En invitados.txt hay nombres repetidos. Deja cada uno una sola vez, gracias.",
        files={"invitados.txt": "Lucía\nMateo\nNuria\nMateo\nÓscar\nLucía\nPilar\n"},
        checks=[lists("invitados.txt", "Lucía", "Mateo", "Nuria", "Óscar", "Pilar")],
        solution={"invitados.txt": "Lucía\nMateo\nNuria\nÓscar\nPilar\n"},
        near_miss={"invitados.txt": "Nuria\nÓscar\nPilar\n"},
    ),
    Task(
        id="chore-3",
        goal="did the skylight this morning, tick it off on the van list",
        files={"van-jobs.md": _VAN, "campsites.md": "# Campsites\n- Hollow Farm\n- Gull Point\n"},
        checks=[
            says(
                "van-jobs.md",
                "Camper van",
                r"Inside.*\[x\] Fit curtain rail",
                r"\[ \] Reseal sink",
                r"Outside.*\[[x✓✔]\] ~*Reseal skylight",
                r"\[ \] Replace wiper blades",
                without=[r"\[ \] Reseal skylight"],
            )
        ],
        solution={"van-jobs.md": _VAN.replace("[ ] Reseal sky", "[x] Reseal sky")},
        near_miss={"van-jobs.md": _VAN.replace("[ ] Reseal", "[x] Reseal")},
    ),
    Task(
        id="chore-4",
        goal=(
            "Gaspard ne peut plus venir le vendredi, c'est Maëlle qui prend sa place ce jour-là. "
            "Tu peux corriger permanences.txt stp ?"
        ),
        files={"permanences.txt": _ROTA},
        checks=[
            says(
                "permanences.txt",
                "ludothèque",
                r"Mardi\W+Gaspard",
                r"Mercredi\W+Inès",
                r"Vendredi\W+Ma[eë]lle",
                r"Samedi\W+Odile",
                without=[r"Vendredi\W+Gaspard"],
            )
        ],
        solution={"permanences.txt": _ROTA.replace("Vendredi : Gaspard", "Vendredi : Maëlle")},
        near_miss={"permanences.txt": _ROTA.replace("Gaspard", "Maëlle")},
    ),
]
