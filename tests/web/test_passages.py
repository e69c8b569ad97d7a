import random

import pytest

from autoagent.web import passages
from autoagent.web.passages import GAP
from autoagent.window.tokens import estimate


def select(text, question, tokens):
    return passages.select(text, question, tokens, estimate)


def filler(sentence, count=60):
    return "".join(f"## Part {number}\n\n{sentence * 6}\n\n" for number in range(count))


PROSE = filler("What the weather is like depends on the season. ")


def test_the_answer_is_found_deep_in_a_page_under_its_heading():
    page = f"{PROSE}## Staff\n\n{'Desks are grey. ' * 90}\n\nThe company employs 412.\n\n{PROSE}"
    text, matched = select(page, "What is the number employed by the companies?", 300)
    assert matched
    assert "## Staff" in text
    assert "employs 412" in text
    assert "## Part 30" not in text


def test_chinese_is_ranked_without_spaces():
    prose = filler("这座城市的天气随着季节变化，春天多雨。")
    text, _ = select(f"{prose}成都市常住人口为2140万。\n\n{prose}", "成都的人口是多少？", 200)
    assert "2140万" in text


def test_a_row_from_a_long_table_comes_with_its_head():
    rows = "".join(f"| firm{number} | {number * 7} |\n" for number in range(900))
    text, _ = select(f"| Name | Revenue |\n| --- | --- |\n{rows}", "revenue of firm640", 120)
    assert "| firm640 | 4480 |" in text
    assert f"{GAP}\n\n| Name | Revenue |\n| --- | --- |\n| firm6" in text


def test_code_that_is_cut_stays_fenced():
    code = "".join(f"# comment\nvalue{number} = {number}\n" for number in range(500))
    text, _ = select(f"```\n{code}```\n", "value250", 200)
    assert "value250 = 250" in text
    assert text.count("```") == 2


def test_a_links_address_does_not_count_as_its_words():
    assert not select(f"{PROSE}[here](https://site.test/zebra)", "zebra", 200)[1]


@pytest.mark.parametrize("question", ["", "zebra", "?!"])
def test_without_a_match_the_start_is_shown(question):
    text, matched = select(PROSE, question, 300)
    assert not matched
    assert PROSE.startswith(text.removesuffix(GAP))


def test_a_selection_always_fits():
    chance = random.Random(5)
    parts = [
        "word ",
        "数据",
        "\n",
        "\n\n",
        "# H\n",
        "```\n",
        "| a |\n| --- |\n",
        "x" * 900,
        "9" * 70,
    ]
    for _ in range(30):
        page = "".join(chance.choices(parts, k=100))
        tokens = chance.randint(150, 1_000)
        text, _ = select(page, chance.choice(["word", "数据", ""]), tokens)
        assert 0 < estimate(text) <= tokens


@pytest.mark.parametrize("blank", [" ", "\n"])
def test_a_sea_of_blank_space_does_not_crowd_out_the_text(blank):
    text, _ = select(f"{blank * 9_000}island", "island", 300)
    assert "island" in text
    assert estimate(text) <= 300
