"""The library: a grid of videos, with its filters and the review queue."""

from typing import NamedTuple

from fastapi import APIRouter, Request, Response

from videotovecs.api.dependencies import AppContextDep, FiltersDep, UrlSignerDep
from videotovecs.api.route_policy import RoutePolicy
from videotovecs.api.schemas.operations import Stats
from videotovecs.api.schemas.status import StatusName
from videotovecs.api.schemas.taxonomy import Genres
from videotovecs.api.schemas.videos import VideoPage
from videotovecs.dashboard.rendering import PageRoute, render_template
from videotovecs.db.repositories.videos import VideoQuery
from videotovecs.services.classification.predictions import predict_categories
from videotovecs.services.clustering.service import get_cluster_names
from videotovecs.services.stats import get_stats
from videotovecs.services.taxonomy.genres import list_genres
from videotovecs.services.videos.pagination import list_videos

router = APIRouter(route_class=PageRoute)

PAGE_SIZE = 60


class FilterOption(NamedTuple):
    value: str
    text: str
    video_count: int


@router.get("/", name="library_page")
@RoutePolicy(is_page=True)
def render_library(
    request: Request,
    context: AppContextDep,
    url_signer: UrlSignerDep,
    filters: FiltersDep,
    status: StatusName | None = None,
    needs_review: bool = False,
    cursor: str | None = None,
) -> Response:
    query = VideoQuery(status=status, needs_review=needs_review)
    with context.read() as uow:
        stats = Stats.from_result(get_stats(uow, context.settings))
        page = list_videos(uow, query, filters, PAGE_SIZE, cursor)
        categories = predict_categories(context, uow, [video.pk for video in page.videos])
        cluster_names = get_cluster_names(uow)
        genres = Genres.from_rows(list_genres(uow))
    filter_options = {
        "genre": _list_name_options(stats.genres),
        "object": _list_name_options(stats.objects),
        "cluster": [
            FilterOption(cluster_id, cluster_names[cluster_id], size)
            for cluster_id, size in stats.clusters.items()
        ],
    }
    return render_template(
        request,
        "library.html",
        page=VideoPage.from_result(page, categories, url_signer),
        stats=stats,
        filters=filters,
        tab="review" if needs_review else status,
        genres=genres.items,
        filter_options=filter_options,
    )


def _list_name_options(counts_by_name: dict[str, int]) -> list[FilterOption]:
    return [FilterOption(name, name, count) for name, count in sorted(counts_by_name.items())]
