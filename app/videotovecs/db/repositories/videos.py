"""Video rows: lookups, row locks, pages and stored predictions."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Double,
    Integer,
    Select,
    Text,
    any_,
    column,
    func,
    inspect,
    literal,
    select,
    tuple_,
    union_all,
    update,
)
from sqlalchemy.dialects.postgresql import JSONB
from sqlalchemy.orm.attributes import flag_modified

from videotovecs.db.locks import LockNamespace
from videotovecs.db.models import Classifier, Clustering, JsonObject, Video
from videotovecs.db.repositories.base import Repository, build_any_clause
from videotovecs.db.repositories.filters import VideoSelection, build_selection_clauses
from videotovecs.db.states import Status
from videotovecs.names import list_unicode_forms, normalize_name

LookupField = Literal["id", "external_id", "filename", "sha256", "source_url"]


@dataclass(frozen=True)
class VideoQuery:
    """Conditions of the video list, beside the filters that it shares with searches."""

    status: str | None = None
    sha256: str | None = None
    ids: Sequence[str] = ()
    external_ids: Sequence[str] = ()
    needs_review: bool = False
    """Only videos without the user's genre, least confident first. Otherwise, newest first."""


class PagePosition(NamedTuple):
    confidence: float
    pk: int


class StoredPrediction(NamedTuple):
    video_pk: int
    genre: str
    confidence: float
    labels: list[str]


