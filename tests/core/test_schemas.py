import json
from dataclasses import dataclass
from enum import Enum

from autoagent.core.commands import command
from autoagent.core.schemas import inlined


class Colour(Enum):
    RED = "red"
    BLUE = "blue"


@dataclass
class Branch:
    length: int
    twigs: list["Branch"] | None = None


def test_a_signature_shows_choices_and_fields_even_of_a_recursive_type():
    @command(effect="read")
    def paint(colour: Colour, branch: Branch):
        """Paint it."""

    fields = "{length: integer, twigs?: list[object]}"
    assert paint.signature == f'paint(colour: "red"|"blue", branch: {fields})'
    assert "$" not in json.dumps(paint.schema)
    bound = paint.bind({"colour": "red", "branch": {"length": 2, "twigs": [{"length": 1}]}})
    assert bound == {"colour": Colour.RED, "branch": Branch(2, [Branch(1)])}


def test_definitions_that_multiply_stay_small():
    def level(number):
        return {"properties": {name: {"$ref": f"#/$defs/{number + 1}"} for name in "abcdefgh"}}

    schema = {**level(0), "$defs": {str(number): level(number) for number in range(1, 40)}}
    assert len(json.dumps(inlined(schema))) < 50_000
