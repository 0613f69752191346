"""Relative redirects. Behind a TLS proxy, the public scheme and host are not known."""

from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send


class RelativeRedirectMiddleware:
    """Removes the scheme and the host from the router's trailing-slash redirects."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def rewrite_location(message: Message) -> None:
            if message["type"] == "http.response.start" and message["status"] == 307:
                headers = MutableHeaders(scope=message)
                url = urlsplit(headers["Location"])
                # A path that starts with two slashes would name another host.
                path = f"/{url.path.lstrip('/')}"
                headers["Location"] = url._replace(scheme="", netloc="", path=path).geturl()
            await send(message)

        return await self._app(scope, receive, rewrite_location)
