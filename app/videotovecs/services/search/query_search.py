"""Finding videos by a text or an image."""

import heapq
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

from videotovecs.algorithms.letterbox import find_content_region
from videotovecs.algorithms.query_scoring import QueryScore, score_image_query, score_text_query
from videotovecs.algorithms.types import FloatArray
from videotovecs.db.models import Video
from videotovecs.db.repositories.filters import VideoFilters, VideoSelection
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import InvalidInputError
from videotovecs.inference.registry import get_encoder_spec
from videotovecs.services.context import AppContext
from videotovecs.services.search.candidate_retrieval import (
    find_image_candidates,
    find_text_candidates,
)
from videotovecs.services.search.image_loading import load_image


@dataclass(frozen=True)
class SearchHit:
    video: Video
    score: float
    keyframe_index: int
    time_s: float


def search_by_text(
    context: AppContext, uow: UnitOfWork, text: str, filters: VideoFilters, limit: int
) -> list[SearchHit]:
    if not text.strip():
        raise InvalidInputError(
            "invalid_request", "q: Describe what to find, such as a dog on a beach."
        )
    query = context.encoders.encode_query(get_encoder_spec(uow.collection.profile), text)
    return _rank_videos(uow, query, find_text_candidates, score_text_query, filters, limit)


def search_by_image(
    context: AppContext, uow: UnitOfWork, file: IO[bytes], filters: VideoFilters, limit: int
) -> list[SearchHit]:
    image = load_image(file, context.settings.max_picture_pixels)
    encoder = get_encoder_spec(uow.collection.profile)
    query = context.encoders.encode_image(encoder, image[find_content_region(image)])
    return _rank_videos(uow, query, find_image_candidates, score_image_query, filters, limit)


def _rank_videos(
    uow: UnitOfWork,
    query: FloatArray,
    find_candidates: Callable[[UnitOfWork, FloatArray, int, VideoSelection], list[int]],
    score_video: Callable[[FloatArray, FloatArray], QueryScore],
    filters: VideoFilters,
    limit: int,
) -> list[SearchHit]:
    profile_id = uow.collection.profile.id
    pks = find_candidates(uow, query, limit, uow.select_videos(filters))
    candidates = uow.features.iterate_keyframe_vectors(profile_id, "scene", pks)
    scores = {pk: score_video(query, scene) for pk, scene in candidates}
    best_pks = heapq.nlargest(limit, scores, key=lambda pk: (scores[pk], -pk))
    timed_videos = uow.features.get_timed_videos(profile_id, best_pks)
    hits = []
    for pk in best_pks:
        (video, keyframe_times_s), (score, keyframe_index) = timed_videos[pk], scores[pk]
        hits.append(SearchHit(video, score, keyframe_index, keyframe_times_s[keyframe_index]))
    return hits
