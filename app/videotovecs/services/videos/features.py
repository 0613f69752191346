"""The result of a video's `visual` stage: its shots, keyframes, images and feature vectors."""

from bisect import bisect_right
from dataclasses import dataclass, field
from typing import NamedTuple

from videotovecs.algorithms.types import FloatArray
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.models import Features, Video
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import NotFoundError
from videotovecs.services.context import AppContext
from videotovecs.services.videos.service import get_indexed_video


class DetectedObject(NamedTuple):
    label: str
    score: float
    box: list[float]


@dataclass(frozen=True)
class Keyframe:
    index: int
    time_s: float
    objects: list[DetectedObject]


@dataclass(frozen=True)
class Shot:
    start_s: float
    end_s: float
    keyframes: list[Keyframe] = field(default_factory=list)


@dataclass(frozen=True)
class KeyframeVectors:
    profile_id: str
    times_s: list[float]
    dffm: FloatArray
    scene: FloatArray


def list_shots(uow: UnitOfWork, video: Video) -> list[Shot]:
    columns = (Features.shots, Features.times, Features.detections)
    row = uow.features.get(video.pk, uow.collection.profile.id, *columns)
    shots = [Shot(start_s, end_s) for start_s, end_s in row.shots]
    start_times_s = [shot.start_s for shot in shots]
    for index, (time_s, objects) in enumerate(zip(row.times, row.detections, strict=True)):
        shot = shots[max(bisect_right(start_times_s, time_s) - 1, 0)]
        shot.keyframes.append(Keyframe(index, time_s, list(map(DetectedObject._make, objects))))
    return shots


def get_keyframe_vectors(uow: UnitOfWork, video: Video) -> KeyframeVectors:
    profile_id = uow.collection.profile.id
    row = uow.features.get(video.pk, profile_id, Features.times, Features.dffm, Features.scene)
    count = len(row.times)
    dffm, scene = DFFM_CODEC.decode(row.dffm, count), SCENE_CODEC.decode(row.scene, count)
    return KeyframeVectors(profile_id, row.times, dffm, scene)


def read_keyframe_image(context: AppContext, video_id: str, index: int | None) -> bytes:
    """Return a keyframe as a JPEG; without `index`, the one nearest to the video's mean."""
    with context.read() as uow:
        video = get_indexed_video(uow, video_id)
        columns = (Features.images_key, Features.image_ends, Features.thumbnail_index)
        row = uow.features.get(video.pk, uow.collection.profile.id, *columns)
    index = row.thumbnail_index if index is None else index
    if not 0 <= index < len(row.image_ends):
        detail = f"This video's keyframes have the indexes 0 to {len(row.image_ends) - 1}."
        raise NotFoundError("keyframe_not_found", detail)
    start, end = row.image_ends[index - 1] if index else 0, row.image_ends[index]
    try:
        return b"".join(context.storage.get_blob(row.images_key).iterate_chunks(start, end))
    except FileNotFoundError:
        detail = "The image is not in storage. Reprocess the video to create it again."
        raise NotFoundError("keyframe_not_found", detail) from None
