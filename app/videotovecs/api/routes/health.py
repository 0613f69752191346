"""Liveness and readiness probes."""

from fastapi import APIRouter

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.exception_handlers import NOT_READY_RETRY_AFTER_S
from videotovecs.api.problem_details import HttpError
from videotovecs.api.route_policy import Access, RoutePolicy
from videotovecs.api.schemas.operations import Health
from videotovecs.services.health import list_failing_components

router = APIRouter(tags=["Operations"])


@router.get("/health", summary="Whether the process is alive")
@RoutePolicy(access=Access.PUBLIC)
async def get_health() -> Health:
    return Health(status="ok")


@router.get("/ready", summary="Whether videos can be indexed and queried")
@RoutePolicy(access=Access.PUBLIC)
def get_ready(context: AppContextDep) -> Health:
    # The route is public, so it omits the causes, which name hosts and directories.
    if failures := list_failing_components(context):
        detail = f"Not responding: {', '.join(failures)}. `videotovecs doctor` reports the cause."
        raise HttpError(503, "not_ready", detail, NOT_READY_RETRY_AFTER_S)
    return Health(status="ready")
