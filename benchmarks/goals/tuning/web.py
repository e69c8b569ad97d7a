"""Reading pages of a site (model-labelled)."""

from benchmarks.goals.checks import says
from benchmarks.goals.task import Task

TASKS = [
    Task(
        id="site-1",
        goal="Which day is the library closed? It's on {site}/hours. Write the day in closed.txt.",
        pages={
            "/hours": "<title>Town Library</title><h1>Opening hours</h1>"
            "<p>We open from 9:00 to 17:00.</p><p>The library is closed every Wednesday.</p>"
            "<p>Story time is on Saturday.</p>"
        },
        checks=[says("closed.txt", "Wednesdays?", without=["Saturday", "Sunday", "Monday"])],
        solution={"closed.txt": "Wednesday\n"},
        near_miss={"closed.txt": "Sunday\n"},
    ),
    Task(
        id="site-3",
        goal="Find the latest version number at {site}/releases, then record it in latest.txt.",
        pages={
            "/releases": "<title>Inkpot releases</title><h1>Releases</h1>"
            "<p>The latest version is 4.2.7.</p><p>Version 3.9.1 is no longer supported.</p>"
        },
        checks=[says("latest.txt", r"v?4\.2\.7", without=[r"v?3\.9\.1"])],
        solution={"latest.txt": "4.2.7\n"},
        near_miss={"latest.txt": "3.9.1\n"},
    ),
    Task(
        id="site-2",
        goal="Check {site}/menu and save the price of the lentil soup to price.txt",
        pages={
            "/menu": "<title>Corner Cafe</title><h1>Lunch menu</h1><ul>"
            "<li>Cheese toastie: $5.25</li><li>Lentil soup: $6.75</li>"
            "<li>Apple cake: $3.95</li></ul>"
        },
        checks=[says("price.txt", r"6\.75", without=[r"5\.25", r"3\.95"])],
        solution={"price.txt": "$6.75\n"},
        near_miss={"price.txt": "$5.25\n"},
    ),
]
