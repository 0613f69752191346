"""Reading and deleting the results of the `visual` stage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple, overload

import numpy as np
from sqlalchemy import ColumnElement, Select, delete, exists, func, select
from sqlalchemy.orm import aliased, load_only

from videotovecs.algorithms.classification.feature_batch import FeatureBatch
from videotovecs.algorithms.copy_detection.fingerprints import PackedFingerprint
from videotovecs.algorithms.copy_detection.prefilter import PrefilterInput
from videotovecs.algorithms.distances import MetricName
from videotovecs.algorithms.types import FloatArray
from videotovecs.db.array_codecs import CODECS_BY_METRIC, DFFM_CODEC, SCENE_CODEC
from videotovecs.db.models import Features, Job, Video
from videotovecs.db.repositories.base import Repository, build_any_clause
from videotovecs.db.states import VISUAL_STAGE_NAME

# Videos in one query. They bound memory, since one video can have megabytes of vectors.
_VECTOR_BATCH_SIZE = 100
_FINGERPRINT_BATCH_SIZE = 20
_HALFVEC_HEADER_LENGTH = 2
"""In 16-bit words. pgvector's binary format is the dimension, a zero, then big-endian halves."""


@dataclass(frozen=True)
class VideoFeatureBatch:
    """The features of several videos, oldest first, with the keys of their rows."""

    video_pks: list[int]
    features_pks: list[int]
    features: FeatureBatch


class TimedVideo(NamedTuple):
    video: Video
    keyframe_times_s: list[float]


class IndexingInterval(NamedTuple):
    started_at: datetime
    ended_at: datetime
    video_pk: int
    video_duration_s: float | None


