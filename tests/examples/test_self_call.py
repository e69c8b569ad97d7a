"""The examples, through the real kernel, with the replies that a capable model might give."""

import json
import re
from pathlib import Path

from tests.scripted import call, done

EXAMPLES = Path(__file__).parents[2] / "examples"
CITIES = ["Cairo", "Chengdu", "Istanbul", "Kyoto", "Lima", "Lisbon", "Nairobi"]

JOIN_CITIES = f"""
cities = {CITIES}
texts = agent.map([f"Introduce {{city}}" for city in cities], str)
write_to_file("cities.md", "".join(f"## {{c}}\\n\\n{{t}}\\n\\n" for c, t in zip(cities, texts)))
"""
WRITE_NOVEL = """
from pydantic import BaseModel

class Chapter(BaseModel):
    title: str
    summary: str

for chapter in agent.run("Outline the novel", list[Chapter]):
    text = agent.run(f"Write {chapter.title}: {chapter.summary}", str)
    append_to_file("novel.md", f"# {chapter.title}\\n\\n{text}\\n\\n")
"""


def model(code, answer):
    """Runs `code` first, answers each subtask, and then finishes."""

    def respond(request):
        if task := re.search(r"^Subtask: (.*)", request.last, re.M):
            return done(answer(task[1]))
        return done() if len(request.texts) > 2 else call("execute_python_code", code=code)

    return respond


def test_seven_introductions_are_joined_in_order(play, server, workspace):
    server.respond = model(JOIN_CITIES, lambda task: f"All about {task.split()[1]}.")
    run = play(goal=None, flags=["-C", EXAMPLES / "cities.yaml", "--model", "gpt-6.1-terra"])
    assert (run.code, run.result["files"]) == (0, ["cities.md"])
    assert all(city in server.requests[0].text for city in CITIES)
    expected = "".join(f"## {city}\n\nAll about {city}.\n\n" for city in CITIES)
    assert (workspace / "cities.md").read_text() == expected


def test_a_novel_is_written_without_ever_being_in_the_window(play, server, workspace):
    def answer(task):
        if number := re.match(r"Write Chapter (\d+)", task):
            return f"[text {number[1]}]" + " The lamp turned." * 300
        return json.dumps([{"title": f"Chapter {n}", "summary": "A letter."} for n in range(1, 21)])

    server.respond = model(WRITE_NOVEL, answer)
    run = play(goal=None, flags=["-C", EXAMPLES / "novel.yaml", "--model", "gpt-6.1-terra"])
    assert (run.code, run.result["steps"]) == (0, 23)
    novel = (workspace / "novel.md").read_text()
    assert re.findall(r"# Chapter (\d+)\n\n\[text \1]", novel) == [str(n) for n in range(1, 21)]
    last_chapter, closing = server.requests[-2:]
    assert re.findall(r"\[text (\d+)]", last_chapter.text) == ["18", "19"]
    assert "[text" not in closing.text
