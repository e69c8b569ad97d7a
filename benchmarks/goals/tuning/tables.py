"""Reading and changing tables (model-labelled)."""

from benchmarks.goals.checks import amounts_to, has_rows, lists, passes, says, text_fits
from benchmarks.goals.task import Task

_MEMBERS = "name,team,paid\nAmara,red,yes\nBen,blue,no\nChloe,red,no\nDev,blue,yes\nElin,red,no\n"
_METER = "日期,电表,水表\n2025-03-01,4180,312\n2025-04-01,4325,319\n2025-05-01,4461,327\n"

TASKS = [
    Task(
        id="table-2",
        goal="scores.csv has the quiz results. Which team got the most points? Team name only, "
        "in winner.txt.",
        files={"scores.csv": "team,points\nOtters,61\nFalcons,88\nBadgers,74\nHerons,59\n"},
        checks=[says("winner.txt", "Falcons", without=["Otters", "Badgers", "Herons"])],
        solution={"winner.txt": "Falcons\n"},
        near_miss={"winner.txt": "Falcons,88\nBadgers,74\n"},
    ),
    Task(
        id="table-3",
        goal="Look through stock.csv and list the products whose quantity is 0 in reorder.txt.",
        files={"stock.csv": "product,quantity\npencils,40\nstaples,0\nfolders,12\nenvelopes,0\n"},
        checks=[says("reorder.txt", "staples", "envelopes", without=["pencils", "folders"])],
        solution={"reorder.txt": "staples\nenvelopes\n"},
        near_miss={"reorder.txt": "staples\n"},
    ),
    Task(
        id="table-1",
        goal="How much did I spend altogether? Add up the amount column of expenses.csv and "
        "write the total to total.txt.",
        files={"expenses.csv": "item,amount\ntrain,20\nlunch,15\nmuseum,12\n"},
        checks=[amounts_to("total.txt", 47)],
        solution={"total.txt": "47\n"},
        near_miss={"total.txt": "35\n"},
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
        id="everyday-14",
        goal="库存表里的东西加起来一共有多少件？",
        files={"库存.csv": ("商品,数量\n铅笔,46\n橡皮,28\n笔记本,57\n尺子,12\n")},
        checks=[],
        solution={},
        near_miss={},
        answer=["143|一百四十三"],
    ),
    Task(
        id="assorted-3",
        goal=(
            "Bonjour, pourriez-vous copier les membres qui habitent à Lyon de membres.csv "
            "vers un nouveau fichier lyon.csv, avec les mêmes colonnes et l'en-tête ? "
            "Merci."
        ),
        files={
            "membres.csv": (
                "nom,ville,age\n"
                "Camille,Lyon,31\n"
                "Hugo,Nantes,24\n"
                "Inès,Lyon,42\n"
                "Paul,Lille,37\n"
                "Manon,Paris,29\n"
                "Louis,Lyon,55\n"
            )
        },
        checks=[
            passes(
                "import csv\n"
                "text = open('lyon.csv', encoding='utf-8-sig').read()\n"
                "lines = [x.strip() for x in text.splitlines() if x.strip()]\n"
                "mark = ';' if ';' in lines[0] else ','\n"
                "rows = [','.join(c.strip() for c in r) for r in csv.reader(lines, "
                "delimiter=mark)]\n"
                "assert rows[0] == 'nom,ville,age'\n"
                "assert sorted(rows[1:]) == ['Camille,Lyon,31', 'Inès,Lyon,42', "
                "'Louis,Lyon,55']"
            )
        ],
        solution={"lyon.csv": ("nom,ville,age\nCamille,Lyon,31\nInès,Lyon,42\nLouis,Lyon,55\n")},
        near_miss={"lyon.csv": ("nom,ville,age\nCamille,Lyon,31\nInès,Lyon,42\n")},
    ),
    Task(
        id="assorted-4",
        goal="请问 reading.csv 里我这几天总共读了多少页？",
        files={"reading.csv": ("日期,页数\n周一,34\n周二,52\n周三,19\n周四,63\n")},
        checks=[],
        solution={},
        near_miss={},
        answer=["168|一百六十八"],
    ),
    Task(
        id="assorted-7",
        goal=(
            "Buenas, necesito el total de los montos de la tabla de ventas. ¿Me lo dejas "
            "en suma.txt?"
        ),
        files={
            "ventas.csv": (
                "producto,monto\n"
                "velas,32.50\n"
                "jabones,18.75\n"
                "tazas,54.00\n"
                "bolsos,61.00\n"
                "postales,9.40\n"
            )
        },
        checks=[says("suma.txt", r"175[.,]65(?:0|000\d*)?|175[.,]64999\d*")],
        solution={"suma.txt": "175.65\n"},
        near_miss={"suma.txt": "143.15\n"},
    ),
    Task(
        id="assorted-15",
        goal=(
            "Wandle bitte kontakte.csv in kontakte.json um: eine Liste mit einem Objekt "
            "pro Zeile, die Spaltennamen als Schlüssel."
        ),
        files={
            "kontakte.csv": ("name,stadt,alter\nJonas,Köln,34\nMia,Bremen,28\nLukas,Erfurt,45\n")
        },
        checks=[
            passes(
                "import json\n"
                "text = open('kontakte.json', encoding='utf-8-sig').read()\n"
                "data = json.loads(text)\n"
                "if isinstance(data, dict):\n"
                "    (data,) = data.values()\n"
                "rows = [{k.lower(): str(v) for k, v in row.items()} for row in data]\n"
                "wanted = [{'name': 'Jonas', 'stadt': 'Köln', 'alter': '34'}, {'name': 'Mia', "
                "'stadt': 'Bremen', 'alter': '28'}, {'name': 'Lukas', 'stadt': 'Erfurt', "
                "'alter': '45'}]\n"
                "assert len(rows) == len(wanted) and all(row in rows for row in wanted)"
            )
        ],
        solution={
            "kontakte.json": (
                "[\n"
                "  {\n"
                '    "name": "Jonas",\n'
                '    "stadt": "Köln",\n'
                '    "alter": "34"\n'
                "  },\n"
                "  {\n"
                '    "name": "Mia",\n'
                '    "stadt": "Bremen",\n'
                '    "alter": "28"\n'
                "  },\n"
                "  {\n"
                '    "name": "Lukas",\n'
                '    "stadt": "Erfurt",\n'
                '    "alter": "45"\n'
                "  }\n"
                "]\n"
            )
        },
        near_miss={
            "kontakte.json": (
                "[\n"
                "  {\n"
                '    "name": "Mia",\n'
                '    "stadt": "Bremen",\n'
                '    "alter": "28"\n'
                "  },\n"
                "  {\n"
                '    "name": "Lukas",\n'
                '    "stadt": "Erfurt",\n'
                '    "alter": "45"\n'
                "  }\n"
                "]\n"
            )
        },
    ),
    Task(
        id="errand-9",
        goal=(
            "Hello, I do the accounts for our netball club. From members.csv, please make "
            "unpaid.csv with only the people who haven't paid yet, same columns. Many thanks."
        ),
        files={"members.csv": _MEMBERS},
        checks=[
            lists("unpaid.csv", "name,team,paid", "Ben,blue,no", "Chloe,red,no", "Elin,red,no")
        ],
        solution={"unpaid.csv": "name,team,paid\nBen,blue,no\nChloe,red,no\nElin,red,no\n"},
        near_miss={"unpaid.csv": "name,team,paid\nBen,blue,no\nChloe,red,no\n"},
    ),
    Task(
        id="errand-10",
        goal="Ordena pontos.csv do maior pro menor número de pontos e salva como ranking.csv",
        files={"pontos.csv": "nome,pontos\nRui,48\nBia,112\nCaio,9\nLia,75\n"},
        checks=[has_rows("ranking.csv", "nome,pontos", "Bia,112", "Lia,75", "Rui,48", "Caio,9")],
        solution={"ranking.csv": "nome,pontos\nBia,112\nLia,75\nRui,48\nCaio,9\n"},
        near_miss={"ranking.csv": "nome,pontos\nCaio,9\nLia,75\nRui,48\nBia,112\n"},
    ),
    Task(
        id="errand-11",
        goal="need plants.json as a csv so i can open it in excel. call it plants.csv",
        files={
            "plants.json": (
                '[\n  {"plant": "basil", "room": "kitchen", "pots": 2},\n'
                '  {"plant": "fern", "room": "bathroom", "pots": 1},\n'
                '  {"plant": "aloe", "room": "office", "pots": 3}\n]\n'
            )
        },
        checks=[
            passes(
                "import csv, json\n"
                "rows = csv.DictReader(open('plants.csv', encoding='utf-8-sig'))\n"
                "def plain(rows):\n"
                "    return sorted(sorted((k.strip().lower(), str(v).strip().lower())\n"
                "        for k, v in row.items()) for row in rows)\n"
                "assert plain(rows) == plain(json.load(open('plants.json')))"
            )
        ],
        solution={
            "plants.csv": "plant,room,pots\nbasil,kitchen,2\nfern,bathroom,1\naloe,office,3\n"
        },
        near_miss={"plants.csv": "plant,room\nbasil,kitchen\nfern,bathroom\naloe,office\n"},
    ),
    Task(
        id="errand-15",
        goal="Combien j'ai dépensé en essence au total, d'après depenses.csv ?",
        files={
            "depenses.csv": (
                "date,categorie,euros\n2025-05-02,essence,45\n2025-05-06,courses,63\n"
                "2025-05-14,essence,52\n2025-05-19,cinéma,18\n2025-05-27,essence,40\n"
            )
        },
        answer=[r"137(?![.,]\d*[1-9])"],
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
            text_fits(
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
            text_fits(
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
            text_fits(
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
]
