"""Holding a subtask's answer to the type that its caller asked for."""

import json
import re
from typing import Any

from .channel import to_json

_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.S)
_SHOWN_PROBLEMS = 5


class Expected:
    """A `return_type`. `None` asks for text, but lets `agent.finish` hand back anything."""

    def __init__(self, return_type: Any) -> None:
        if isinstance(return_type, str | int | list | tuple | dict | set):
            raise TypeError(
                "return_type must be a type, such as int, list[str] or a pydantic model, "
                f"not {return_type!r}."
            )
        self._type = return_type
        self.name = return_type.__name__ if type(return_type) is type else str(return_type)
        self.schema: str | None = None
        self.needs_code = False
        """No JSON stands for the type, so only `agent.finish` can answer."""
        if return_type in (None, str):
            return
        import pydantic
        from pydantic.json_schema import GenerateJsonSchema

        class Untitled(GenerateJsonSchema):
            """A field's title only repeats its name, in each subtask's request."""

            def field_title_should_be_set(self, schema: Any) -> bool:
                return False

        try:
            self._adapter = pydantic.TypeAdapter(return_type)
            schema = self._adapter.json_schema(schema_generator=Untitled)
            self.schema = json.dumps(schema, ensure_ascii=False)
        except (pydantic.PydanticSchemaGenerationError, pydantic.PydanticInvalidForJsonSchema):
            self.needs_code = True
            if not hasattr(self, "_adapter"):
                anything = pydantic.ConfigDict(arbitrary_types_allowed=True)
                self._adapter = pydantic.TypeAdapter(return_type, config=anything)

    def parse(self, answer: str) -> Any:
        """The value of a `task_complete` answer. Raises `TypeError`, saying what is wrong."""
        if self.needs_code:
            raise TypeError(f"The answer must be a {self.name}: call agent.finish(value) in code.")
        if self.schema is None:
            return answer
        text = fenced[1] if (fenced := _FENCED.fullmatch(answer)) else answer
        try:
            json.loads(text)
        except ValueError:
            try:  # A choice or a date often comes without its quotes.
                return self._adapter.validate_json(json.dumps(text.strip()), strict=True)
            except ValueError:
                pass
        try:
            return self._adapter.validate_json(text, strict=True)
        except ValueError as error:
            raise TypeError(
                f"{_problems(error)} Answer with only JSON that fits this schema: {self.schema}"
            ) from None

    def check(self, value: Any) -> Any:
        """The value of an `agent.finish` answer. Raises `TypeError`, saying what is wrong."""
        if self._type is None or (self._type is str and isinstance(value, str)):
            return value
        if self._type is str:
            raise TypeError(f"The answer must be a str, not {type(value).__name__}.")
        try:
            return self._adapter.validate_python(value, strict=True)
        except ValueError as error:
            if self.needs_code:
                raise TypeError(_problems(error)) from None
        # As JSON, a dict may stand for a model, and a numpy number for an int.
        try:
            return self._adapter.validate_json(to_json(value), strict=True)
        except ValueError as error:
            raise TypeError(f"{_problems(error)} It must fit this schema: {self.schema}") from None


def _problems(error: Any) -> str:
    found = error.errors() if hasattr(error, "errors") else [{"loc": (), "msg": error}]
    problems = [
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg']}".removeprefix(": ")
        for problem in found[:_SHOWN_PROBLEMS]
    ]
    return f"The answer has the wrong type: {'; '.join(problems)}."
