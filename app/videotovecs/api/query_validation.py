"""Rejects query parameters that would be ignored, such as `?dryrun=true`."""

from collections import Counter
from difflib import get_close_matches

from fastapi import Request

from videotovecs.api.route_policy import Access, get_request_policy
from videotovecs.exceptions import InvalidInputError

_MIN_SUGGESTION_SIMILARITY = 0.75
"""The `difflib` ratio from which an unknown name counts as a misspelling of a declared one."""


async def validate_query(request: Request) -> None:
    """Names that start with `_` are ignored, so that clients can add a cache buster."""
    if not request.query_params:
        return
    method = "get" if request.method == "HEAD" else request.method.lower()
    operation = request.app.openapi()["paths"][request.scope["route"].path][method]
    schemas_by_name = {
        parameter["name"]: parameter["schema"]
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "query"
    }
    accepted_names = set(schemas_by_name)
    if get_request_policy(request.scope).access == Access.READ_OR_SIGNED_URL:
        accepted_names |= {"expires", "signature"}
    if "202" in operation["responses"]:  # Every request for background work accepts `wait`.
        accepted_names.add("wait")
    for name, count in Counter(name for name, _ in request.query_params.multi_items()).items():
        if name in schemas_by_name and count > 1 and schemas_by_name[name].get("type") != "array":
            raise InvalidInputError("invalid_request", f"{name}: It was given twice.")
        if name not in accepted_names and not name.startswith("_"):
            hint = _build_hint(name, list(schemas_by_name), has_body="requestBody" in operation)
            detail = f"{name}: There is no such query parameter. {hint}"
            raise InvalidInputError("invalid_request", detail)


def _build_hint(name: str, declared_names: list[str], *, has_body: bool) -> str:
    if matches := get_close_matches(name.lower(), declared_names, 1, _MIN_SUGGESTION_SIMILARITY):
        return f"Did you mean {matches[0]}?"
    hint = f"This endpoint takes {', '.join(declared_names) or 'none'}."
    return f"{hint} Fields go in the body." if has_body else hint
