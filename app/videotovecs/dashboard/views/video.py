"""One video: its shots, its category, similar videos and copies."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from videotovecs.algorithms.distances import MetricName
from videotovecs.api.dependencies import (
    DEFAULT_RESULT_COUNT,
    AppContextDep,
    FiltersDep,
    UrlSignerDep,
)
from videotovecs.api.distance_metrics import parse_metric
from videotovecs.api.route_policy import ConcurrencyClass, RoutePolicy
from videotovecs.api.schemas.features import Shots
from videotovecs.api.schemas.predictions import Category
from videotovecs.api.schemas.search import Copies, SimilarVideos
from videotovecs.api.schemas.taxonomy import Genres
from videotovecs.api.schemas.videos import Video
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.services.classification.predictions import predict_categories
from videotovecs.services.search.copy_search import find_copies
from videotovecs.services.search.similarity_search import find_similar_videos
from videotovecs.services.taxonomy.genres import list_genres
from videotovecs.services.videos.features import list_shots
from videotovecs.services.videos.service import get_indexed_video, get_video

router = APIRouter(route_class=PageRoute)

SIMILAR_VIDEO_COUNT = 12


@router.get("/ui/videos/{video_id}", name="video_page")
@RoutePolicy(is_page=True, concurrency_class=ConcurrencyClass.SIMILARITY_SEARCH)
def render_video(
    request: Request,
    video_id: str,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    metric: MetricName = "scene",
    start_s: Annotated[float, Query(alias="t", ge=0, allow_inf_nan=False)] = 0,
) -> Response:
    with context.read() as uow:
        row = get_video(uow, video_id)
        video = Video.from_row(row, url_signer)
        if not row.has_features:
            return render_template(request, "unindexed.html", video=video)
        shots = list_shots(uow, row)
        category = predict_categories(context, uow, [row.pk])[row.pk]
        genres = list_genres(uow)
        results = find_similar_videos(uow, row, parse_metric(metric), filters, SIMILAR_VIDEO_COUNT)
    return render_template(
        request,
        "video.html",
        video=video,
        start_s=start_s,
        shots=Shots.from_result(shots, video_id, url_signer).items,
        category=Category.from_result(category),
        genres=Genres.from_rows(genres).items,
        similar=SimilarVideos.from_result(results, metric, video_id, url_signer),
    )


@router.get("/ui/videos/{video_id}/copies", name="copies_section")
@RoutePolicy(is_page=True, concurrency_class=ConcurrencyClass.COPY_SEARCH)
def render_copies(
    request: Request,
    video_id: str,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
) -> Response:
    """A fragment that the video page loads afterwards, since it is the slowest query."""
    with context.read() as uow:
        row = get_indexed_video(uow, video_id)
        matches = find_copies(uow, row, filters, DEFAULT_RESULT_COUNT)
    return render_template(
        request,
        "video/copies.html",
        video=Video.from_row(row, url_signer),
        copies=Copies.from_result(matches, url_signer).items,
    )
