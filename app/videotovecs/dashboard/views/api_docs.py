"""The API reference: Swagger UI, served from an installed package."""

from fastapi import APIRouter, Request, Response

from videotovecs.api.route_policy import RoutePolicy
from videotovecs.dashboard.rendering import PageRoute, render_template

router = APIRouter(route_class=PageRoute)


@router.get("/docs", name="reference_page")
@RoutePolicy(is_page=True)
def render_api_docs(request: Request) -> Response:
    return render_template(request, "api_docs.html")
