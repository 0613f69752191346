"""Copied footage."""

from fastapi import APIRouter

from videotovecs.api.dependencies import (
    DEFAULT_RESULT_COUNT,
    AppContextDep,
    FiltersDep,
    Limit,
    UrlSignerDep,
)
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.search import Copies
from videotovecs.services.search import copy_search
from videotovecs.services.videos.service import get_indexed_video

router = APIRouter(tags=["Search"])


@router.get("/videos/{video_id}/copies", summary="Find videos that share footage")
@RoutePolicy(concurrency_class=ConcurrencyClass.COPY_SEARCH)
def find_copies(
    video_id: str,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    limit: Limit = DEFAULT_RESULT_COUNT,
) -> Copies:
    """Excerpts of this video and videos that it was cut from, best score first."""
    with context.read() as uow:
        matches = copy_search.find_copies(uow, get_indexed_video(uow, video_id), filters, limit)
    return Copies.from_result(matches, url_signer)
