"""Selecting the videos to compare exactly: all of a small collection, else those an index finds.

Each count is in videos, and was chosen for recall@10 at 100,000 videos.
"""

from videotovecs.algorithms.distances import compute_mean_vector
from videotovecs.algorithms.types import FloatArray
from videotovecs.db.repositories.filters import VideoSelection
from videotovecs.db.unit_of_work import UnitOfWork

MAX_EXHAUSTIVE_VIDEOS = 1000
MAX_EXHAUSTIVE_SHOTS = 5000
SCENE_CANDIDATE_COUNT = 60
KEYFRAME_CANDIDATE_COUNT = 100
TEXT_CANDIDATE_COUNT = 40
CANDIDATES_PER_RESULT = 2
"""Added to each of the three counts above, for each requested result."""
IMAGE_CANDIDATES_PER_RESULT = 4
SCENE_EF_SEARCH = 200
TEXT_EF_SEARCH = 1000
"""Text embeddings are out of distribution for the image index, so small values reduce recall."""
MAX_LONG_VIDEO_PROBES = 8
"""The query keyframes that are looked up in the index of long videos."""
MANY_PROBES = 100
"""From this many query keyframes, each needs only `CANDIDATES_PER_RESULT` candidates."""


def find_scene_candidates(
    uow: UnitOfWork, scene: FloatArray, limit: int, selection: VideoSelection
) -> list[int]:
    if (pks := _list_small_collection(uow, selection)) is not None:
        return pks
    count = SCENE_CANDIDATE_COUNT + CANDIDATES_PER_RESULT * limit
    return uow.vector_search.find_nearest(
        uow.collection.profile.id, compute_mean_vector(scene), count, selection, SCENE_EF_SEARCH
    )


def find_dffm_candidates(
    uow: UnitOfWork, dffm: FloatArray, limit: int, selection: VideoSelection
) -> list[int]:
    """Short videos near any keyframe, long ones near a sample, and videos without objects."""
    if (pks := _list_small_collection(uow, selection)) is not None:
        return pks
    profile_id = uow.collection.profile.id
    count = KEYFRAME_CANDIDATE_COUNT + CANDIDATES_PER_RESULT * limit
    if (pks := uow.vector_search.list_selected(selection, count)) is not None:
        return pks
    with_objects = dffm[dffm.any(axis=1)]
    sample = with_objects[:: len(with_objects) // MAX_LONG_VIDEO_PROBES + 1]
    pks = []
    for probes, in_short_videos in ((with_objects, True), (sample, False)) if len(sample) else ():
        min_per_probe = CANDIDATES_PER_RESULT * (limit if len(probes) < MANY_PROBES else 1)
        per_probe = max(count // len(probes), min_per_probe)
        pks += uow.keyframe_search.find_by_dffm(
            profile_id, probes, per_probe, selection, in_short_videos=in_short_videos
        )[:count]
    if len(with_objects) < len(dffm):
        pks += uow.keyframe_search.find_without_objects(profile_id, count, selection)
    if len(pks) < 2 * count:  # The distance is a sum, so it favors videos with few keyframes.
        pks += uow.vector_search.list_shortest(selection, count)
    return list(dict.fromkeys(pks))


def find_text_candidates(
    uow: UnitOfWork, query: FloatArray, limit: int, selection: VideoSelection
) -> list[int]:
    """Videos whose mean vector is near, and a few with one keyframe that is."""
    if (pks := _list_small_collection(uow, selection)) is not None:
        return pks
    profile_id, count = (
        uow.collection.profile.id,
        TEXT_CANDIDATE_COUNT + CANDIDATES_PER_RESULT * limit,
    )
    by_mean = uow.vector_search.find_nearest(profile_id, query, count, selection, TEXT_EF_SEARCH)
    by_keyframe = uow.keyframe_search.find_by_scene(profile_id, query[None], limit, selection)
    return list(dict.fromkeys(by_mean + by_keyframe))


def find_image_candidates(
    uow: UnitOfWork, query: FloatArray, limit: int, selection: VideoSelection
) -> list[int]:
    """Videos with a near keyframe. All may be one video's, so mean vectors supply the rest."""
    if (pks := _list_small_collection(uow, selection)) is not None:
        return pks
    profile_id, count = uow.collection.profile.id, KEYFRAME_CANDIDATE_COUNT + limit
    by_keyframe = uow.keyframe_search.find_by_scene(profile_id, query[None], count, selection)
    by_mean = uow.vector_search.find_nearest(profile_id, query, limit, selection)
    return list(dict.fromkeys(by_keyframe[: IMAGE_CANDIDATES_PER_RESULT * limit] + by_mean))


def _list_small_collection(uow: UnitOfWork, selection: VideoSelection) -> list[int] | None:
    """Return all selected videos, or None if the collection is too large to compare them all."""
    size = uow.vector_search.measure_size(MAX_EXHAUSTIVE_VIDEOS + 1)
    if size.video_count > MAX_EXHAUSTIVE_VIDEOS or size.shot_count > MAX_EXHAUSTIVE_SHOTS:
        return None
    indexed = uow.vector_search.select_indexed()
    return uow.vector_search.list_selected([indexed, *selection], MAX_EXHAUSTIVE_VIDEOS)
