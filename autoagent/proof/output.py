"""`--output-schema`: the answer as data."""

import json
import re
from collections.abc import Mapping
from typing import Any

from autoagent.core.errors import CommandError
from autoagent.core.prompts import render
from autoagent.core.text import one_line

_FENCED = re.compile(r"```(?:json)?\s*(.*?)\s*```", re.S)


def output_of(schema: Mapping[str, Any] | None, answer: str) -> Any:
    """Raises `CommandError`, saying what to mend, if the answer does not fit."""
    if schema is None:
        return None
    from jsonschema.exceptions import best_match
    from jsonschema.validators import validator_for
    from referencing import Registry

    fenced = _FENCED.fullmatch(answer.strip())
    try:
        value = json.loads(fenced[1] if fenced else answer, parse_constant=_refuse)
        # With a registry of its own, it fetches no `$ref`.
        errors = validator_for(schema)(schema, registry=Registry()).iter_errors(value)
        if (error := best_match(errors)) is None:
            return value
        problem = f"At {error.json_path}: {one_line(error.message, 300)}."
    except (ValueError, RecursionError) as failure:
        problem = f"It is not JSON: {failure}."
    raise CommandError(render("proof.wrong_output", problem=problem, schema=json.dumps(schema)))


def _refuse(constant: str) -> None:
    raise ValueError(f"{constant} is no JSON number")
