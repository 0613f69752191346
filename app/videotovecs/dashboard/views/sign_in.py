"""Exchanging a key for the session cookie, and deleting the cookie."""

import base64
import hashlib
import re
from importlib.resources import files
from typing import Annotated
from urllib.parse import parse_qsl

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import RedirectResponse

from videotovecs.api.dependencies import AppContextDep, SessionCookieDep
from videotovecs.api.middleware.auth import is_valid_key
from videotovecs.api.route_policy import Access, RoutePolicy
from videotovecs.api.session_cookie import SESSION_LIFETIME_S, SIGN_IN_PATH
from videotovecs.dashboard.rendering import render_template

router = APIRouter()

# The static files need a key too, so this page inlines its styles and its icon.
_STATIC_DIRECTORY = files("videotovecs.dashboard") / "static"
_CSS = "".join(
    (_STATIC_DIRECTORY / name).read_text("utf-8") for name in ("base.css", "sign_in.css")
)
_CSS_HASH = base64.b64encode(hashlib.sha256(_CSS.encode()).digest()).decode()
_ICON_BASE64 = base64.b64encode((_STATIC_DIRECTORY / "icon.svg").read_bytes()).decode()
_LOCAL_URL = re.compile(r"/(?![/\\])[!-~]*")
"""A path on this host. Browsers read a leading `//` or `/\\` as another host."""


@router.get(SIGN_IN_PATH, name="sign_in_page")
@RoutePolicy(access=Access.SAME_ORIGIN, is_page=True)
def render_sign_in(request: Request, context: AppContextDep) -> Response:
    if context.settings.api_keys or context.settings.read_keys:
        return _render_form(request, is_rejected=False)
    return RedirectResponse("/", 303)


@router.post(SIGN_IN_PATH)
@RoutePolicy(access=Access.SAME_ORIGIN, is_page=True)
async def sign_in(
    request: Request,
    context: AppContextDep,
    session_cookie: SessionCookieDep,
    next_url: Annotated[str, Query(alias="next")] = "/",
) -> Response:
    form = dict(parse_qsl((await request.body()).decode(errors="replace")))
    key = form.get("key", "").strip()
    if not is_valid_key(key.encode(), context.settings.api_keys + context.settings.read_keys):
        return _render_form(request, is_rejected=True)
    response = RedirectResponse(next_url if _LOCAL_URL.fullmatch(next_url) else "/", 303)
    response.set_cookie(
        session_cookie.name,
        session_cookie.create_value(key),
        max_age=SESSION_LIFETIME_S,
        httponly=True,
        samesite="lax",
        # Behind a proxy that terminates TLS, only the Origin header has the public scheme.
        secure=request.headers.get("origin", str(request.url)).startswith("https:"),
    )
    return response


@router.post("/ui/sign-out")
@RoutePolicy(access=Access.READ, is_page=True)
def sign_out(session_cookie: SessionCookieDep) -> Response:
    response = RedirectResponse(SIGN_IN_PATH, 303)
    response.delete_cookie(session_cookie.name, httponly=True)
    return response


def _render_form(request: Request, *, is_rejected: bool) -> Response:
    return render_template(
        request,
        "sign_in.html",
        status_code=403 if is_rejected else 200,
        style_source=f"'sha256-{_CSS_HASH}'",
        css=_CSS,
        icon_url=f"data:image/svg+xml;base64,{_ICON_BASE64}",
        is_rejected=is_rejected,
    )
