"""Finding videos by their mean scene vectors, and listing small selections."""

from typing import NamedTuple

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import cast, func, select

from videotovecs.algorithms.types import FloatArray
from videotovecs.db.models import Features, Video
from videotovecs.db.repositories.base import Repository, build_any_clause
from videotovecs.db.repositories.filters import KeyQuery, VideoSelection, build_selection_clauses

MAX_EXACT_SCAN_VIDEOS = 8000
"""Up to this many selected videos, comparing all mean vectors is faster than the index."""
DEFAULT_EF_SEARCH = 40
MAX_EF_SEARCH = 1000
"""pgvector's limit."""
MAX_SCAN_TUPLES = 20_000
"""The graph nodes that an iterative index scan visits before it stops looking for selected rows."""


class CollectionSize(NamedTuple):
    video_count: int
    shot_count: int


class HnswRepository(Repository):
    """What the searches of mean vectors and of keyframes share."""

    def list_selected(self, selection: VideoSelection, limit: int) -> list[int] | None:
        """Return the selected videos, or None if there are more than `limit`.

        An empty selection is all indexed videos.
        """
        first, *others = selection or [self.select_indexed()]
        key = first.subquery().c[0]
        keys = select(key).where(*build_selection_clauses(key, others)).limit(limit + 1).subquery()
        query = select(func.array_agg(keys.c[0])).having(func.count() <= limit)
        row = self._session.execute(query).first()
        return None if row is None else list(row[0] or ())

    def select_indexed(self) -> KeyQuery:
        query = self._select_columns(Video, Video.pk).where(Video.shot_count.is_not(None))
        return query.correlate(None)

    def _configure_scan(self, ef_search: int, max_scan_tuples: int = MAX_SCAN_TUPLES) -> None:
        settings = {
            "hnsw.ef_search": min(ef_search, MAX_EF_SEARCH),
            "hnsw.max_scan_tuples": max_scan_tuples,
            # A scan continues past `ef_search` rows until enough of them are selected.
            "hnsw.iterative_scan": "relaxed_order",
        }
        calls = (func.set_config(name, str(value), True) for name, value in settings.items())
        self._session.execute(select(*calls))


class VectorSearchRepository(HnswRepository):
    def measure_size(self, max_videos: int) -> CollectionSize:
        """Count indexed videos, up to `max_videos`, and the shots in those."""
        rows = (
            self.select_indexed().with_only_columns(Video.shot_count).limit(max_videos).subquery()
        )
        totals = select(func.count(), func.coalesce(func.sum(rows.c.shot_count), 0))
        return CollectionSize(*map(int, self._session.execute(totals).one()))

    def list_shortest(self, selection: VideoSelection, limit: int) -> list[int]:
        query = self.select_indexed().where(*build_selection_clauses(Video.pk, selection))
        return list(self._session.scalars(query.order_by(Video.shot_count).limit(limit)))

    def find_nearest(
        self,
        profile_id: str,
        vector: FloatArray,
        limit: int,
        selection: VideoSelection = (),
        ef_search: int = DEFAULT_EF_SEARCH,
    ) -> list[int]:
        """Return approximately the `limit` selected videos whose mean vectors are nearest."""
        query = self._select_columns(Features, Features.video_pk).filter_by(profile_id=profile_id)
        query = query.limit(limit)
        # The index is on the cast expression, so ordering by the bare column scans exactly.
        exact_distance = Features.mean_scene.max_inner_product(vector)
        if selection:
            if (pks := self.list_selected(selection, MAX_EXACT_SCAN_VIDEOS)) is not None:
                query = query.where(build_any_clause(Features.video_pk, pks))
                return list(self._session.scalars(query.order_by(exact_distance)))
            query = query.where(*build_selection_clauses(Features.video_pk, selection))
        self._configure_scan(max(limit, ef_search))
        indexed_column = cast(Features.mean_scene, HALFVEC(len(vector)))
        pks = list(self._session.scalars(query.order_by(indexed_column.max_inner_product(vector))))
        if len(pks) == limit:
            return pks
        # The scan stops early when all selected videos are far from `vector`.
        return list(self._session.scalars(query.order_by(exact_distance)))
