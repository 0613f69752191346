"""Sends the 500 response from inside the middleware that adds CORS headers and X-Request-Id.

Starlette's own handler for `Exception` runs outside all middleware.
"""

from starlette.types import ASGIApp, Message, Receive, Scope, Send

from videotovecs.api.exception_handlers import map_exception
from videotovecs.api.problem_details import build_error_response


class UnhandledErrorMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_started = False

        async def track_start(message: Message) -> None:
            nonlocal has_started
            has_started = True
            await send(message)

        try:
            await self._app(scope, receive, track_start)
        except Exception as error:
            if has_started or scope["type"] != "http":
                raise
            await build_error_response(map_exception(error))(scope, receive, send)
