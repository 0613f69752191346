"""Statistics and Prometheus metrics."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_LATEST

from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.metrics import render_metrics
from videotovecs.api.schemas.operations import Stats
from videotovecs.services import stats

router = APIRouter(tags=["Operations"])


@router.get("/stats", summary="Get counts, the queue and the workers")
def get_stats(context: AppContextDep) -> Stats:
    with context.read() as uow:
        return Stats.from_result(stats.get_stats(uow, context.settings))


@router.get("/metrics", summary="Get Prometheus metrics", response_class=PlainTextResponse)
def get_metrics(context: AppContextDep) -> Response:
    return Response(render_metrics(context), media_type=CONTENT_TYPE_LATEST)
