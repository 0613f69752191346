"""Rejects a URL with the NUL character, which Postgres does not accept in text."""

from starlette.types import ASGIApp, Receive, Scope, Send

from videotovecs.api.problem_details import HttpError, build_error_response


class UrlValidationMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and ("\0" in scope["path"] or b"%00" in scope["query_string"]):
            error = HttpError(422, "invalid_request", "A URL cannot contain the NUL character.")
            return await build_error_response(error)(scope, receive, send)
        return await self._app(scope, receive, send)
