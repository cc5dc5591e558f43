"""Holding exchanges with the GitHub stand-in to GitHub's own OpenAPI description."""

import json
import os
import re
import sys
from functools import cache
from pathlib import Path

import pytest
from jsonschema import Draft4Validator

from tests.support.coding import leave_out_of_quick_runs

_FILE = Path(sys.prefix, "github-openapi/package/generated/api.github.com.json")
# The description leaves these out, though any route may give them.
_ANYWHERE = (401, 403, 404)


@cache
def _description():
    leave_out_of_quick_runs("GitHub's OpenAPI")
    if not _FILE.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)("GitHub's OpenAPI is not fetched")
    return json.loads(_FILE.read_text())


def faults_in(exchanges):
    """An answer may leave fields out. Whatever is asked or answered has to be described."""
    return sorted(
        {f"{each[0]} {each[1]}: {fault}" for each in exchanges for fault in _faults(*each)}
    )


def _faults(method, path, query, body, status, answer):
    paths = _description()["paths"]
    fitting = [each for each in paths if re.fullmatch(re.sub(r"{\w+}", "[^/]+", each), path)]
    fitting = sorted((e for e in fitting if method.lower() in paths[e]), key=lambda e: e.count("{"))
    if not fitting:
        yield "no such route"
        return
    route = paths[fitting[0]][method.lower()]
    known = {each["name"]: each for each in map(_resolved, route.get("parameters", ()))}
    for name, value in query.items():
        if name not in known or value not in known[name]["schema"].get("enum", [value]):
            yield f"no parameter {name}={value}"
    if body is not None:
        yield from _mismatches(route["requestBody"], body, is_whole=True)
    if described := route["responses"].get(str(status)):
        yield from _mismatches(described, answer, is_whole=False) if answer is not None else ()
    elif status not in _ANYWHERE:
        yield f"no status {status}"


def _mismatches(described, value, *, is_whole):
    schema = _strict(_resolved(described)["content"]["application/json"]["schema"], is_whole)
    return (error.message[:200] for error in Draft4Validator(schema).iter_errors(value))


def _resolved(part):
    if "$ref" not in part:
        return part
    _, _, kind, name = part["$ref"].split("/")
    return _description()["components"][kind][name]


def _strict(schema, is_whole, *, closed=True):
    """As plain JSON Schema, in which an object has no fields but those described."""
    schema = _resolved(schema)
    plain = {k: schema[k] for k in ("type", "enum", *["required"] * is_whole) if k in schema}
    if "properties" in schema:
        plain["properties"] = {k: _strict(v, is_whole) for k, v in schema["properties"].items()}
        plain["additionalProperties"] = not closed
    if "items" in schema:
        plain["items"] = _strict(schema["items"], is_whole)
    if choices := schema.get("oneOf") or schema.get("anyOf"):
        plain["anyOf"] = [_strict(each, is_whole) for each in choices]
    if "allOf" in schema:
        plain["allOf"] = [_strict(each, is_whole, closed=False) for each in schema["allOf"]]
    return {"anyOf": [plain, {"type": "null"}]} if schema.get("nullable") else plain
