"""Newcomers' one-step jobs, eight of them on untidy files (model-labelled).

One half of 32 goals, drawn by a shuffle with seed 32; the other half is held out.
"""

from benchmarks.goals.checks import lists, passes
from benchmarks.goals.judges import (
    Sheets,
    figure,
    is_table,
    is_text,
    keeps_code,
    keeps_lines,
    keeps_rows,
    workbook,
)
from benchmarks.goals.task import Task

_WORKED = "Priya,13.5\nOwen,10\nDalia,9\n"
_CLASS: Sheets = {
    "Timetable": [["Day", "Lesson"], ["Mon", "Art"], ["Tue", "Music"]],
    "Pupils": [
        ["ID", "Name", "Locker"],
        ["0042", "Okoye, Ada", 12],
        ["0107", "Brandt, Léa", 3],
        ["0009", "Singh, Kai", 27],
    ],
}
_PUPILS = 'ID,Name,Locker\n0042,"Okoye, Ada",12\n0107,"Brandt, Léa",3\n0009,"Singh, Kai",27\n'
_ORDER_HEADING = "Order,Item,Price\r\n"
_JANUARY = '00417,Candle,$8.50\r\n00418,"Soap, lavender",$4.00\r\n'
_FEBRUARY = "00431,Gift box,$22.00\r\n00432,Candle,$8.50\r\n00433,Wax melts,$5.25\r\n"
_TEMI = {
    "tema.txt": "Amo il mare perchè è calmo.\nCi torno perchè c'è un caffè sul molo.\n",
    "lettera.txt": "Cara zia,\nti scrivo perchè mi manchi.\nÈ già primavera.\n",
}
_TEMI_AFTER = {name: text.replace("perchè", "perché") for name, text in _TEMI.items()}
_CLAIM = (
    "Expenses claim May,,\nDate,What,Amount\n03/05/2024,Train,£24.80\n"
    '07/05/2024,"Lunch, two people",£19.00\n13/05/2024,Stamps,£8.10\n'
)
_CLAIM_AFTER = _CLAIM + "18/05/2024,Parking,£6.50\nTotal,,£58.40\n"
_MAILING = (
    "\ufeffName,Email,Zip\r\nZoë Hart,zoe@example.org,02134\r\nBen Ito,ben@example.org,07030\r\n"
    "Zoe H,ZOE@example.org ,02134\r\nBen Ito,b.ito@example.com,10025\r\n"
    "Mia Cole,mia@example.org,01810\r\nMia C,mia@example.org,01810\r\n"
)
_MAILING_ONCE = _MAILING.replace("Mia C,mia@example.org,01810\r\n", "")
_MAILING_AFTER = _MAILING_ONCE.replace("Zoe H,ZOE@example.org ,02134\r\n", "")
_NAMES = "def first_name(name):\n    return name.split()[0]\n"
_INITIALS = "\n\ndef initials(name):\n    return ''.join(x[0] for x in name.split()).upper()\n"
_INVOICES: Sheets = {
    "2024": [
        ["Garden work, invoices"],
        [],
        ["No", "Customer", "Amount", "Status"],
        ["0031", "Mrs Pryce", 340, "unpaid"],
        ["0032", "Oak Lodge", 720, "Paid"],
        ["0033", "St Anne's", 1250.5, "UNPAID "],
        ["0034", "Mr Dhillon", 190, "paid"],
        ["0035", "Oak Lodge", 85, "Unpaid"],
        [None, "Total", 2585.5],
    ]
}
_TARIFS = (
    "Tarifs boutique;;\r\nCode;Article;Prix\r\n001;Baguette;1,20 €\r\n002;Croissant;1,25 €\r\n"
    "003;Croissant aux amandes;2,10 €\r\n004;Éclair café;2,90 €\r\n005;Pain au lait;1,25 €\r\n"
).encode("cp1252")
_TARIFS_AFTER = _TARIFS.replace(b"Croissant;1,25", b"Croissant;1,35")


def _plots(*order: int) -> str:
    rows = [
        "004,Walsh,07700 900301",
        "011,abara,07700 900622",
        "002,MORENO,07700 900018",
        "009,Chen,07700 900954",
        "015,dunne,07700 900477",
    ]
    return "\r\n".join(
        ["Allotment holders 2025,,", "Plot,Surname,Phone", *(rows[i] for i in order), ""]
    )


def _story(hero: str) -> dict[str, str]:
    return {
        "chapter1.txt": f"{hero} missed the ferry.\nTomorrow, thought {hero}, I will be early.\n",
        "chapter2.txt": f"Tomatoes grew by the pier.\nNell found {hero}'s hat among them.\n",
    }


