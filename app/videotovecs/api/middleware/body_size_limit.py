"""Rejects a body over its route's limit: by Content-Length, and again while it is read."""

from typing import NamedTuple

from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from videotovecs.api.content_types import has_json_body, has_multipart_body
from videotovecs.api.exception_handlers import map_exception
from videotovecs.api.problem_details import build_error_response
from videotovecs.api.route_policy import get_request_policy
from videotovecs.exceptions import TooLargeError
from videotovecs.services.videos.uploads import build_too_large_error
from videotovecs.settings import Settings

MAX_FIELD_BYTES = 1024**2
"""The limit for a JSON body, or for the form fields around a file, in addition to metadata."""


class _BodyLimit(NamedTuple):
    max_bytes: int
    error: TooLargeError


class BodySizeLimitMiddleware:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        headers = Headers(scope=scope)
        limit = self._get_limit(scope, headers)
        if int(headers.get("content-length", 0)) > limit.max_bytes:
            response = build_error_response(map_exception(limit.error), {"Connection": "close"})
            return await response(scope, receive, send)
        received_bytes = 0

        async def receive_within_limit() -> Message:
            nonlocal received_bytes
            message = await receive()
            received_bytes += len(message.get("body", b""))
            if received_bytes > limit.max_bytes:
                raise limit.error
            return message

        return await self._app(scope, receive_within_limit, send)

    def _get_limit(self, scope: Scope, headers: Headers) -> _BodyLimit:
        policy = get_request_policy(scope)
        max_field_bytes = MAX_FIELD_BYTES + self._settings.max_metadata_bytes
        if policy.file_size_setting is None or (policy.accepts_json and has_json_body(headers)):
            detail = f"The body exceeds the limit of {max_field_bytes} bytes."
            return _BodyLimit(max_field_bytes, TooLargeError("too_large", detail))
        max_file_bytes = getattr(self._settings, policy.file_size_setting)
        return _BodyLimit(
            max_file_bytes + (max_field_bytes if has_multipart_body(headers) else 0),
            build_too_large_error(max_file_bytes, policy.file_size_setting),
        )
