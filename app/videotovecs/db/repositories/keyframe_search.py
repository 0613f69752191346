"""Finding the videos that have a keyframe near a query vector."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from pgvector import HalfVector
from sqlalchemy import (
    ARRAY,
    ColumnElement,
    Double,
    FromClause,
    Text,
    cast,
    func,
    insert,
    literal,
    select,
    true,
)
from sqlalchemy.dialects.postgresql import BIT

from videotovecs.algorithms.dffm import compute_sketches
from videotovecs.algorithms.types import FloatArray
from videotovecs.db.array_codecs import DFFM_CODEC, SCENE_CODEC
from videotovecs.db.models import Features, Keyframe
from videotovecs.db.repositories.base import build_any_clause
from videotovecs.db.repositories.filters import VideoSelection, build_selection_clauses
from videotovecs.db.repositories.vector_indexes import MAX_SHORT_VIDEO_KEYFRAMES
from videotovecs.db.repositories.vector_search import (
    DEFAULT_EF_SEARCH,
    MAX_SCAN_TUPLES,
    HnswRepository,
)

_INSERT_BATCH_SIZE = 200
"""Keyframes inserted between two renewals of the lease."""
_MIN_EF_SEARCH = 10
_TOTAL_EF_SEARCH = 8000
"""Divided between the query vectors of a very long video, to bound its cost."""
_MAX_SCENE_SCAN_TUPLES = 1000
"""A keyframe farther than this many others is no match; mean vectors supply the other results."""
_MAX_EXACT_SCAN_VIDEOS = 2000
"""Up to this many selected videos, comparing all their keyframes is faster than the index."""


@dataclass(frozen=True)
class _IndexScan:
    """`expression` and `predicate` must match an index in `vector_indexes`."""

    expression: Any
    operator: str
    predicate: ColumnElement[bool]
    max_scan_tuples: int


class KeyframeSearchRepository(HnswRepository):
    def insert_keyframes(self, features: Features, on_progress: Callable[[], None]) -> None:
        """Index the keyframes of `features`, which the same transaction must add later.

        This is the slow part of storing a result, and it takes no lock that others wait for.
        """
        sequence = func.pg_get_serial_sequence(Features.__tablename__, "pk")
        features.pk = self._session.scalars(select(func.nextval(sequence))).one()
        count = len(features.times)
        rows = build_keyframe_rows(
            SCENE_CODEC.decode(features.scene, count), DFFM_CODEC.decode(features.dffm, count)
        )
        statement = insert(Keyframe).values(
            collection_pk=self._collection_pk,
            features_pk=features.pk,
            profile_id=features.profile_id,
        )
        for start in range(0, count, _INSERT_BATCH_SIZE):
            self._session.execute(statement, rows[start : start + _INSERT_BATCH_SIZE])
            on_progress()

    def find_by_scene(
        self, profile_id: str, vectors: FloatArray, limit_per_vector: int, selection: VideoSelection
    ) -> list[int]:
        """Return the videos of the nearest keyframes to each of `vectors`, nearest first."""
        signs = cast(Keyframe.scene_signs, BIT(vectors.shape[1]))
        scan = _IndexScan(signs, "<~>", true(), _MAX_SCENE_SCAN_TUPLES)
        return self._find(profile_id, scan, _encode_signs(vectors), limit_per_vector, selection)

    def find_by_dffm(
        self,
        profile_id: str,
        dffms: FloatArray,
        limit_per_vector: int,
        selection: VideoSelection,
        *,
        in_short_videos: bool,
    ) -> list[int]:
        is_short = Keyframe.keyframe_count <= MAX_SHORT_VIDEO_KEYFRAMES
        predicate = is_short if in_short_videos else ~is_short
        scan = _IndexScan(Keyframe.sketch, "<->", predicate, MAX_SCAN_TUPLES)
        sketches = [HalfVector(row).to_text() for row in compute_sketches(dffms)]
        return self._find(profile_id, scan, sketches, limit_per_vector, selection)

    def find_without_objects(
        self, profile_id: str, limit: int, selection: VideoSelection
    ) -> list[int]:
        """Return videos that have a keyframe with no detection, shortest first."""
        query = self._select_columns(Keyframe, Features.video_pk).join(Features)
        query = query.where(
            Keyframe.sketch.is_(None),
            Keyframe.profile_id == profile_id,
            *build_selection_clauses(Features.video_pk, selection),
        )
        return list(self._session.scalars(query.order_by(Keyframe.keyframe_count).limit(limit)))

    def _find(
        self,
        profile_id: str,
        scan: _IndexScan,
        query_vectors: list[str],
        limit_per_vector: int,
        selection: VideoSelection,
    ) -> list[int]:
        values = cast(literal(query_vectors, ARRAY(Text)), ARRAY(scan.expression.type))
        queries = func.unnest(values).table_valued("vector").render_derived()
        keyframes = self._select_columns(
            Keyframe, Features.video_pk, scan.expression.label("vector")
        )
        keyframes = keyframes.join(Features).where(
            Keyframe.profile_id == profile_id, scan.predicate
        )
        pks = self.list_selected(selection, _MAX_EXACT_SCAN_VIDEOS) if selection else None
        rows: FromClause
        if pks is None:
            rows = keyframes.where(
                *build_selection_clauses(Features.video_pk, selection)
            ).subquery()
        else:  # Materialized: read once for all query vectors, and scanned without the index.
            keyframes = keyframes.where(build_any_clause(Features.video_pk, pks))
            rows = keyframes.cte().prefix_with("MATERIALIZED")
        compute_distance = rows.c.vector.op(scan.operator, return_type=Double)
        distance = compute_distance(queries.c.vector).label("distance")
        hits = (
            select(rows.c.video_pk, distance).order_by(distance).limit(limit_per_vector).lateral()
        )
        ef_search = min(DEFAULT_EF_SEARCH, _TOTAL_EF_SEARCH // len(query_vectors))
        self._configure_scan(max(limit_per_vector, ef_search, _MIN_EF_SEARCH), scan.max_scan_tuples)
        videos = select(hits.c.video_pk).select_from(queries).join(hits, true())
        videos = videos.group_by(hits.c.video_pk)
        return list(
            self._session.scalars(videos.order_by(func.min(hits.c.distance), hits.c.video_pk))
        )


def build_keyframe_rows(scene: FloatArray, dffm: FloatArray) -> list[dict[str, Any]]:
    """Return the column values of `Keyframe` that derive from one video's vectors."""
    vectors = zip(_encode_signs(scene), compute_sketches(dffm), strict=True)
    return [
        {
            "index": index,
            "scene_signs": signs,
            "sketch": sketch if sketch.any() else None,
            "keyframe_count": len(scene),
        }
        for index, (signs, sketch) in enumerate(vectors)
    ]


def _encode_signs(vectors: FloatArray) -> list[str]:
    """Scene vectors are centered, so the Hamming distance of their signs estimates their angle."""
    digits = (vectors > 0).astype(np.uint8) + np.uint8(ord("0"))
    return [row.tobytes().decode() for row in digits]
