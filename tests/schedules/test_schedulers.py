import plistlib
import re
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

import pytest
from cronsim import CronSim

from autoagent.core.errors import UsageError
from autoagent.schedules import cron, launchd, systemd
from autoagent.schedules.schedule import SCHEDULERS, Schedule, choose
from autoagent.schedules.scheduler import Entry
from autoagent.schedules.times import Times

START = datetime(2027, 1, 1, 0, 0, 30, tzinfo=UTC)
EXPRESSIONS = [
    "30 6 * * mon",
    "0 9 1,15 * fri",
    "0 9 1-31 * fri",
    "0 9 */2 * 1-5",
    "0 9 13 * */2",
    "5/20 */12 * jul,DEC 7",
    "0 0 31 * *",
    "0 12 * * 5-7",
]
AWKWARD = Path("""/a b/100%/it's "q"/$HOME/`id`/back\\\\slash\\%/#é/run.sh""")


def due(expression, count=12):
    return list(islice(CronSim(expression, START), count))


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_crons_line_has_only_numbers_and_the_same_times(expression):
    assert re.fullmatch(r"[\d*/, -]+", plain := Times(expression).plain)
    assert due(plain) == due(expression)


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="needs systemd-analyze")
@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_systemd_fires_when_cron_would(expression):
    words = ["calendar", "--iterations=12", f"--base-time={START:%F %T}"]
    said = subprocess.check_output(
        [shutil.which("systemd-analyze"), *words, *systemd.calendars(Times(expression))],
        env={"TZ": "UTC"},
        text=True,
    )
    fires = sorted(set(re.findall(r"\w{3} (\d{4}-\d\d-\d\d \d\d:\d\d):00 UTC", said)))
    assert fires[:12] == [f"{moment:%F %R}" for moment in due(expression)]


@pytest.mark.parametrize("expression", EXPRESSIONS)
def test_launchd_fires_when_cron_would_or_declines(expression):
    times, agent = Times(expression), SCHEDULERS["launchd"]
    if expression in ("0 9 */2 * 1-5", "0 9 13 * */2"):
        assert "both a day" in agent.why_not(times)
        return
    [text] = agent.texts(Entry("id", times, AWKWARD / "<&>")).values()
    plist = plistlib.loads(text.encode())
    assert plist["ProgramArguments"] == ["/bin/sh", f"{AWKWARD}/<&>"]
    fires = {
        day.replace(hour=each["Hour"], minute=each["Minute"], second=0)
        for day in (START + timedelta(days) for days in range(700))
        for each in plist["StartCalendarInterval"]
        if (each.get("Month", day.month), each.get("Day", day.day)) == (day.month, day.day)
        and each.get("Weekday") in (None, day.isoweekday() % 7)
    }
    assert sorted(fires)[:12] == due(expression)


def test_launchd_declines_a_list_without_end():
    assert "2,000" in launchd.Launchd().why_not(Times("1-59 1-23 2-28 * *"))


def test_an_awkward_path_stays_text_for_cron_and_systemd():
    entry = Entry("id", Times("@daily"), AWKWARD)
    command = cron.line_of(entry).removeprefix("0 0 * * * /bin/sh ")
    assert not re.search(r"(?<!\\)%|\\\\", command)
    for passed_on in (command, command.replace(r"\%", "%")):  # BusyBox's way, and the others'.
        assert subprocess.check_output(f"printf %s {passed_on}", shell=True) == bytes(AWKWARD)
    service, _ = systemd.Systemd().texts(entry).values()
    assert r'''"/a b/100%%/it's \"q\"/$$HOME/`id`/back\\\\slash\\%%/#é/run.sh"''' in service


@pytest.mark.parametrize(
    "expression",
    [
        "",
        "monday",
        "* * * *",
        "* * * * * *",
        "60 * * * *",
        "0 0 30 2 *",
        "0 0 L * *",
        "0 0 * * 1#2",
        "@reboot",
        "*/0 * * * *",
        "0 0 * * ５",
        "* * * * *\n* * * * * id",
        "1," * 999 + "1 * * * *",
    ],
)
def test_what_no_scheduler_could_keep_is_refused(expression):
    with pytest.raises(UsageError, match="is no schedule"):
        Times(expression)


@pytest.mark.parametrize(
    ("has_systemd", "lingers", "has_cron", "chosen"),
    [
        (1, 1, 1, "systemd"),
        (1, 0, 1, "cron"),
        (1, 0, 0, "systemd"),
        (0, 0, 1, "cron"),
        (0, 0, 0, ""),
    ],
)
def test_the_scheduler_that_outlasts_a_logout_is_chosen(
    monkeypatch, has_systemd, lingers, has_cron, chosen
):
    monkeypatch.setattr("sys.platform", "linux")
    monkeypatch.setattr(systemd.Systemd, "why_not", lambda *_: None if has_systemd else "no bus")
    monkeypatch.setattr(systemd.Systemd, "caveat", lambda _: None if lingers else "logout")
    monkeypatch.setattr(cron.Cron, "why_not", lambda *_: None if has_cron else "no daemon")
    scheduler, why_not = choose(Times("@daily"), None)
    if chosen:
        assert (scheduler.name, why_not) == (chosen, None)
    else:
        assert all(why in why_not for why in ("no bus", "no daemon"))


@pytest.mark.parametrize(
    ("since", "began", "now", "is_missed"),
    [
        (-9, -60, 9, True),
        (-9, 0, 9, False),
        (-9, 5, 9, False),
        (1, -60, 9, False),
        (-9, -60, 1, False),
    ],
)
def test_a_run_is_missed_only_if_it_was_due_and_none_began(since, began, now, is_missed):
    hour = Times("@hourly").after(START.timestamp(), 1)[0].timestamp()
    schedule = Schedule(job=Path("job"), cron="@hourly", scheduler="cron", since=hour + since * 60)
    assert bool(schedule.missed(hour + began * 60, hour + now * 60)) == is_missed
