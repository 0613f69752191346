"""Renders a template, or an error, as a page with its security headers."""

from collections.abc import Callable, Coroutine
from typing import Any
from urllib.parse import urlencode

from fastapi import Request, Response
from fastapi.responses import HTMLResponse
from fastapi.routing import APIRoute
from jinja2 import Environment, PackageLoader, StrictUndefined

from videotovecs.api.exception_handlers import map_exception
from videotovecs.dashboard.template_filters import TEMPLATE_FILTERS

_CONTENT_SECURITY_POLICY = (
    "default-src 'none'; script-src 'self'; style-src {style_source}; img-src 'self' data: blob:; "
    "media-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_PAGE_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Frame-Options": "DENY",
}
_ENVIRONMENT = Environment(
    loader=PackageLoader("videotovecs.dashboard"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.filters.update(TEMPLATE_FILTERS)


def render_template(
    request: Request,
    template_name: str,
    *,
    status_code: int = 200,
    style_source: str = "'self'",
    **variables: Any,
) -> Response:
    def build_page_url(**overrides: object) -> str:
        """Return this page's URL with `overrides` in its query. A false value removes a name."""
        query = {
            name: value for name, value in {**request.query_params, **overrides}.items() if value
        }
        return f"{request.url.path}?{urlencode(query)}".rstrip("?")

    html = _ENVIRONMENT.get_template(template_name).render(
        can_write=request.state.can_write,
        has_session=request.state.has_session,
        query=request.query_params,
        build_page_url=build_page_url,
        **variables,
    )
    policy = _CONTENT_SECURITY_POLICY.format(style_source=style_source)
    return HTMLResponse(html, status_code, _PAGE_HEADERS | {"Content-Security-Policy": policy})


class PageRoute(APIRoute):
    """A route that renders its errors as pages, with the API's status code and message."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle_request = super().get_route_handler()

        async def handle_or_render_error(request: Request) -> Response:
            try:
                return await handle_request(request)
            except Exception as exception:
                error = map_exception(exception, request.path_params)
                return render_template(request, "error.html", status_code=error.status, error=error)

        return handle_or_render_error
