import pytest

from autoagent.core.address_keys import key_of, keys_in, keys_of_page


@pytest.mark.parametrize(
    ("text", "address"),
    [
        ("See https://a.test/x.", "https://a.test/x"),
        ("(see [it](https://a.test/x_(y)))", "https://a.test/x_(y)"),
        ("[it](https://a.test/x_%28y%29)", "https://a.test/x_(y)"),
        ("7,https://a.test/x,https://b.test/y,9", "https://b.test/y"),
        ("7;https://a.test/x?ids=1,2;9", "https://a.test/x?ids=1,2"),
        ('{"u": "https:\\/\\/a.test\\/x"}', "https://a.test/x"),
        ("<loc>https://a.test/?a=1&amp;b=2</loc>", "https://a.test/?a=1&b=2"),
        ("请看https://a.test/价格。", "https://a.test/%E4%BB%B7%E6%A0%BC"),
        ("Look at a.test/prices, please", "https://www.a.test/prices/"),
        ("https://a.test/doc#part", "https://a.test/doc"),
        ("https://a.test/ann/tool", "https://a.test/ann/tool.git"),
    ],
)
def test_an_address_is_known_as_people_write_it(text, address):
    assert key_of(address) in keys_in(text)


@pytest.mark.parametrize(
    "address",
    [
        "https://a.test/doc?4711",
        "https://a.test/doc#4711",
        "https://4711@a.test/doc",
        "https://4711.a.test/doc",
        "https://a.test:4711/doc",
        "https://a.test/dOC",
        "https://a.test/d%6Fc",
        "https://a.test/doc///",
        "https://a.test/4711/../doc",
    ],
)
def test_no_spelling_that_can_carry_data_is_the_same_address(address):
    assert key_of(address) not in keys_in("https://a.test/doc")


def test_a_page_gives_its_relative_links_and_no_echo_of_the_request():
    page = '{"next": "/items?page=2"} [up](../top.md) https://b.test/4711 https://c.test/'
    keys = keys_of_page(page, "https://a.test/api/items", ["c.test or https%3A//b.test/4711"])
    wanted = ("https://a.test/items?page=2", "https://a.test/top.md", "https://c.test")
    assert set(keys) == set(map(key_of, wanted))
    assert not keys_of_page("https://b.test/find?q=pay+4711", sent=["pay 4711"])