class FeatureRepository(Repository):
    def get(self, video_pk: int, profile_id: str, *columns: Any) -> Features:
        """Return one row with only `columns` loaded."""
        query = self._select_rows(Features).filter_by(video_pk=video_pk, profile_id=profile_id)
        return self._session.scalars(query.options(load_only(*columns))).one()

    def count(self, profile_id: str, limit: int | None = None) -> int:
        query = self._select_columns(Features, Features.pk).filter_by(profile_id=profile_id)
        return self._count_rows(query.limit(limit))

    def iterate_keyframe_vectors(
        self, profile_id: str, metric: MetricName, video_pks: Sequence[int]
    ) -> Iterator[tuple[int, FloatArray]]:
        """Yield each video's key and its (keyframe_count, dimension) vectors, in order."""
        columns, codec = f"{metric}, cardinality(times)", CODECS_BY_METRIC[metric]
        for pk, data, count in self._iterate_rows(
            profile_id, columns, video_pks, _VECTOR_BATCH_SIZE
        ):
            yield pk, codec.decode(data, count)

    def get_keyframe_vectors(
        self, profile_id: str, metric: MetricName, video_pk: int
    ) -> FloatArray:
        [(_, vectors)] = self.iterate_keyframe_vectors(profile_id, metric, [video_pk])
        return vectors

    def iterate_fingerprints(
        self, profile_id: str, video_pks: Sequence[int]
    ) -> Iterator[tuple[int, PrefilterInput]]:
        columns = "fingerprints, times, scene"
        rows = self._iterate_rows(profile_id, columns, video_pks, _FINGERPRINT_BATCH_SIZE)
        for pk, fingerprints, times_s, scene in rows:
            scene_vectors = SCENE_CODEC.decode(scene, len(times_s))
            yield pk, PrefilterInput(PackedFingerprint(fingerprints), times_s, scene_vectors)

    def load_batch(
        self, profile_id: str, video_pks: Iterable[int] | None = None
    ) -> VideoFeatureBatch:
        """Load the mean vectors of `video_pks`, or of all videos. Keyframes load on access."""
        query = self._select_columns(
            Features,
            Features.video_pk,
            Features.pk,
            func.halfvec_send(Features.mean_scene).label("mean_scene"),
            Features.mean_dffm,
        ).filter_by(profile_id=profile_id)
        if video_pks is not None:
            query = query.where(build_any_clause(Features.video_pk, video_pks))
        rows = sorted(self._session.execute(query), key=lambda row: row.video_pk)
        found_pks = [row.video_pk for row in rows]
        features = FeatureBatch(
            mean_scene=_decode_halfvecs([row.mean_scene for row in rows]),
            mean_dffm=DFFM_CODEC.decode(b"".join(row.mean_dffm for row in rows), len(rows)),
            keyframes=LazyKeyframeVectors(self, profile_id, "scene", found_pks),
        )
        return VideoFeatureBatch(found_pks, [row.pk for row in rows], features)

    def get_timed_videos(self, profile_id: str, video_pks: Iterable[int]) -> dict[int, TimedVideo]:
        query = self._select_columns(Video, Video, Features.times).join(Features)
        query = query.where(
            Features.profile_id == profile_id, build_any_clause(Video.pk, video_pks)
        )
        return {video.pk: TimedVideo(video, times) for video, times in self._session.execute(query)}

    def list_recent_intervals(self, profile_id: str, limit: int) -> list[IndexingInterval]:
        columns = (Features.started_at, Features.created_at, Video.pk, Video.duration_s)
        query = (
            self._select_columns(Features, *columns).filter_by(profile_id=profile_id).join(Video)
        )
        rows = self._session.execute(query.order_by(Features.pk.desc()).limit(limit))
        return [IndexingInterval(*row) for row in rows]

    def count_unconverted(self, profile_id: str, target_profile_id: str, *, stalled: bool) -> int:
        return self._count_rows(self.select_unconverted(profile_id, target_profile_id, stalled))

    def list_stalled(self, profile_id: str, target_profile_id: str) -> Sequence[int]:
        query = self.select_unconverted(profile_id, target_profile_id, stalled=True)
        return self._session.scalars(query).all()

    def select_unconverted(
        self, profile_id: str, target_profile_id: str, stalled: bool
    ) -> Select[*tuple[Any, ...]]:
        """The videos that lack features under the target; if `stalled`, those with no job too."""
        target = aliased(Features)
        is_converted = exists().where(
            target.video_pk == Features.video_pk, target.profile_id == target_profile_id
        )
        query = self._select_columns(Features, Features.video_pk)
        query = query.where(Features.profile_id == profile_id, ~is_converted)
        has_job = exists().where(Job.video_pk == Features.video_pk, Job.stage == VISUAL_STAGE_NAME)
        return query.where(~has_job) if stalled else query

    def list_videos_with_other_profiles(self, profile_ids: list[str], limit: int) -> Sequence[int]:
        query = self._select_columns(Features, Features.video_pk)
        query = query.where(Features.profile_id.not_in(profile_ids))
        return self._session.scalars(query.limit(limit)).all()

    def delete(self, video_pks: Sequence[int], keep_profile_ids: Sequence[str] = ()) -> set[str]:
        """Delete the features of locked videos, and return the image files that are now unused."""
        of_videos: ColumnElement[bool] = build_any_clause(Features.video_pk, video_pks)
        deletion = delete(Features).where(of_videos, Features.profile_id.not_in(keep_profile_ids))
        deletion = deletion.execution_options(synchronize_session=False)
        image_keys = set(self._session.scalars(deletion.returning(Features.images_key)))
        if image_keys and keep_profile_ids:
            image_keys -= set(self._session.scalars(select(Features.images_key).where(of_videos)))
        return image_keys

    def _iterate_rows(
        self, profile_id: str, columns: str, video_pks: Sequence[int], batch_size: int
    ) -> Iterator[tuple[Any, ...]]:
        """Yield each video's key and `columns`, in the order of `video_pks`."""
        query = f"SELECT video_pk, {columns} FROM features WHERE profile_id = %s"
        query += " AND video_pk = ANY(%s)"
        for start in range(0, len(video_pks), batch_size):
            batch = list(video_pks[start : start + batch_size])
            # The binary protocol halves the transfer: as text, each byte is two hex digits.
            with self._get_driver_connection().cursor(binary=True) as cursor:
                rows = {
                    row[0]: row for row in cursor.execute(query, (profile_id, batch)).fetchall()
                }
            yield from (rows[pk] for pk in batch if pk in rows)


@dataclass(frozen=True)
class LazyKeyframeVectors(Sequence[FloatArray]):
    """Videos' keyframe vectors, each read from the database when it is accessed."""

    repository: FeatureRepository
    profile_id: str
    metric: MetricName
    video_pks: Sequence[int]

    def __len__(self) -> int:
        return len(self.video_pks)

    def __iter__(self) -> Iterator[FloatArray]:
        rows = self.repository.iterate_keyframe_vectors(
            self.profile_id, self.metric, self.video_pks
        )
        return (vectors for _, vectors in rows)

    @overload
    def __getitem__(self, index: int) -> FloatArray: ...
    @overload
    def __getitem__(self, index: slice) -> Sequence[FloatArray]: ...
    def __getitem__(self, index: int | slice) -> FloatArray | Sequence[FloatArray]:
        if isinstance(index, slice):
            return replace(self, video_pks=self.video_pks[index])
        video_pk = self.video_pks[index]
        return self.repository.get_keyframe_vectors(self.profile_id, self.metric, video_pk)


def _decode_halfvecs(values: list[bytes]) -> FloatArray:
    if not values:
        return np.zeros((0, 0), np.float32)
    rows = np.frombuffer(b"".join(values), ">f2").reshape(len(values), -1)
    return rows[:, _HALFVEC_HEADER_LENGTH:].astype(np.float32)
