"""The contract and upgrade tests' comparisons fail on changes and pass on additions."""

import pytest

from tests.support.releases.comparison import find_differences
from tests.support.releases.contract import find_breaking_changes
from tests.support.releases.openapi import describe_openapi

STRING = {"type": "string"}
OPERATION = ("paths", "/videos", "post")
LIMIT = (*OPERATION, "parameters", 0)
REQUEST, RESPONSE = (("components", "schemas", name) for name in ("Request", "Response"))
REMOVED = object()


def build_document():
    def build_content(name):
        return {"content": {"application/json": {"schema": {"$ref": f"#/schemas/{name}"}}}}

    limit = {"type": "integer", "default": 10, "maximum": 200}
    operation = {
        "operationId": "add_video",
        "tags": ["Videos"],
        "parameters": [{"name": "limit", "in": "query", "schema": limit}],
        "requestBody": build_content("Request"),
        "responses": {"200": build_content("Response")},
    }
    fields = {"id": STRING, "status": STRING | {"enum": ["ready", "failed"]}}
    schemas = {
        "Request": {"type": "object", "properties": {"title": STRING}},
        "Response": {"type": "object", "properties": fields, "required": ["id"]},
    }
    return {"paths": {"/videos": {"post": operation}}, "components": {"schemas": schemas}}


@pytest.mark.parametrize(
    ("path", "value", "is_breaking"),
    [
        (OPERATION, REMOVED, True),
        ((*OPERATION, "operationId"), "create_video", True),
        ((*LIMIT, "name"), "count", True),
        ((*LIMIT, "required"), True, True),
        ((*LIMIT, "schema", "default"), 20, True),
        ((*LIMIT, "schema", "maximum"), 100, True),
        ((*LIMIT, "schema", "maximum"), 500, False),
        ((*REQUEST, "required"), ["title"], True),
        ((*REQUEST, "properties", "new"), STRING, False),
        (RESPONSE, REMOVED, True),
        ((*RESPONSE, "required"), [], True),
        ((*RESPONSE, "required"), ["id", "status"], False),
        ((*RESPONSE, "properties", "id"), REMOVED, True),
        ((*RESPONSE, "properties", "id"), {"type": "integer"}, True),
        ((*RESPONSE, "properties", "id"), {"anyOf": [STRING, {"type": "null"}]}, True),
        ((*RESPONSE, "properties", "status", "enum"), ["ready"], True),
        ((*RESPONSE, "properties", "status", "enum"), ["new", "ready", "failed"], False),
    ],
)
def test_only_breaking_changes_are_reported(path, value, is_breaking):
    parent = document = build_document()
    for key in path[:-1]:
        parent = parent[key]
    if value is REMOVED:
        del parent[path[-1]]
    else:
        parent[path[-1]] = value
    released, current = dict(describe_openapi(build_document())), dict(describe_openapi(document))
    assert bool(list(find_breaking_changes(released, current))) == is_breaking


@pytest.mark.parametrize(
    ("actual", "difference_count"),
    [
        ([{"id": "a", "score": 0.50001, "new": 1}], 0),
        ([{"id": "b", "score": 0.501}], 2),
        ([{"id": "a", "score": float("nan")}], 1),
        ([{"id": "a"}], 1),
        ([], 1),
    ],
)
def test_response_differences_are_reported(actual, difference_count):
    assert len(list(find_differences([{"id": "a", "score": 0.5}], actual))) == difference_count
