"""A request id, a log line and a latency observation for each request."""

import logging
import secrets
import time

from prometheus_client import Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from videotovecs.logging_config import bind_log_fields

logger = logging.getLogger(__name__)

REQUEST_LATENCY = Histogram(
    "videotovecs_request_seconds", "Request latency.", ["operation", "status"]
)
_REQUEST_ID_BYTES = 8


class RequestLoggingMiddleware:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request_id, start_s, status = secrets.token_hex(_REQUEST_ID_BYTES), time.perf_counter(), 500

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-Id"], headers["X-Content-Type-Options"] = request_id, "nosniff"
            await send(message)

        with bind_log_fields(request_id=request_id):
            try:
                return await self._app(scope, receive, send_with_headers)
            finally:
                _record_request(scope, status, time.perf_counter() - start_s)


def _record_request(scope: Scope, status: int, duration_s: float) -> None:
    operation = getattr(scope.get("route"), "name", "none")
    REQUEST_LATENCY.labels(operation, status).observe(duration_s)
    # Only writes and errors are logged, without the query string: it may contain a signature.
    if scope["method"] != "GET" or (status >= 400 and operation != "get_ready"):
        fields = {"status": status, "ms": round(duration_s * 1000)} | scope.get("path_params", {})
        logger.info("%s %r", scope["method"], scope["path"], extra=fields)
