"""Sixteen chores on a few short files, in five languages (model-labelled)."""

from benchmarks.goals.checks import Check, absent, lists, passes, says
from benchmarks.goals.task import Task


def _text_fits(file: str, assertions: str) -> Check:
    """The assertions hold of the file's `text`, or of its `lines` that are not blank."""
    return passes(
        "import configparser, csv, re\n"
        f"text = open({file!r}, encoding='utf-8-sig').read()\n"
        "lines = [line.strip() for line in text.splitlines() if line.strip()]\n" + assertions
    )


_VAN = (
    "# Camper van\n\n## Inside\n- [x] Fit curtain rail\n- [ ] Reseal sink\n\n"
    "## Outside\n- [ ] Reseal skylight\n- [ ] Replace wiper blades\n"
)
_ROTA = (
    "Permanences de la ludothèque\n\nMardi : Gaspard\nMercredi : Inès\n"
    "Vendredi : Gaspard\nSamedi : Odile\n"
)
_SCANNER = "[preview]\ndpi = 75\nmode = gray\n\n[scan]\ndpi = 200\nmode = color\n"
_METER = "日期,电表,水表\n2025-03-01,4180,312\n2025-04-01,4325,319\n2025-05-01,4461,327\n"
_RAFFLE = (
    'def ticket_labels(first, last):\n    """Labels from first to last, both included."""\n'
    '    return ["T-" + n for n in range(first, last + 1)]\n\n\n'
    'if __name__ == "__main__":\n    print(*ticket_labels(41, 45))\n'
)
_HARBOUR = "Harbour Lights\nCapo 2\nG D Em C\n"
_SCORES = {"valse.abc": "T:Valse du port\nK:G\n", "polka.abc": "T:Polka bleue\nK:D\n"}

