"""Checks each request that the daemon made against its operation in Discord's OpenAPI file."""

import json
import re
import sys
from pathlib import Path

from jsonschema import Draft202012Validator

spec, requests = (json.loads(Path(path).read_text()) for path in sys.argv[1:])

# The file allows unknown fields, which would let a misspelt one pass.
for schema in spec["components"]["schemas"].values():
    if "properties" in schema:
        schema.setdefault("additionalProperties", False)


def check(value: object, schema: dict[str, object]) -> None:
    Draft202012Validator({"components": spec["components"], **schema}).validate(value)


for request in requests:
    # A fixed segment such as @me goes before a parameter.
    for template in sorted(spec["paths"], key=lambda it: it.count("{")):
        if found := re.fullmatch(re.sub(r"\{(\w+)\}", r"(?P<\1>[^/]+)", template), "/" + request["path"]):
            break
    assert found, request
    path = spec["paths"][template]
    operation = path[request["method"].lower()]
    known = {it["name"]: it for it in path.get("parameters", []) + operation.get("parameters", [])}
    given = found.groupdict() | request["query"]
    assert all(name in given for name, it in known.items() if it.get("required")), request
    for name, text in given.items():
        schema = known[name]["schema"]
        check(int(text) if schema.get("type") == "integer" else text, schema)
    if "requestBody" in operation:
        kind = "multipart/form-data" if request["form"] else "application/json"
        check(request["body"], operation["requestBody"]["content"][kind]["schema"])
    else:
        assert request["body"] is None, request
