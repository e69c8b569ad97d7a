"""Reading the JSON Schema that a run's answer must fit."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from autoagent.config.sources import read_text
from autoagent.core.errors import UsageError
from autoagent.core.text import one_line

MAX_CHARACTERS = 20_000


def load_schema(given: Mapping[str, Any] | str | os.PathLike[str]) -> dict[str, Any]:
    from jsonschema import SchemaError
    from jsonschema.validators import validator_for
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    name = "The output schema" if isinstance(given, Mapping) else str(given)
    try:
        if isinstance(given, Mapping):
            schema = json.loads(json.dumps(dict(given)))
        else:
            text = read_text(Path(given).expanduser(), "the output schema")
            schema = json.loads(text.replace("\N{NO-BREAK SPACE}", " "))
        if not isinstance(schema, dict) or not isinstance(schema.get("$schema", ""), str):
            raise UsageError(f'{name} must hold a JSON Schema, such as {{"type": "object"}}.')
        if len(json.dumps(schema, ensure_ascii=False)) > MAX_CHARACTERS:
            raise UsageError(
                f"{name} is over {MAX_CHARACTERS:,} characters. The model must read it."
            )
        validator_for(schema).check_schema(schema)
        resolver = Registry[Any]().resolver_with_root(DRAFT202012.create_resource(schema))
        for reference in _references(schema):
            resolver.lookup(reference)
    except json.JSONDecodeError as error:
        raise UsageError(f"{name}, line {error.lineno}: this is not JSON ({error.msg}).") from None
    except SchemaError as error:
        problem = one_line(error.message, 200)
        raise UsageError(f"{name} is no JSON Schema. At {error.json_path}: {problem}.") from None
    except Unresolvable as error:
        raise UsageError(f'{name} refers to "{error.ref}", which it does not hold.') from None
    except RecursionError:
        raise UsageError(f"{name} is nested too deep.") from None
    except (TypeError, ValueError) as error:
        raise UsageError(f"{name} is not JSON: {error}.") from None
    return schema


def _references(schema: object) -> Iterator[str]:
    if isinstance(schema, dict) and isinstance(schema.get("$ref"), str):
        yield schema["$ref"]
    if isinstance(schema, dict | list):
        for part in schema.values() if isinstance(schema, dict) else schema:
            yield from _references(part)