class VideoRepository(Repository):
    def find_by_id(self, video_id: str) -> Video | None:
        return self._session.scalar(self._select_rows(Video).filter_by(id=video_id))

    def list_by_field(self, field: LookupField, value: str) -> Sequence[Video]:
        return self._session.scalars(self._select_by_field(field, value).order_by(Video.pk)).all()

    def get_by_pks(self, pks: Iterable[int]) -> dict[int, Video]:
        query = self._select_rows(Video).where(build_any_clause(Video.pk, pks))
        return {video.pk: video for video in self._session.scalars(query)}

    def find_pks_by_values(self, field: LookupField, values: Sequence[str]) -> dict[str, list[int]]:
        """Return the keys of the videos that have each of `values`."""
        lookup_column = getattr(Video, field)
        query = self._select_columns(Video, lookup_column, Video.pk)
        forms = [form for value in values for form in list_unicode_forms(value)]
        matches = query.where(lookup_column == any_(literal(forms, ARRAY(Text))))
        pks_by_value = defaultdict(list)
        for value, pk in self._session.execute(matches):
            pks_by_value[value].append(pk)
        stored_forms = {
            value: next((form for form in list_unicode_forms(value) if form in pks_by_value), None)
            for value in values
        }
        return {value: pks_by_value[form] for value, form in stored_forms.items() if form}

    def get_filenames(self) -> dict[int, str]:
        query = self._select_columns(Video, Video.pk, Video.filename)
        rows = self._session.execute(query.where(Video.filename.is_not(None)))
        return {row.pk: row.filename for row in rows}

    def list_sources_like(
        self, size_bytes: int, filename: str | None, limit: int
    ) -> Sequence[Video]:
        """Return in-place videos with this size and file name."""
        query = self._select_rows(Video).filter_by(size_bytes=size_bytes, filename=filename)
        return self._session.scalars(query.where(Video.source_url.is_not(None)).limit(limit)).all()

    def list_page(
        self, query: VideoQuery, selection: VideoSelection, limit: int, after: PagePosition | None
    ) -> Sequence[Video]:
        statement = self._select_rows(Video).where(*build_selection_clauses(Video.pk, selection))
        if query.status is not None:
            statement = statement.where(Video.status == query.status)
        if query.sha256 is not None:
            statement = statement.where(Video.sha256 == query.sha256.lower())
        if query.ids:
            statement = statement.where(Video.id.in_(query.ids))
        if query.external_ids:
            forms = [form for value in query.external_ids for form in list_unicode_forms(value)]
            statement = statement.where(Video.external_id.in_(forms))
        if query.needs_review:
            order = (Video.confidence, Video.pk)
            statement = statement.where(Video.genre.is_(None), Video.confidence.is_not(None))
            statement = statement.order_by(*order)
            if after:
                statement = statement.where(tuple_(*order) > tuple(after))
        else:
            statement = statement.order_by(Video.pk.desc())
            if after:
                statement = statement.where(Video.pk < after.pk)
        return self._session.scalars(statement.limit(limit)).all()

    def count_existing(self, pks: Iterable[int]) -> int:
        query = self._select_columns(Video, Video.pk).where(build_any_clause(Video.pk, pks))
        return self._count_rows(query)

    def list_used_labels(self) -> set[str]:
        query = self._select_columns(Video, func.unnest(Video.labels)).distinct()
        return set(self._session.scalars(query))

    def list_in_same_location(self, video: Video, url_prefix: str, limit: int) -> Sequence[Video]:
        """Return other stored videos or, if `video` is in place, sources under `url_prefix`."""
        clause: ColumnElement[bool] = Video.storage_key.is_not(None)
        if video.storage_key is None:
            clause = Video.source_url.startswith(url_prefix, autoescape=True)
        query = self._select_rows(Video).where(Video.pk != video.pk, clause)
        query = query.order_by(Video.status != Status.READY, Video.pk.desc())
        return self._session.scalars(query.limit(limit)).all()

    def list_unfinished_ids(self, ids: Iterable[str]) -> set[str]:
        """Return those of `ids` that name a queued or processing video or learning run."""
        any_id = any_(literal(list(ids), ARRAY(Text)))
        unfinished = [Status.QUEUED, Status.PROCESSING]
        queries = (
            self._select_columns(model, model.id).where(
                model.id == any_id, model.status.in_(unfinished)
            )
            for model in (Video, Classifier, Clustering)
        )
        return set(self._session.scalars(union_all(*queries)))

    def sample_with_own_genre(self, limit: int) -> Sequence[Video]:
        """Ids are random, so the first by id are a uniform sample, and a repeatable one."""
        query = self._select_rows(Video).where(
            Video.genre.is_not(None), Video.shot_count.is_not(None)
        )
        return self._session.scalars(query.order_by(Video.id).limit(limit)).all()

    def lock_identities(self, **values: str | None) -> None:
        """Serialize the uploads that share a hash, an external id or a source URL."""
        keys = {
            zlib.crc32(f"{self._collection_pk} {field} {normalize_name(value)}".encode()) >> 1
            for field, value in values.items()
            if value is not None
        }
        namespace = int(LockNamespace.UPLOAD_IDENTITY)
        locks = (
            func.pg_advisory_xact_lock(namespace, literal(key, Integer)) for key in sorted(keys)
        )
        self._session.execute(select(*locks))

    def lock_by_field(self, field: LookupField, value: str) -> Sequence[Video]:
        return self._lock_rows(self._select_by_field(field, value))

    def lock_by_pks(self, pks: Iterable[int], *, skip_locked: bool = False) -> Sequence[Video]:
        query = self._select_rows(Video).where(build_any_clause(Video.pk, pks))
        return self._lock_rows(query, skip_locked=skip_locked)

    def lock_by_status(
        self, statuses: Sequence[Status], error_code: str | None, after_pk: int, limit: int
    ) -> Sequence[Video]:
        query = self._select_rows(Video).where(Video.status.in_(statuses), Video.pk > after_pk)
        if error_code is not None:
            query = query.filter_by(error_code=error_code)
        return self._lock_rows(query.limit(limit))

    def lock_with_outdated_stage(
        self, stage: str, version: int, after_pk: int, limit: int
    ) -> Sequence[Video]:
        """Lock ready videos for which `stage` is not queued, and has not ended at `version`."""
        stage_status = func.coalesce(Video.stage_statuses[stage].astext, "")
        query = self._select_rows(Video).where(
            Video.status == Status.READY,
            Video.pk > after_pk,
            ~Video.stage_versions.contains({stage: version}),
            stage_status.not_in([Status.QUEUED.value, Status.PROCESSING.value]),
        )
        return self._lock_rows(query.limit(limit))

    def set_metadata(self, video: Video, metadata: JsonObject) -> None:
        video.user_metadata = metadata
        flag_modified(video, "user_metadata")  # `==` would miss a change from true to 1.

    def advance_progress(self, video_pk: int, progress: float) -> None:
        self._session.execute(
            update(Video)
            .filter_by(pk=video_pk, status=Status.PROCESSING)
            .values(progress=func.greatest(Video.progress, progress))
            .execution_options(synchronize_session=False)
        )

    def flush_and_refresh(self, video: Video) -> Video:
        """Return `video` with the values that the database computed."""
        self._session.flush()
        if inspect(video).expired_attributes:  # An INSERT returns them itself.
            self._session.refresh(video)
        return video

    def delete(self, video: Video) -> None:
        self._session.delete(video)

    def list_pks_predicted_before(self, revision: int) -> Sequence[int]:
        """Return the indexed videos whose stored prediction is outdated, newest first."""
        query = self._select_columns(Video, Video.pk).where(
            Video.shot_count.is_not(None), func.coalesce(Video.predicted_revision, -1) < revision
        )
        return self._session.scalars(query.order_by(Video.pk.desc())).all()

    def update_outdated_predictions(
        self, predictions: Sequence[StoredPrediction], revision: int
    ) -> None:
        """A video that has a prediction of `revision` was indexed meanwhile, and keeps that one."""
        document = literal([prediction._asdict() for prediction in predictions], JSONB)
        rows = func.jsonb_to_recordset(document).table_valued(
            column("video_pk", BigInteger),
            column("genre", Text),
            column("confidence", Double),
            column("labels", ARRAY(Text)),
        )
        rows = rows.render_derived(with_types=True)
        outdated = self._select_columns(Video, Video.pk).where(
            build_any_clause(Video.pk, (prediction.video_pk for prediction in predictions)),
            Video.shot_count.is_not(None),
            func.coalesce(Video.predicted_revision, -1) < revision,
        )
        locked = outdated.order_by(Video.pk).with_for_update(key_share=True).cte()
        self._session.execute(
            update(Video)
            .where(Video.pk == locked.c.pk, rows.c.video_pk == locked.c.pk)
            .values(
                predicted_genre=rows.c.genre,
                confidence=rows.c.confidence,
                predicted_labels=rows.c.labels,
                predicted_revision=revision,
            )
            .execution_options(synchronize_session=False)
        )

    def _select_by_field(self, field: LookupField, value: str) -> Select[Video]:
        forms = list_unicode_forms(value) if field == "external_id" else [value]
        return self._select_rows(Video).where(getattr(Video, field).in_(forms))

    def _lock_rows(self, query: Select[Video], *, skip_locked: bool = False) -> Sequence[Video]:
        locking = query.order_by(Video.pk).with_for_update(skip_locked=skip_locked)
        return self._session.scalars(locking.execution_options(populate_existing=True)).all()
