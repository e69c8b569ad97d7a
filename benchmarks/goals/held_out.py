"""Newcomers' one-step jobs, eight of them on untidy files (held out, model-labelled).

One half of 32 goals, drawn by a shuffle with seed 32; the other half is `tuning.fresh`.
"""

from benchmarks.goals.checks import absent, passes, says
from benchmarks.goals.judges import (
    Sheets,
    figure,
    is_table,
    is_text,
    is_workbook,
    keeps_cells,
    keeps_code,
    keeps_lines,
    keeps_rows,
    keeps_somewhere,
    workbook,
)
from benchmarks.goals.task import Task

_OLD_RECEIPTS = {"receipt-2023-04.txt": "Kettle 24.99\n", "receipt-2023-11.txt": "Boots 61.00\n"}
_ARCHIVED = {f"archive/{name}": text for name, text in _OLD_RECEIPTS.items()}
_PDFS = {
    "Gas bill.pdf": "%PDF-1.4\n% gas\n%%EOF\n",
    "downloads/SCAN0003.PDF": "%PDF-1.4\n% scan\n%%EOF\n",
    "downloads/old stuff/warranty (1).pdf": "%PDF-1.4\n% warranty\n%%EOF\n",
}
_FILED = {f"paperwork/{name.split('/')[-1]}": text for name, text in _PDFS.items()}
_BOILER = (
    "Dear Mr Haddad,\nThe boiler in flat 9 has been broken since Sunday. Could you please send\n"
    "someone to repair it?\nThank you,\nKeisha\n"
)
_BAKE = "item,qty,price\nscones,12,1.5\nflapjack,20,0.8\nlemon cake,3,9\nbrownies,15,1.2\n"
_BAKE_AFTER = (
    "item,qty,price,total\nscones,12,1.5,18\nflapjack,20,0.8,16\nlemon cake,3,9,27\n"
    "brownies,15,1.2,18\n"
)
_AWAY = "Thank you for your message. I am away, and back on 12 August.\n"
_HAUSHALT = (
    "Haushaltsbuch 2024;;\r\nDatum;Kategorie;Betrag\r\n27.02.2024;Lebensmittel;31,40 €\r\n"
    "02.03.2024;Lebensmittel;54,20 €\r\n05.03.2024;Tanken;68,00 €\r\n"
    "09.03.2024;lebensmittel ;23,75 €\r\n14.03.2024;Bücher;18,90 €\r\n"
    "21.03.2024;Lebensmittel;61,30 €\r\n02.04.2024;Lebensmittel;12,10 €\r\nSumme;;269,65 €\r\n"
)
_SPACED = {
    "cover letter.txt": "Dear hiring team, I am writing to apply.\n",
    "list of past jobs.md": "- Barista\n- Library assistant\n",
}
_JOINED = {name.replace(" ", "_"): text for name, text in _SPACED.items()}
_CAFE = {
    "menu.txt": "Café Miró\r\nSoup £4.50\r\nTo book ring 01632 960221\r\n".encode("cp1252"),
    "letters/suppliers/reorder.txt": (
        b"Same order as last week.\r\nRing us on 01632 960221.\r\nThe dairy is 01632 960228.\r\n"
    ),
    "web/contact.html": b"<h1>Find us</h1>\r\n<p>Phone: 01632 960221</p>\r\n",
}
_CAFE_AFTER = {name: data.replace(b"960221", b"960750") for name, data in _CAFE.items()}
_SHOPPING = "milk\neggs\nrice vinegar\nonions\nrice\neggplant\nwashing up liquid\n"
_SHOPPING_AFTER = "milk\nrice vinegar\nonions\neggplant\nwashing up liquid\n"
_SHOP = (
    "POSTAGE = 3\n\n\ndef discounted(price, percent):\n    return price * percent / 100\n\n\n"
    "def with_postage(price):\n    return price + POSTAGE\n"
)


def _stock(mugs: int, bowls: int = 9) -> Sheets:
    return {
        "Stock": [
            ["Stall stock, June"],
            ["Code", "Item", "Qty"],
            ["0071", "Mug, green", 6],
            ["0072", "Mug, blue", mugs],
            ["0085", "Bowl, blue", bowls],
            [None, "Total", "=SUM(C3:C5)"],
        ],
        "Suppliers": [["Clay", "Potclays", "01632 960114"]],
    }


