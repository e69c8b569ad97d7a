import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from tests.media_server import PNG, MediaServer
from tests.scripted import call, done

EXAMPLES = Path(__file__).parents[2] / "examples"

STORY = """
parts = []
for title in agent.run("Plan three scenes.", list[str]):
    text = agent.run(f"Write the scene: {title}")
    picture = generate_image(f"{title}, a small red fox")
    parts.append(f"## {title}\\n\\n![{title}]({picture})\\n\\n{text}\\n")
write_to_file("story.md", "\\n".join(parts))
"""
POSTCARD = """
{draw}("A panda", "postcard.png")
{speak}(agent.run("Write a two-line greeting from Chengdu."), "greeting.mp3")
"""


@pytest.fixture
def media(server, monkeypatch):
    with closing(MediaServer(monkeypatch)) as media:
        yield media.in_front_of(server)


def test_the_illustrated_story_links_a_picture_for_each_scene(play, media, workspace):
    titles = ["The lamp", "The storm", "The ship"]
    run = play(
        call("execute_python_code", code=STORY),
        done(json.dumps(titles)),
        *(done(f"Text of {title}.") for title in titles),
        done(),
        goal=None,
        flags=["-C", EXAMPLES / "illustrated-story.yaml"],
    )
    assert run.code == 0
    scenes = re.findall(r"!\[(.*)]\((.*)\)\n\n(.*)", (workspace / "story.md").read_text())
    assert [(title, text) for title, _, text in scenes] == [(t, f"Text of {t}.") for t in titles]
    assert [(workspace / picture).read_bytes() for _, picture, _ in scenes] == [PNG] * 3
    assert len(run.result["files"]) == 4


def test_drawing_and_speech_are_found_by_search_and_then_used(play, media, workspace):
    def use_the_best_matches(request):
        results = (request.texts[-3], request.last)
        draw, speak = (re.search(r"^(\w+)\(.*\): ", text, re.M)[1] for text in results)
        return call("execute_python_code", code=POSTCARD.format(draw=draw, speak=speak))

    run = play(
        call("search_functions", query="draw pictures"),
        call("search_functions", query="speak text"),
        use_the_best_matches,
        done("Hello from Chengdu!"),
        done(),
        goal=None,
        flags=["-C", EXAMPLES / "find-functions.yaml"],
    )
    assert (run.code, run.result["files"]) == (0, ["greeting.mp3", "postcard.png"])
    assert (workspace / "postcard.png").read_bytes() == PNG
    assert (workspace / "greeting.mp3").read_bytes() == b"ID3Hello from Chengdu!"
