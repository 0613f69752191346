"""The HNSW indexes: one set of partial indexes for each collection and profile.

Vectors of different profiles are not comparable and may differ in dimension, and a graph that is
shared between collections loses recall for the smaller one.
"""

import hashlib
from collections.abc import Iterable
from typing import NamedTuple

from psycopg import sql
from sqlalchemy import text

from videotovecs.db.repositories.base import Repository

MAX_SHORT_VIDEO_KEYFRAMES = 2
"""The DFFM distance sums over the shorter video, so short videos have an index of their own."""


class _IndexDefinition(NamedTuple):
    table: str
    expression: str
    ef_construction: int
    predicate: str = "true"


_SKETCH = "sketch halfvec_l2_ops"
_DEFINITIONS = {
    "mean": _IndexDefinition("features", "(mean_scene::halfvec({dimension})) halfvec_ip_ops", 64),
    "signs": _IndexDefinition("keyframes", "(scene_signs::bit({dimension})) bit_hamming_ops", 40),
    "short": _IndexDefinition(
        "keyframes", _SKETCH, 40, f"keyframe_count <= {MAX_SHORT_VIDEO_KEYFRAMES}"
    ),
    "long": _IndexDefinition(
        "keyframes", _SKETCH, 40, f"keyframe_count > {MAX_SHORT_VIDEO_KEYFRAMES}"
    ),
}
VECTOR_INDEX_PREFIX = "hnsw_"


class VectorIndexRepository(Repository):
    """Outside a migration, call these methods in autocommit mode.

    Building an index blocks writes to its table, so a transaction that builds several could
    deadlock with a worker that writes to both tables.
    """

    def create_missing(self, profile_id: str, scene_dimension: int) -> None:
        existing_names = self._list_names()
        for kind, definition in _DEFINITIONS.items():
            if (name := self._build_name(profile_id, kind)) in existing_names:
                continue
            statement = sql.SQL(
                "CREATE INDEX IF NOT EXISTS {name} ON {table} USING hnsw ({expression}) "
                "WITH (ef_construction = {ef_construction}) WHERE "
                "collection_pk = {collection_pk} AND profile_id = {profile_id} AND {predicate}"
            ).format(
                name=sql.Identifier(name),
                table=sql.Identifier(definition.table),
                expression=sql.SQL(definition.expression.format(dimension=scene_dimension)),
                ef_construction=definition.ef_construction,
                collection_pk=self._collection_pk,
                profile_id=profile_id,
                predicate=sql.SQL(definition.predicate),
            )
            self._get_driver_connection().execute(statement)

    def drop_unused(self, used_profile_ids: Iterable[str]) -> None:
        """Drop the indexes of other profiles, without blocking queries."""
        used = {self._build_name(id_, kind) for id_ in used_profile_ids for kind in _DEFINITIONS}
        for name in self._list_names() - used:
            statement = sql.SQL("DROP INDEX CONCURRENTLY IF EXISTS {}").format(sql.Identifier(name))
            self._get_driver_connection().execute(statement)

    def _build_name(self, profile_id: str, kind: str) -> str:
        digest = hashlib.sha256(profile_id.encode()).hexdigest()[:10]
        return f"{VECTOR_INDEX_PREFIX}{self._collection_pk}_{digest}_{kind}"

    def _list_names(self) -> set[str]:
        query = text(
            "SELECT indexname FROM pg_indexes "
            "WHERE schemaname = current_schema() AND starts_with(indexname, :prefix)"
        )
        prefix = f"{VECTOR_INDEX_PREFIX}{self._collection_pk}_"
        return set(self._session.scalars(query, {"prefix": prefix}))
