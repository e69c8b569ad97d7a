"""Settings and JSON files (model-labelled)."""

from benchmarks.goals.checks import lists, passes, text_fits
from benchmarks.goals.task import Task

_INI = "[sicherung]\nziel = /mnt/archiv\nbehalten_tage = 7\n\n[protokoll]\nbehalten_tage = 14\n"
_SCANNER = "[preview]\ndpi = 75\nmode = gray\n\n[scan]\ndpi = 200\nmode = color\n"

TASKS = [
    Task(
        id="files-3",
        goal="The port in server.ini should be 9090. Please change it and leave the other "
        "settings as they are.",
        files={"server.ini": "[server]\nhost = localhost\nport = 8080\nworkers = 4\n"},
        checks=[lists("server.ini", "[server]", "host = localhost", "port = 9090", "workers = 4")],
        solution={"server.ini": "[server]\nhost = localhost\nport = 9090\nworkers = 4\n"},
        near_miss={"server.ini": "port = 9090\n"},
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
        id="assorted-10",
        goal="stell in einstellungen.ini die lautstärke auf 40",
        files={
            "einstellungen.ini": (
                "[ton]\n"
                "lautstaerke = 75\n"
                "stumm = nein\n"
                "\n"
                "[anzeige]\n"
                "helligkeit = 75\n"
                "sprache = de\n"
            )
        },
        checks=[
            lists(
                "einstellungen.ini",
                "[ton]",
                "lautstaerke = 40",
                "stumm = nein",
                "[anzeige]",
                "helligkeit = 75",
                "sprache = de",
            ),
            passes(
                "import configparser\n"
                "text = open('einstellungen.ini', encoding='utf-8-sig').read()\n"
                "config = configparser.ConfigParser()\n"
                "config.read_string(text)\n"
                "assert config['ton']['lautstaerke'] == '40'"
            ),
        ],
        solution={
            "einstellungen.ini": (
                "[ton]\n"
                "lautstaerke = 40\n"
                "stumm = nein\n"
                "\n"
                "[anzeige]\n"
                "helligkeit = 75\n"
                "sprache = de\n"
            )
        },
        near_miss={
            "einstellungen.ini": (
                "[ton]\n"
                "lautstaerke = 75\n"
                "stumm = nein\n"
                "\n"
                "[anzeige]\n"
                "helligkeit = 75\n"
                "sprache = de\n"
                "lautstaerke = 40\n"
            )
        },
    ),
    Task(
        id="assorted-11",
        goal="settings.json: set the font size to 16",
        files={
            "settings.json": (
                "{\n"
                '  "theme": "light",\n'
                '  "font_size": 12,\n'
                '  "autosave": true,\n'
                '  "tab_width": 4\n'
                "}\n"
            )
        },
        checks=[
            passes(
                "import json\n"
                "text = open('settings.json', encoding='utf-8-sig').read()\n"
                "assert json.loads(text) == {'theme': 'light', 'font_size': 16, 'autosave': "
                "True, 'tab_width': 4}"
            )
        ],
        solution={
            "settings.json": (
                "{\n"
                '  "theme": "light",\n'
                '  "font_size": 16,\n'
                '  "autosave": true,\n'
                '  "tab_width": 4\n'
                "}\n"
            )
        },
        near_miss={"settings.json": ('{\n  "font_size": 16\n}\n')},
    ),
    Task(
        id="errand-4",
        goal="backup.ini: Sicherungen 30 Tage behalten statt 7",
        files={"backup.ini": _INI},
        checks=[
            passes(
                "import configparser\nini = configparser.ConfigParser()\n"
                "ini.read('backup.ini', encoding='utf-8-sig')\n"
                "assert dict(ini['sicherung']) == {'ziel': '/mnt/archiv', 'behalten_tage': '30'}\n"
                "assert dict(ini['protokoll']) == {'behalten_tage': '14'}"
            )
        ],
        solution={"backup.ini": _INI.replace("= 7", "= 30")},
        near_miss={"backup.ini": _INI.replace("= 7", "= 30").replace("= 14", "= 30")},
    ),
    Task(
        id="chore-5",
        goal="scanner.ini: under [scan], dpi 600 and add duplex = yes",
        files={"scanner.ini": _SCANNER},
        checks=[
            text_fits(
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
]
