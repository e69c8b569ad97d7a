"""JSON schemas as a prompt needs them: without references, and in few words."""

import json
from collections.abc import Iterator, Mapping
from typing import Any

# Past these, and where a type contains itself, a reference becomes a plain "object".
_MOST_REFERENCES = 100
_DEEPEST = 20
_MOST_NAMED = 12
_FACTS = ("default", "format", "pattern", "minimum", "maximum")


def inlined(schema: Mapping[str, Any]) -> Mapping[str, Any]:
    """The schema with each of its `$defs` written out where it is used."""
    if not isinstance(definitions := schema.get("$defs"), Mapping):
        return schema
    left = _MOST_REFERENCES

    def expand(node: Any, inside: tuple[str, ...], depth: int) -> Any:
        nonlocal left
        if isinstance(node, list):
            return [expand(item, inside, depth + 1) for item in node] if depth < _DEEPEST else []
        if not isinstance(node, Mapping):
            return node
        if depth >= _DEEPEST:
            return {}
        if not isinstance(reference := node.get("$ref"), str):
            return {key: expand(value, inside, depth + 1) for key, value in node.items()}
        target = definitions.get(reference.removeprefix("#/$defs/"))
        if reference in inside or not left or not isinstance(target, Mapping):
            target = {"type": "object"}
        else:
            left -= 1
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return expand({**target, **beside}, (*inside, reference), depth)

    return {key: expand(value, (), 0) for key, value in schema.items() if key != "$defs"}


def fields_text(schema: Mapping[str, Any]) -> str:
    """Such as `file, start_line?: integer`; an unmarked field is text."""
    required, parts = schema.get("required"), []
    for name, field in (schema.get("properties") or {}).items():
        kind = _type_name(field)
        optional = "" if isinstance(required, list) and name in required else "?"
        parts.append(name + optional + ("" if kind == "string" else f": {kind}"))
    return ", ".join(parts)


def field_notes(schema: object, path: str = "") -> Iterator[str]:
    """A line for each field, at any depth, of which `fields_text` leaves something unsaid."""
    if not isinstance(schema, Mapping):
        return
    facts = {name: schema[name] for name in _FACTS if schema.get(name) is not None}
    if len(choices := schema.get("enum") or ()) > _MOST_NAMED:
        facts["enum"] = choices
    said = [schema.get("description"), facts and json.dumps(facts, ensure_ascii=False)]
    if path and any(said):
        yield f"{path}: {' '.join(str(part) for part in said if part)}"
    for name, field in (schema.get("properties") or {}).items():
        yield from field_notes(field, f"{path}.{name}" if path else name)
    yield from field_notes(schema.get("items"), f"{path}[]")
    for combinator in ("anyOf", "oneOf", "allOf"):
        for option in schema.get(combinator) or ():
            yield from field_notes(option, path)


def admits_null(schema: Mapping[str, Any]) -> bool:
    if options := schema.get("anyOf") or schema.get("oneOf"):
        return any(isinstance(option, Mapping) and admits_null(option) for option in options)
    kind = schema.get("type", "null")
    return (kind == "null" or "null" in kind) and None in schema.get("enum", [None])


def _type_name(schema: object) -> str:
    if not isinstance(schema, Mapping):
        return "any"
    if "enum" in schema:
        return "|".join(json.dumps(c, ensure_ascii=False) for c in schema["enum"][:_MOST_NAMED])
    if "anyOf" in schema:
        return "|".join(name for name in map(_type_name, schema["anyOf"]) if name != "null")
    if isinstance(fields := schema.get("properties"), Mapping) and 0 < len(fields) <= _MOST_NAMED:
        return f"{{{fields_text(schema)}}}"
    kind = schema.get("type", "object" if "$ref" in schema else "any")
    if kind == "array":
        return f"list[{_type_name(schema.get('items'))}]"
    return "|".join(kind) if isinstance(kind, list) else str(kind)
