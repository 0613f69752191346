"""Adds the error responses and the security scheme, which FastAPI cannot infer, to OpenAPI."""

from typing import Any

from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from videotovecs.api.problem_details import PROBLEM_MEDIA_TYPE, ProblemDetails
from videotovecs.api.route_policy import Access, get_endpoint_policy


class DocumentedApp(FastAPI):
    def openapi(self) -> dict[str, Any]:
        document = super().openapi()  # Cached, until a route is added.
        if "ProblemDetails" not in document["components"]["schemas"]:
            self._complete_document(document)
        return document

    def _complete_document(self, document: dict[str, Any]) -> None:
        components = document["components"]
        for unused_name in ("HTTPValidationError", "ValidationError"):
            del components["schemas"][unused_name]
        components["schemas"]["ProblemDetails"] = ProblemDetails.model_json_schema()
        components["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        error_body = {"schema": {"$ref": "#/components/schemas/ProblemDetails"}}
        public_operation_ids = {
            route.name
            for route in iter_route_contexts(self.routes)
            if get_endpoint_policy(route.endpoint).access == Access.PUBLIC
        }
        for path_item in document["paths"].values():
            for operation in path_item.values():
                is_public = operation["operationId"] in public_operation_ids
                operation["security"] = [] if is_public else [{"key": []}, {}]
                operation["responses"].pop("422", None)
                operation["responses"]["default"] = {
                    "description": "An error.",
                    "content": {PROBLEM_MEDIA_TYPE: error_body},
                }