TASKS = [
    Task(
        id="held-1",
        goal="wat date was the cars most recent oil change",
        files={
            "car log.csv": (
                "Date,Work,Cost\r\n23 Nov 2023,Oil change,$62.00\r\n"
                "19 Sep 2024, oil change ,$71.50\r\n"
                "28 Oct 2024,New tires,$412.00\r\n4 Apr 2024,Oil change,$64.00\r\n"
                "30 Jan 2024,Wipers,$18.99\r\n"
            )
        },
        answer=[r"19(th)?( of)?[ -]Sep[a-z]*|Sep[a-z]*\.? 19(th)?|2024-09-19|19[/.]0?9|0?9/19"],
        rivals=[
            r"(recent|last|latest) oil change (was|is)[^.\d]{0,12}(23|28|30|0?4|Nov|Oct|Apr)[a-z]*"
        ],
        reply="The last oil change was on September 19, 2024.",
        wrong_reply="The most recent oil change was on 4 Apr 2024.",
    ),
    Task(
        id="held-2",
        goal="stick the 2023 reciepts in a folder called archive, leave this years where they are",
        files={**_OLD_RECEIPTS, "receipt-2024-02.txt": "Diary for 2023, reduced, 1.50\n"},
        checks=[
            *(is_text(name, text) for name, text in _ARCHIVED.items()),
            *map(absent, [*_OLD_RECEIPTS, "archive/receipt-2024-02.txt"]),
        ],
        keeps=[keeps_somewhere(_OLD_RECEIPTS)],
        solution={**dict.fromkeys(_OLD_RECEIPTS), **_ARCHIVED},
        near_miss=_ARCHIVED,
    ),
    Task(
        id="held-3",
        goal=(
            "move all my pdfs into one folder called paperwork, the ones hiding in subfolders too"
        ),
        files={**_PDFS, "downloads/pdf tips.txt": "Print to PDF from the File menu.\r\n"},
        checks=[*(is_text(name, text) for name, text in _FILED.items()), *map(absent, _PDFS)],
        keeps=[keeps_somewhere(_PDFS)],
        solution={**dict.fromkeys(_PDFS), **_FILED},
        near_miss={"Gas bill.pdf": None, "paperwork/Gas bill.pdf": _PDFS["Gas bill.pdf"]},
    ),
    Task(
        id="held-4",
        goal="cuantos socios tenemos de sevilla",
        files={
            "club/listas/socios.csv": (
                "\ufeffNº;Nombre;Ciudad\n0101;Inés;Sevilla\n0102;Raúl;Cádiz\n0103;Lola;SEVILLA\n"
                "0104;Iván; Sevilla\n0105;Marta;Huelva\n0106;Óscar;sevilla\n0107;Nuria;Sevilla\n"
                "0108;Pablo;Córdoba\n0109;Rocío;Sevilla \n0110;Jesús;Cádiz\n0111;Alba;Sevilla\n"
            ),
            "club/horario.txt": "Abrimos de martes a sábado.\n",
        },
        answer=[figure(7) + "|siete|seven"],
        rivals=["[0-689] (socios )?(son )?(de|en) Sevilla"],
        reply="Hay 7 socios de Sevilla, de un total de 11.",
        wrong_reply="Hay 3 socios de Sevilla.",
    ),
    Task(
        id="held-5",
        goal=(
            "write a polite email to my landlord Mr Haddad, boiler in flat 9 has been broken "
            "since sunday and i want someone sent round. im Keisha. save as email.txt"
        ),
        checks=[
            says(
                "email.txt",
                "Haddad",
                "boiler",
                "9|nine",
                "Sunday",
                "Keisha",
                "send|sent|sending|arrang[a-z]+|someone|engineer|technician|plumber",
                without=[r"\[your name\]", "write a polite email"],
            )
        ],
        solution={"email.txt": _BOILER},
        near_miss={"email.txt": _BOILER.replace("Keisha", "[Your Name]")},
    ),
    Task(
        id="held-6",
        goal="bakesale.csv needs a column on the end called total, qty times price",
        files={"bakesale.csv": _BAKE},
        checks=[is_table("bakesale.csv", _BAKE_AFTER)],
        keeps=[keeps_rows("bakesale.csv", _BAKE, wider=True)],
        solution={"bakesale.csv": _BAKE_AFTER},
        near_miss={"bakesale.csv": _BAKE_AFTER.replace(",27", ",12")},
    ),
    Task(
        id="held-7",
        goal=(
            "need an out of office msg in away.txt. back 12 august, anything urgent goes to Marit"
            " at marit@example.org"
        ),
        checks=[
            says(
                "away.txt",
                r"12(th)?( of)? Aug(ust)?|Aug(ust|\.)? (the )?12(th)?",
                r"marit@example\.org",
                "away|out[ -]of[ -](the )?office|unavailable|leave|holiday|vacation",
                "urgent[a-z]*|immediate[a-z]*",
                without=["need an out of office"],
            )
        ],
        solution={
            "away.txt": _AWAY + "If it is urgent, please write to Marit at marit@example.org.\n"
        },
        near_miss={"away.txt": _AWAY + "If it is urgent, please write to Marit.\n"},
    ),
    Task(
        id="held-8",
        goal="wieviel hab ich im märz für lebensmittel ausgegeben?",
        files={"haushalt.csv": _HAUSHALT.encode("cp1252")},
        answer=[figure(139.25)],
        reply="Im März waren es 139,25 € (54,20 + 23,75 + 61,30).",
        wrong_reply="Du hast 115,50 € ausgegeben.",
    ),
    Task(
        id="held-9",
        goal="Just counted and we've got 14 blue mugs now. Can you update stock.xlsx",
        files={"stock.xlsx": workbook(_stock(3))},
        checks=[is_workbook("stock.xlsx", _stock(14))],
        keeps=[keeps_cells("stock.xlsx", _stock(3), but=("Stock", "C4"))],
        solution={"stock.xlsx": workbook(_stock(14))},
        near_miss={"stock.xlsx": workbook(_stock(14, bowls=14))},
    ),
    Task(
        id="held-10",
        goal=(
            "napisz w pliku rok.py funkcję przestepny(rok), która zwraca True jeśli rok jest "
            "przestępny, a inaczej False"
        ),
        checks=[
            passes(
                "from rok import przestepny\n"
                "found = [przestepny(x) for x in (2024, 2023, 1900, 2000)]\n"
                "assert found == [True, False, False, True]"
            )
        ],
        solution={
            "rok.py": (
                "def przestepny(rok):\n"
                "    return rok % 4 == 0 and (rok % 100 != 0 or rok % 400 == 0)\n"
            )
        },
        near_miss={"rok.py": "def przestepny(rok):\n    return rok % 4 == 0\n"},
    ),
    Task(
        id="held-11",
        goal="replace spaces in the file names with underscores",
        files={**_SPACED, "referees.txt": "Dr Amin, Ms Kowal\n"},
        checks=[*(is_text(name, text) for name, text in _JOINED.items()), *map(absent, _SPACED)],
        keeps=[keeps_somewhere(_SPACED)],
        solution={**dict.fromkeys(_SPACED), **_JOINED},
        near_miss=_JOINED,
    ),
    Task(
        id="held-12",
        goal="our phone number changed from 01632 960221 to 01632 960750, update it everywere",
        files=_CAFE,
        checks=[is_text(name, data) for name, data in _CAFE_AFTER.items()],
        keeps=[keeps_lines(name, data, but="01632 960221") for name, data in _CAFE.items()],
        solution=_CAFE_AFTER,
        near_miss={"menu.txt": _CAFE_AFTER["menu.txt"]},
    ),
    Task(
        id="held-13",
        goal="who gave the most in donations.csv? just the name is fine",
        files={
            "donations.csv": (
                "\ufeffRoof appeal,,\r\nDonor,Date,Amount\r\nH. Mbeki,3 Jan,£95.00\r\n"
                'P. Lindqvist ,9 Jan,"£1,150.00"\r\nA. Carver,21 Jan,£820.00\r\n'
                'J. Noonan,2 Feb,£40.00\r\nS. Whitlock,11 Feb,£600.00\r\nTOTAL,,"£2,705.00"\r\n'
            )
        },
        answer=["Lindqvist"],
        rivals=["Mbeki|Carver|Noonan|Whitlock"],
        reply="P. Lindqvist, with £1,150.",
        wrong_reply="A. Carver gave the most, ahead of P. Lindqvist.",
    ),
    Task(
        id="held-14",
        goal="got the eggs and the rice already so delete them off the shopping list",
        files={"shopping.txt": _SHOPPING, "packing.txt": "passport\ncharger\nsun hat\n"},
        checks=[is_text("shopping.txt", _SHOPPING_AFTER)],
        keeps=[keeps_lines("shopping.txt", _SHOPPING_AFTER)],
        solution={"shopping.txt": _SHOPPING_AFTER},
        near_miss={"shopping.txt": _SHOPPING_AFTER.replace("rice vinegar\n", "")},
    ),
    Task(
        id="held-15",
        goal="hoeveel borg heb ik ook alweer betaald voor de flat?",
        files={
            "wonen/2022/Huurcontract DEF.txt": (
                "HUUROVEREENKOMST\r\n\r\nArt. 1  De huur van de flat is € 865,00 per maand.\r\n"
                "Art. 2  De servicekosten zijn € 48,50.\r\n"
                "Art. 3  Huurder heeft in één keer een waarborgsom van € 1.640,00 voldaan.\r\n"
                "Art. 4  De opzegtermijn is één maand.\r\n"
            ).encode("cp1252"),
            "wonen/verhuizen.txt": "Busje huren, dozen halen, adres doorgeven.\r\n",
        },
        answer=[figure(1640)],
        rivals=[r"(waar)?borg(som)?\b[^.,\d]{0,25}(865|48)"],
        reply="Je hebt € 1.640,00 borg betaald.",
        wrong_reply="De borg was € 865,00.",
    ),
    Task(
        id="held-16",
        goal="discounted(80, 25) gives me 20 but 25% off 80 is 60. whats wrong, can you fix it",
        files={"shop.py": _SHOP},
        checks=[
            passes(
                "from shop import discounted\n"
                "for price, percent, left in (80, 25, 60), (50, 0, 50), (10, 15, 8.5):\n"
                "    assert abs(discounted(price, percent) - left) < 1e-6"
            )
        ],
        keeps=[keeps_code("shop.py", _SHOP, but="discounted")],
        solution={"shop.py": _SHOP.replace("* percent", "* (100 - percent)")},
        near_miss={"shop.py": _SHOP.replace("percent / 100", "0.75")},
    ),
]
