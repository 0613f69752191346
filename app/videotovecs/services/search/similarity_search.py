"""The videos nearest to a video. Every returned distance is exact."""

from dataclasses import dataclass

from videotovecs.algorithms.distances import DistanceMetric, VideoMatch, find_nearest_videos
from videotovecs.db.models import Video
from videotovecs.db.repositories.filters import VideoFilters
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.search.candidate_retrieval import (
    find_dffm_candidates,
    find_scene_candidates,
)
from videotovecs.services.search.copy_search import select_copies

MAX_KEYFRAME_PAIRS = 20
_EXPECTED_COPY_COUNT = 3
"""Extra results that the first search requests, so that it usually suffices without copies."""
_SEARCH_GROWTH_FACTOR = 4


@dataclass(frozen=True)
class KeyframePair:
    query_index: int
    query_time_s: float
    index: int
    time_s: float
    distance: float


@dataclass(frozen=True)
class SimilarVideo:
    video: Video
    distance: float
    pairs: list[KeyframePair]
    """The nearest of the matched keyframes."""


def find_similar_videos(
    uow: UnitOfWork, video: Video, metric: DistanceMetric, filters: VideoFilters, limit: int
) -> list[SimilarVideo]:
    profile_id = uow.collection.profile.id
    query = uow.features.get_keyframe_vectors(profile_id, metric.name, video.pk)
    find_candidates = find_scene_candidates if metric.name == "scene" else find_dffm_candidates
    pks = find_candidates(uow, query, limit, uow.select_videos(filters))
    pks = [pk for pk in pks if pk != video.pk]
    candidates = uow.features.iterate_keyframe_vectors(profile_id, metric.name, pks)
    matches = dict(find_nearest_videos(metric, query, candidates, limit))
    timed_videos = uow.features.get_timed_videos(profile_id, [video.pk, *matches])
    query_times_s = timed_videos[video.pk].keyframe_times_s
    return [
        SimilarVideo(
            timed_videos[pk].video,
            match.distance,
            _list_pairs(match, query_times_s, timed_videos[pk].keyframe_times_s),
        )
        for pk, match in matches.items()
    ]


def find_similar_without_copies(
    uow: UnitOfWork, video: Video, metric: DistanceMetric, filters: VideoFilters, limit: int
) -> list[SimilarVideo]:
    """Copies rank first, so the search widens until it has `limit` other videos."""
    search_limit = limit + _EXPECTED_COPY_COUNT
    while True:
        results = find_similar_videos(uow, video, metric, filters, search_limit)
        copy_pks = select_copies(uow, video, [result.video.pk for result in results])
        others = [result for result in results if result.video.pk not in copy_pks]
        if len(others) >= limit or len(results) < search_limit:
            return others[:limit]
        search_limit *= _SEARCH_GROWTH_FACTOR


def _list_pairs(
    match: VideoMatch, query_times_s: list[float], times_s: list[float]
) -> list[KeyframePair]:
    arrays = (match.rows, match.columns, match.frame_distances)
    columns = (array[:MAX_KEYFRAME_PAIRS].tolist() for array in arrays)
    return [
        KeyframePair(query_index, query_times_s[query_index], index, times_s[index], distance)
        for query_index, index, distance in zip(*columns, strict=True)
    ]
