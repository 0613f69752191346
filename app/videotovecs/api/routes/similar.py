"""Similar videos."""

from typing import Annotated

from fastapi import APIRouter, Query

from videotovecs.algorithms.distances import MetricName
from videotovecs.api.dependencies import (
    DEFAULT_RESULT_COUNT,
    AppContextDep,
    FiltersDep,
    Limit,
    UrlSignerDep,
)
from videotovecs.api.distance_metrics import parse_metric
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.search import SimilarVideos
from videotovecs.services.search import similarity_search
from videotovecs.services.videos.service import get_indexed_video

router = APIRouter(tags=["Search"])


@router.get("/videos/{video_id}/similar", summary="Find similar videos")
@RoutePolicy(concurrency_class=ConcurrencyClass.SIMILARITY_SEARCH)
def find_similar(
    video_id: str,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    limit: Limit = DEFAULT_RESULT_COUNT,
    metric: MetricName = "scene",
    alpha: Annotated[
        str | None, Query(description="With `dffm`: the weights of OV, SV, BV and ConvPV.")
    ] = None,
    max_distance: Annotated[float, Query(ge=0)] | None = None,
    exclude_copies: Annotated[bool, Query(description="Omit copies of its footage.")] = False,
) -> SimilarVideos:
    """Nearest first. `scene` compares what the frames show; `dffm` compares detected objects."""
    find_videos = (
        similarity_search.find_similar_without_copies
        if exclude_copies
        else similarity_search.find_similar_videos
    )
    with context.read() as uow:
        video = get_indexed_video(uow, video_id)
        results = find_videos(uow, video, parse_metric(metric, alpha), filters, limit)
    if max_distance is not None:
        results = [result for result in results if result.distance <= max_distance]
    return SimilarVideos.from_result(results, metric, video_id, url_signer)
