"""Authentication and authorization, from the headers alone."""

import hmac
from collections.abc import Sequence
from urllib.parse import urlencode

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from videotovecs.api.problem_details import HttpError, build_error_response
from videotovecs.api.route_policy import Access, get_request_policy
from videotovecs.api.session_cookie import SIGN_IN_PATH, SessionCookie
from videotovecs.api.signed_urls import UrlSigner
from videotovecs.network import is_loopback
from videotovecs.settings import Settings

_SAFE_METHODS = {"GET", "HEAD"}


class AuthMiddleware:
    """Sets `can_write` and `has_session` in the request's state."""

    def __init__(
        self, app: ASGIApp, settings: Settings, url_signer: UrlSigner, session_cookie: SessionCookie
    ) -> None:
        self._app, self._settings = app, settings
        self._url_signer, self._session_cookie = url_signer, session_cookie

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or get_request_policy(scope).access == Access.PUBLIC:
            return await self._app(scope, receive, send)
        request = Request(scope)
        has_keys = bool(self._settings.api_keys or self._settings.read_keys)
        request.state.can_write, request.state.has_session = not has_keys, False
        if error := self._check_credentials(request) if has_keys else self._check_origin(request):
            return await _build_denial_response(request, error)(scope, receive, send)
        if request.state.has_session:
            send = _add_resource_policy(send)
        return await self._app(scope, receive, send)

    def _check_credentials(self, request: Request) -> HttpError | None:
        access, query = get_request_policy(request.scope).access, request.query_params
        if access == Access.SAME_ORIGIN:
            detail = "Sign in on this server's own page."
            return (
                None if _is_first_party(request) else HttpError(403, "origin_not_allowed", detail)
            )
        has_signature = access == Access.READ_OR_SIGNED_URL and "signature" in query
        if has_signature and self._url_signer.verify_signature(
            request.scope["path"], query.get("expires", ""), query["signature"]
        ):
            return None
        key = self._get_key(request)
        if is_valid_key(key, self._settings.api_keys):
            request.state.can_write = True
            return None
        if is_valid_key(key, self._settings.read_keys):
            is_read = access == Access.READ or request.method in _SAFE_METHODS
            detail = "This key may only read. Use one of VIDEOTOVECS_API_KEYS."
            return None if is_read else HttpError(403, "read_only_key", detail)
        if has_signature:
            detail = "This media URL has expired or was modified. Request a new one from the API."
            return HttpError(401, "invalid_signature", detail)
        detail = "Send a valid key, as the header Authorization: Bearer KEY."
        return HttpError(401, "unauthorized", detail)

    def _get_key(self, request: Request) -> bytes:
        """Return the bearer token, or else the key for which the session cookie was issued."""
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() == "bearer":
            return token.strip().encode("latin-1")  # Restores the header's original bytes.
        cookie_value = request.cookies.get(self._session_cookie.name, "")
        key = self._session_cookie.find_key(cookie_value) if _is_first_party(request) else None
        request.state.has_session = key is not None
        return (key or "").encode()

    def _check_origin(self, request: Request) -> HttpError | None:
        """Without keys, reject DNS rebinding and cross-site requests from the user's browser."""
        host, origin = request.headers.get("host", ""), request.headers.get("origin")
        hostname = host[1:].partition("]")[0] if host.startswith("[") else host.partition(":")[0]
        if not is_loopback(hostname):
            detail = "Without VIDEOTOVECS_API_KEYS, only requests to localhost are accepted."
            return HttpError(403, "host_not_allowed", detail)
        if origin not in {None, f"http://{host}", *self._settings.cors_origins}:
            detail = "Pages from this origin may not call the API. See VIDEOTOVECS_CORS_ORIGINS."
            return HttpError(403, "origin_not_allowed", detail)
        return None


def is_valid_key(candidate: bytes, keys: Sequence[str]) -> bool:
    """It compares all of `keys`, each in constant time."""
    return sum(hmac.compare_digest(candidate, key.encode()) for key in keys) > 0


def _is_page_request(request: Request) -> bool:
    accepts_html = "text/html" in request.headers.get("accept", "")
    return accepts_html and get_request_policy(request.scope).is_page


def _is_first_party(request: Request) -> bool:
    """Whether the user or one of our pages initiated it. SameSite alone admits other ports."""
    is_safe = request.method in _SAFE_METHODS
    if site := request.headers.get("sec-fetch-site"):
        is_navigation = is_safe and request.headers.get("sec-fetch-dest") == "document"
        return site in {"same-origin", "none"} or (is_navigation and _is_page_request(request))
    # Browsers send Sec-Fetch-Site only over HTTPS and to localhost, but Origin with every write.
    origin, host = request.headers.get("origin"), request.headers.get("host")
    return is_safe if origin is None else origin in {f"http://{host}", f"https://{host}"}


def _add_resource_policy(send: Send) -> Send:
    """Forbid cross-origin embedding, which `_is_first_party` cannot detect over plain HTTP."""

    async def send_with_header(message: Message) -> None:
        if message["type"] == "http.response.start":
            MutableHeaders(scope=message)["Cross-Origin-Resource-Policy"] = "same-origin"
        await send(message)

    return send_with_header


def _build_denial_response(request: Request, error: HttpError) -> Response:
    if error.status != 401 or not _is_page_request(request):
        return build_error_response(error)
    requested_url = f"{request.scope['path']}?{request.scope['query_string'].decode('latin-1')}"
    next_url = requested_url.rstrip("?") if request.method == "GET" else "/"
    return RedirectResponse(f"{SIGN_IN_PATH}?{urlencode({'next': next_url})}", 303)