TASKS = [
    Task(
        id="fresh-1",
        goal="帮我看看苹果一共卖了多少斤",
        files={
            "销售.csv": (
                "日期,水果,斤数\n2024-06-01,苹果,35\n2024-06-01,香蕉,20\n2024-06-02,苹果,48\n"
                "2024-06-03,橙子,17\n2024-06-04,苹果,29\n2024-06-04,香蕉,26\n"
            )
        },
        answer=[figure(112) + "|一百一十二"],
        reply="苹果一共卖了112斤。",
        wrong_reply="一共卖了175斤。",
    ),
    Task(
        id="fresh-2",
        goal=(
            "Hi! I run a food bank and shifts.csv has everyone's shifts. Could you make "
            "totals.csv with each person's name and their total hours? Thanks so much"
        ),
        files={
            "shifts.csv": (
                "name,day,hours\nPriya,Mon,4\nOwen,Mon,3\nDalia,Tue,6.5\nPriya,Wed,5.5\nOwen,Thu,7\n"
                "Priya,Fri,4\nDalia,Sat,2.5\n"
            )
        },
        checks=[
            is_table("totals.csv", _WORKED, _WORKED + "Total,32.5", ordered=False, headed=False)
        ],
        solution={"totals.csv": "name,total_hours\n" + _WORKED},
        near_miss={"totals.csv": "name,hours\nPriya,3\nOwen,2\nDalia,2\n"},
    ),
    Task(
        id="fresh-3",
        goal=(
            "The school website won't take Excel files. I need the Pupils tab of class.xlsx saved"
            " as pupils.csv please."
        ),
        files={"class.xlsx": workbook(_CLASS)},
        checks=[is_table("pupils.csv", _PUPILS)],
        solution={"pupils.csv": _PUPILS},
        near_miss={"pupils.csv": _PUPILS.replace("\n00", "\n")},
    ),
    Task(
        id="fresh-4",
        goal="where did we end up deciding to have the summer party? should be in the minutes",
        files={
            "minutes.md": (
                "# Committee, 6 May\n\n1. The accounts were approved.\n"
                "2. Summer party. Lena proposed the Boathouse, but it is booked. The Scout Hut\n"
                "   is too small. All agreed on Fenwick Barn.\n"
                "3. We next meet at the library.\n"
            ),
            "members.txt": "Lena\nOsric\nTamsin\n",
        },
        answer=["Fenwick"],
        rivals=[
            r"(decided on|agreed on|chose|be at|held (at|in)|party (is )?at) "
            r"(the )?(Boathouse|Scout)"
        ],
        reply="At Fenwick Barn, as the Boathouse was booked.",
        wrong_reply="It will be held at the Boathouse, not Fenwick Barn.",
    ),
    Task(
        id="fresh-5",
        goal=(
            "can u combine the jan and feb orders into one file, all_orders.csv, right here in "
            "the top folder. only one header row"
        ),
        files={
            "orders/jan/orders.csv": "\ufeff" + _ORDER_HEADING + _JANUARY.rstrip(),
            "orders/feb/orders.csv": "\ufeff" + _ORDER_HEADING + _FEBRUARY,
        },
        checks=[is_table("all_orders.csv", _ORDER_HEADING + _JANUARY + _FEBRUARY, ordered=False)],
        solution={"all_orders.csv": _ORDER_HEADING + _JANUARY + _FEBRUARY},
        near_miss={"all_orders.csv": (_ORDER_HEADING + _JANUARY + _FEBRUARY).replace("004", "4")},
    ),
    Task(
        id="fresh-6",
        goal=(
            "who did i invite that hasnt replied yet? put just their names in chase.txt, one per "
            "line"
        ),
        files={
            "invited.txt": "Ann Lowe\nAnna Lowell\nCarlos Vega\nDee Park\nFarid Aziz\nGwen Rhys\n",
            "replied.txt": "Farid Aziz\nAnna Lowell\nDee Park\n",
        },
        checks=[lists("chase.txt", "Ann Lowe", "Carlos Vega", "Gwen Rhys")],
        solution={"chase.txt": "Ann Lowe\nCarlos Vega\nGwen Rhys\n"},
        near_miss={"chase.txt": "Carlos Vega\nGwen Rhys\n"},
    ),
    Task(
        id="fresh-7",
        goal=(
            "acording to policy.txt how many days do i get to send back something i bought in the"
            " sale"
        ),
        files={
            "policy.txt": (
                "Returns\n\nFull-price goods may be returned within 45 days of delivery.\n"
                "For reduced items the period is 21 days.\n"
                "Refunds reach your card in 5 working days.\n"
                "Earrings cannot be returned.\n"
            )
        },
        answer=["21|twenty-one|three weeks"],
        rivals=[r"(have|get) \W*45\W+days(?![^.]*full)", r"(sale|reduced) items?[^.,\d]{0,30}45"],
        reply="You have 21 days for sale items, rather than the usual 45.",
        wrong_reply="You have 45 days.",
    ),
    Task(
        id="fresh-8",
        goal="sort plots.csv a-z by surname",
        files={"plots.csv": _plots(0, 1, 2, 3, 4)},
        checks=[is_table("plots.csv", _plots(1, 3, 4, 2, 0))],
        keeps=[keeps_rows("plots.csv", _plots(0, 1, 2, 3, 4), ordered=False)],
        solution={"plots.csv": _plots(1, 3, 4, 2, 0)},
        near_miss={"plots.csv": _plots(3, 2, 0, 1, 4)},
    ),
    Task(
        id="fresh-9",
        goal="ho scritto sempre perchè invece di perché, me lo correggi in tutti i file?",
        files=_TEMI,
        checks=[is_text(name, text) for name, text in _TEMI_AFTER.items()],
        keeps=[keeps_lines(name, text, but="perchè") for name, text in _TEMI.items()],
        solution=_TEMI_AFTER,
        near_miss={name: text.replace("è", "é") for name, text in _TEMI.items()},
    ),
    Task(
        id="fresh-10",
        goal="add parking £6.50 on 18/05/2024 to my expenses and put the total right",
        files={"expenses.csv": _CLAIM + "Total,,£51.90"},
        checks=[
            is_table("expenses.csv", _CLAIM_AFTER, _CLAIM_AFTER.replace("£58.40", "=SUM(C3:C6)"))
        ],
        keeps=[keeps_rows("expenses.csv", _CLAIM + "Total,,£51.90", but="£51.90")],
        solution={"expenses.csv": _CLAIM_AFTER},
        near_miss={"expenses.csv": _CLAIM + "Total,,£51.90\n18/05/2024,Parking,£6.50\n"},
    ),
    Task(
        id="fresh-11",
        goal=(
            "some ppl are in mailing.csv twice (same email). remove the duplicats, keep the first"
            " one"
        ),
        files={"mailing.csv": _MAILING},
        checks=[is_table("mailing.csv", _MAILING_AFTER)],
        keeps=[keeps_rows("mailing.csv", _MAILING, but="(Zoe H|Mia C),.*")],
        solution={"mailing.csv": _MAILING_AFTER},
        near_miss={"mailing.csv": _MAILING_ONCE},
    ),
    Task(
        id="fresh-12",
        goal='add a function initials to names.py, so "mary jane watson" gives "MJW"',
        files={"names.py": _NAMES},
        checks=[
            passes(
                "from names import initials\n"
                "found = [initials(x) for x in ('mary jane watson', 'Li Wei', 'cher')]\n"
                "assert found == ['MJW', 'LW', 'C']"
            )
        ],
        keeps=[keeps_code("names.py", _NAMES)],
        solution={"names.py": _NAMES + _INITIALS},
        near_miss={"names.py": _INITIALS},
    ),
    Task(
        id="fresh-13",
        goal="how much am i still owed altogether? its in the invoices spreadsheet",
        files={"invoices.xlsx": workbook(_INVOICES), "to buy.txt": "twine\nbark chips\n"},
        answer=[figure(1675.5)],
        reply="Three invoices are unpaid, £1,675.50 in all.",
        wrong_reply="You are owed 2585.5.",
    ),
    Task(
        id="fresh-14",
        goal=(
            "ive decided the boy in my story should be called Ravi not Tom. change it in both "
            "chapters"
        ),
        files=_story("Tom"),
        checks=[is_text(name, text) for name, text in _story("Ravi").items()],
        keeps=[keeps_lines(name, text, but=r"\bTom\b") for name, text in _story("Tom").items()],
        solution=_story("Ravi"),
        near_miss={name: text.replace("Tom", "Ravi") for name, text in _story("Tom").items()},
    ),
    Task(
        id="fresh-15",
        goal=(
            "preciso dos emails dos clientes da cidade do Porto num ficheiro porto.txt, um por "
            "linha"
        ),
        files={
            "clientes.csv": (
                "Nome;Cidade;Email\r\nJoão Sá;Porto;joao@example.org\r\n"
                "Inês Luz;Lisboa;ines@example.org\r\n"
                "Rui Paz;PORTO ;rui@example.org\r\nEva Reis;Porto Santo;eva@example.org\r\n"
                "Luís Gil; porto;luis@example.org\r\nAna Mós;Braga;ana@example.org\r\n"
            ).encode("cp1252")
        },
        checks=[lists("porto.txt", "joao@example.org", "rui@example.org", "luis@example.org")],
        solution={"porto.txt": "joao@example.org\nrui@example.org\nluis@example.org\n"},
        near_miss={
            "porto.txt": "joao@example.org\nrui@example.org\neva@example.org\nluis@example.org\n"
        },
    ),
    Task(
        id="fresh-16",
        goal="le croissant nature passe à 1,35, tu peux changer ça dans tarifs.csv ? merci",
        files={"tarifs.csv": _TARIFS},
        checks=[is_table("tarifs.csv", _TARIFS_AFTER)],
        keeps=[keeps_rows("tarifs.csv", _TARIFS, but="(?<=Croissant;)1,25 €")],
        solution={"tarifs.csv": _TARIFS_AFTER},
        near_miss={"tarifs.csv": _TARIFS.replace(b"1,25", b"1,35")},
    ),
]
