"""The videos that share footage with a video."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import ceil

from videotovecs.algorithms.copy_detection.matcher import Overlap, find_overlap
from videotovecs.algorithms.copy_detection.prefilter import passes_prefilter
from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.db.models import Video
from videotovecs.db.repositories.filters import VideoFilters, VideoSelection
from videotovecs.db.unit_of_work import UnitOfWork

MAX_EXHAUSTIVE_VIDEOS = 150
MIN_KEYFRAME_CANDIDATES = 20
"""The candidates that keyframes supply, beyond the number of requested results."""
MIN_NEIGHBORS_PER_KEYFRAME = 5
MIN_COPY_SCORE = 0.5
"""The score from which a video is a copy, and does not only share an intro."""
# In pairs of fingerprint samples: two videos of one minute each have 14,400.
MAX_UNFILTERED_PAIRS = 8000
PAIR_BUDGET = 200_000
EXHAUSTIVE_PAIR_BUDGET = 20_000_000


@dataclass(frozen=True)
class CopyMatch:
    video: Video
    overlap: Overlap


def find_copies(
    uow: UnitOfWork, video: Video, filters: VideoFilters, limit: int
) -> list[CopyMatch]:
    """Best score first."""
    selection = uow.select_videos(filters)
    pks, budget = (
        uow.vector_search.list_selected(selection, MAX_EXHAUSTIVE_VIDEOS),
        EXHAUSTIVE_PAIR_BUDGET,
    )
    if pks is None:
        pks, budget = _find_candidates(uow, video, limit, selection), PAIR_BUDGET
    overlaps = dict(_iterate_overlaps(uow, video, pks, budget))
    best_pks = sorted(overlaps, key=lambda pk: (-overlaps[pk].score, pk))[:limit]
    videos = uow.videos.get_by_pks(best_pks)
    return [CopyMatch(videos[pk], overlaps[pk]) for pk in best_pks]


def select_copies(uow: UnitOfWork, video: Video, pks: Sequence[int]) -> set[int]:
    """Return those of `pks` that are copies of `video`."""
    overlaps = _iterate_overlaps(uow, video, pks, PAIR_BUDGET)
    return {pk for pk, overlap in overlaps if overlap.score >= MIN_COPY_SCORE}


def _find_candidates(
    uow: UnitOfWork, video: Video, limit: int, selection: VideoSelection
) -> list[int]:
    """Most similar first. Every keyframe is looked up, since an excerpt may contain only one."""
    profile_id = uow.collection.profile.id
    vectors = uow.features.get_keyframe_vectors(profile_id, "scene", video.pk)
    count = max(MIN_KEYFRAME_CANDIDATES, len(vectors)) + limit
    per_keyframe = max(ceil(2 * count / len(vectors)), MIN_NEIGHBORS_PER_KEYFRAME)
    by_keyframe = uow.keyframe_search.find_by_scene(profile_id, vectors, per_keyframe, selection)
    by_mean = uow.vector_search.find_nearest(
        profile_id, compute_mean_vector(vectors), limit, selection
    )
    return by_keyframe[:count] + by_mean


def _iterate_overlaps(
    uow: UnitOfWork, video: Video, pks: Sequence[int], pair_budget: int
) -> Iterator[tuple[int, Overlap]]:
    """Once `pair_budget` is spent, a large comparison must first pass the prefilter."""
    profile_id = uow.collection.profile.id
    [(_, query)] = uow.features.iterate_fingerprints(profile_id, [video.pk])
    query_samples = query.fingerprint[:]
    other_pks = [pk for pk in dict.fromkeys(pks) if pk != video.pk]
    for pk, other in uow.features.iterate_fingerprints(profile_id, other_pks):
        pair_count = len(query_samples) * len(other.fingerprint)
        if pair_count <= max(pair_budget, MAX_UNFILTERED_PAIRS):
            pair_budget -= pair_count
        elif not passes_prefilter(query, other):
            continue
        if overlap := find_overlap(query_samples, other.fingerprint[:]):
            yield pk, overlap
