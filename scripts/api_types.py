"""Prints the API's schemas as TypeScript, against which the web console is type-checked.

python3 scripts/api_types.py http://127.0.0.1:8600 > runtime/server/web/api.d.ts
"""

import json
import sys
import urllib.request
from typing import Any

PLAIN = {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"}


def type_of(schema: Any) -> str:
    if not isinstance(schema, dict):
        return "Json"
    parts = [schema["$ref"].rsplit("/", 1)[1]] if "$ref" in schema else []
    if "enum" in schema or "const" in schema:
        parts.append(" | ".join(json.dumps(value) for value in schema.get("enum", [schema.get("const")])))
    elif "type" in schema:
        kinds = schema["type"] if isinstance(schema["type"], list) else [schema["type"]]
        parts.append(" | ".join(PLAIN.get(kind) or container(kind, schema) for kind in kinds))
    parts += [" | ".join(map(type_of, schema[key])) for key in ("oneOf", "anyOf") if key in schema]
    return parts[0] if len(parts) == 1 else " & ".join(f"({part})" for part in parts) or "Json"


def container(kind: str, schema: dict[str, Any]) -> str:
    if kind == "array":
        return f"Array<{type_of(schema.get('items'))}>"
    if "properties" not in schema:
        return f"Record<string, {type_of(schema.get('additionalProperties'))}>"
    required = schema.get("required", [])
    fields = (f"{name}{'' if name in required else '?'}: {type_of(own)}" for name, own in schema["properties"].items())
    return "{ " + "; ".join(fields) + " }"


def main(server: str) -> None:
    with urllib.request.urlopen(f"{server}/openapi.json") as reply:
        schemas = json.load(reply)["components"]["schemas"]
    print("// Made by scripts/api_types.py.\ndeclare namespace Api {")
    for name, schema in schemas.items():
        print(f"  type {name} = {type_of(schema)};")
    print("}")


if __name__ == "__main__":
    main(sys.argv[1])