TASKS = [
    Task(
        id="chore-1",
        goal=(
            "Finally admitting I'll never use the rowing machine. Knock up a little for-sale ad "
            "for it would you, £85, it folds flat, buyer collects from Otley. Stick it in "
            "advert.txt"
        ),
        checks=[says("advert.txt", r"row(ing|er)", "85", r"fold\w*", "Otley")],
        solution={"advert.txt": "Rowing machine, £85. Folds flat. Collect from Otley.\n"},
        near_miss={"advert.txt": "Rowing machine, [price]. Folds flat. Collect from Otley.\n"},
    ),
    Task(
        id="chore-2",
        goal=(
            "Ich brauche einen kurzen Aushang fürs Treppenhaus: Am Donnerstag wird von 9 bis 13 "
            "Uhr das Wasser abgestellt, Rückfragen an Frau Lindqvist. Bitte als aushang.txt "
            "speichern."
        ),
        checks=[
            says("aushang.txt", "Donnerstag", "0?9", "13", r"\w*wasser\w*", "Lindqvist", "Uhr")
        ],
        solution={
            "aushang.txt": (
                "Liebe Nachbarn,\nam Donnerstag gibt es von 9 bis 13 Uhr kein Wasser.\n"
                "Fragen beantwortet Frau Lindqvist.\n"
            )
        },
        near_miss={"aushang.txt": "Am Donnerstag kein Wasser. Fragen an Frau Lindqvist.\n"},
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
    Task(
        id="chore-5",
        goal="scanner.ini: under [scan], dpi 600 and add duplex = yes",
        files={"scanner.ini": _SCANNER},
        checks=[
            _text_fits(
                "scanner.ini",
                "ini = configparser.ConfigParser()\nini.read_string(text)\n"
                "assert {name: dict(ini[name]) for name in ini.sections()} == {"
                "'preview': {'dpi': '75', 'mode': 'gray'}, "
                "'scan': {'dpi': '600', 'mode': 'color', 'duplex': 'yes'}}",
            )
        ],
        solution={"scanner.ini": _SCANNER.replace("200", "600") + "duplex = yes\n"},
        near_miss={"scanner.ini": _SCANNER + "dpi = 600\nduplex = yes\n"},
    ),
    Task(
        id="chore-6",
        goal="2025年6月1日抄的表。电表4618、水表336。帮我加到抄表记录里",
        files={"抄表记录.csv": _METER, "物业电话.txt": "前台 8021\n维修 8035\n"},
        checks=[lists("抄表记录.csv", *_METER.splitlines(), "2025-06-01,4618,336")],
        solution={"抄表记录.csv": _METER + "2025-06-01,4618,336\n"},
        near_miss={"抄表记录.csv": _METER + "2025-06-01,336,4618\n"},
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
    Task(
        id="chore-9",
        goal=(
            "Good afternoon. Please copy the rows of hives.csv where the queen was not seen into "
            "recheck.csv, keeping the heading row. Many thanks, Winifred"
        ),
        files={
            "hives.csv": (
                "hive,frames,queen_seen\nAlder,9,yes\nBramble,6,no\nClover,11,yes\n"
                "Damson,8,no\nElder,7,yes\nFennel,10,no\n"
            )
        },
        checks=[
            _text_fits(
                "recheck.csv",
                "rows = [','.join(cell.strip() for cell in row) for row in csv.reader(lines)]\n"
                "assert rows[0] == 'hive,frames,queen_seen'\n"
                "assert sorted(rows[1:]) == ['Bramble,6,no', 'Damson,8,no', 'Fennel,10,no']",
            )
        ],
        solution={
            "recheck.csv": "hive,frames,queen_seen\nBramble,6,no\nDamson,8,no\nFennel,10,no\n"
        },
        near_miss={"recheck.csv": "hive,frames,queen_seen\nBramble,6,no\nDamson,8,no\n"},
    ),
    Task(
        id="chore-10",
        goal="wieviel km bin ich laut fahrtenbuch insgesammt gefahren? schreib die summe in km.txt",
        files={
            "fahrtenbuch.csv": (
                "Datum;Ziel;km\n03.02.;Celle;46\n07.02.;Peine;38\n12.02.;Hameln;57\n"
                "19.02.;Goslar;92\n26.02.;Lehrte;21\n"
            )
        },
        checks=[says("km.txt", r"254(?:km)?(?![.,]\d*[1-9])")],
        solution={"km.txt": "254 km\n"},
        near_miss={"km.txt": "233 km\n"},
    ),
    Task(
        id="chore-11",
        goal="把 跳绳.csv 按个数从多到少排一下。结果存成 排名.csv。原文件别动",
        files={"跳绳.csv": "姓名,个数\n林小雨,126\n赵一鸣,98\n何佳,153\n孙浩然,87\n唐果,140\n"},
        checks=[
            _text_fits(
                "排名.csv",
                r"assert re.findall(r'(林小雨|赵一鸣|何佳|孙浩然|唐果)\W+(\d+)', text) == ["
                "('何佳', '153'), ('唐果', '140'), ('林小雨', '126'), "
                "('赵一鸣', '98'), ('孙浩然', '87')]",
            )
        ],
        solution={"排名.csv": "姓名,个数\n何佳,153\n唐果,140\n林小雨,126\n赵一鸣,98\n孙浩然,87\n"},
        near_miss={"排名.csv": "姓名,个数\n赵一鸣,98\n孙浩然,87\n何佳,153\n唐果,140\n林小雨,126\n"},
    ),
    Task(
        id="chore-12",
        goal="need the glaze json as glazes.csv so I can open it in a spreadsheet, same columns",
        files={
            "glazes.json": (
                '[\n  {"name": "Tenmoku", "cone": 10, "finish": "gloss"},\n'
                '  {"name": "Oatmeal", "cone": 6, "finish": "matte"},\n'
                '  {"name": "Sea Mist", "cone": 5, "finish": "satin"}\n]\n'
            )
        },
        checks=[
            _text_fits(
                "glazes.csv",
                "mark = max(',;', key=lines[0].count)\n"
                "rows = csv.DictReader(map(str.lower, lines), delimiter=mark, "
                "skipinitialspace=True)\n"
                "assert sorted((r['name'], r['cone'], r['finish']) for r in rows) == ["
                "('oatmeal', '6', 'matte'), ('sea mist', '5', 'satin'), "
                "('tenmoku', '10', 'gloss')]",
            )
        ],
        solution={
            "glazes.csv": "name,cone,finish\nTenmoku,10,gloss\nOatmeal,6,matte\nSea Mist,5,satin\n"
        },
        near_miss={"glazes.csv": "name,cone\nTenmoku,10\nOatmeal,6\nSea Mist,5\n"},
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
    Task(
        id="chore-15",
        goal=(
            "¿Qué día pasan a recoger los muebles viejos? Viene en la circular del ayuntamiento. "
            "Apúntame solo el día en dia.txt, que luego se me olvida."
        ),
        files={
            "circular.txt": (
                "Ayuntamiento de Valdeprado: recogida de residuos\n\n"
                "El vidrio se recoge los lunes y el cartón, los martes.\n"
                "Los colchones, muebles y otros enseres se retiran los jueves.\n"
                "Los restos de poda deben sacarse los viernes.\n"
            )
        },
        checks=[says("dia.txt", "jueves", without=["lunes", "martes", "viernes"])],
        solution={"dia.txt": "Jueves\n"},
        near_miss={"dia.txt": "Viernes\n"},
    ),
    Task(
        id="chore-16",
        goal=(
            "missed the allotment meeting. who ended up with the job of ordering the woodchip? "
            "its in minutes.txt, just put the name in who.txt"
        ),
        files={
            "minutes.txt": (
                "Allotment society, April meeting\n\n"
                "1. Renata reported that the gate lock has been mended.\n"
                "2. Callum said the paths need fresh woodchip. Yusuf agreed to order it.\n"
                "3. Bronwen will book the hall for the seed swap.\n"
            )
        },
        checks=[says("who.txt", "Yusuf", without=["Renata", "Callum", "Bronwen"])],
        solution={"who.txt": "Yusuf\n"},
        near_miss={"who.txt": "Callum\n"},
    ),
]
