"""Small, flat JSON Schemas for tools, and the repairs that a schema allows in a model's arguments."""

from contextlib import suppress
from typing import Any

import msgspec

Schema = dict[str, Any]


def schema_of(struct: type[Any]) -> Schema:
    """The schema without references, titles, defaults or nulls: every provider takes it, and it costs few tokens."""
    full = msgspec.json.schema(struct)

    def flatten(node: Schema) -> Schema:
        if "$ref" in node:
            target = full["$defs"][node["$ref"].rpartition("/")[2]]
            node = {k: v for k, v in target.items() if k != "description"} | node
        options = [option for option in node.get("anyOf", ()) if option != {"type": "null"}]
        flat = {k: v for k, v in node.items() if k not in ("$ref", "$defs", "anyOf", "title", "default") and v != []}
        if len(options) == 1:
            return flatten(options[0]) | flat
        if options:
            flat["anyOf"] = [flatten(option) for option in options]
        if "enum" in flat and all(isinstance(value, str) for value in flat["enum"]):
            flat["type"] = "string"
        if "properties" in flat:
            flat["properties"] = {name: flatten(child) for name, child in flat["properties"].items()}
        if isinstance(flat.get("items"), dict):
            flat["items"] = flatten(flat["items"])
        return flat

    return flatten(full)


def coerce(value: Any, schema: Any) -> Any:
    """Undo the ways in which models misquote JSON, only where the schema leaves no doubt of the meaning."""
    kind = schema.get("type") if isinstance(schema, dict) else None
    if kind in ("array", "object") and isinstance(value, str):
        with suppress(msgspec.DecodeError, UnicodeError, RecursionError):
            value = msgspec.json.decode(value)
    if kind in ("integer", "number", "boolean") and isinstance(value, str):
        with suppress(msgspec.DecodeError, UnicodeError):
            return msgspec.json.decode(value, type=bool if kind == "boolean" else int | float)
    if kind == "string" and isinstance(value, dict | list):
        return msgspec.json.format(msgspec.json.encode(value)).decode() + "\n"
    if kind == "array":
        return [coerce(item, schema.get("items")) for item in (value if isinstance(value, list) else [value])]
    if kind == "object" and isinstance(value, dict) and (known := schema.get("properties")):
        required = schema.get("required", ())
        return {k: coerce(v, known.get(k)) for k, v in value.items() if v is not None or k in required}
    return value
