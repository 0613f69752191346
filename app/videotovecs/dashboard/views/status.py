"""The queues, the workers and the library's counts."""

from fastapi import APIRouter, Request, Response

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.route_policy import RoutePolicy
from videotovecs.api.schemas.operations import Stats
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.services.stats import get_stats

router = APIRouter(route_class=PageRoute)


@router.get("/ui/status", name="status_page")
@RoutePolicy(is_page=True)
def render_status(request: Request, context: AppContextDep) -> Response:
    with context.read() as uow:
        stats = Stats.from_result(get_stats(uow, context.settings))
    return render_template(request, "status.html", stats=stats)
