"""The tables. All state is in Postgres; broker messages only wake workers."""

import time
from datetime import datetime
from enum import StrEnum
from typing import Annotated, Any, ClassVar

from pgvector.sqlalchemy import HALFVEC
from sqlalchemy import (
    BigInteger,
    Computed,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    ForeignKeyConstraint,
    Identity,
    Index,
    PrimaryKeyConstraint,
    Text,
    TypeDecorator,
    UniqueConstraint,
    func,
    text,
)
from sqlalchemy.dialects.postgresql import ARRAY, BIT, JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from videotovecs.algorithms.dffm import SKETCH_DIMENSION
from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.states import JobKind, JobState, QueueName, Status

DEFAULT_COLLECTION_PK = 1
DEFAULT_COLLECTION_NAME = "default"

JsonObject = dict[str, Any]
SerialKey = Annotated[int, mapped_column(Identity(), primary_key=True)]
Timestamp = Annotated[datetime, mapped_column(server_default=func.clock_timestamp())]


class _EnumText(TypeDecorator[StrEnum]):
    """A `text` column that holds the value of an enum, so that a new member needs no migration."""

    impl = Text
    cache_ok = True

    def __init__(self, enum_type: type[StrEnum]) -> None:
        super().__init__()
        self.enum_type = enum_type

    def process_bind_param(self, value: StrEnum | None, dialect: Dialect) -> str | None:
        return None if value is None else str(value)

    def process_result_value(self, value: str | None, dialect: Dialect) -> StrEnum | None:
        return None if value is None else self.enum_type(value)


def _define_parent_key(table: str, **options: Any) -> Mapped[Any]:
    return mapped_column(ForeignKey(f"{table}.pk", ondelete="CASCADE"), **options)


def _define_gin_index(table: str, column: str) -> Index:
    return Index(f"ix_{table}_{column}", column, postgresql_using="gin")


class Base(DeclarativeBase):
    type_annotation_map: ClassVar = {
        int: BigInteger,
        float: Double,
        str: Text,
        datetime: DateTime(timezone=True),
        JsonObject: JSONB(none_as_null=True),
        list[Any]: JSONB(none_as_null=True),
        list[str]: ARRAY(Text),
        list[int]: ARRAY(BigInteger),
        list[float]: ARRAY(Double),
        Status: _EnumText(Status),
        JobKind: _EnumText(JobKind),
        QueueName: _EnumText(QueueName),
    }


class Scoped(Base):
    """A row that belongs to one collection. `Repository` filters and fills the column."""

    __abstract__ = True

    collection_pk: Mapped[int] = mapped_column(sort_order=-1)


class Secret(Base):
    """A random key of this installation, such as the one that signs media URLs."""

    __tablename__ = "secrets"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[bytes]


class Collection(Base):
    """A set of videos, with pointers to what is active for it. Changed under the exclusive lock."""

    __tablename__ = "collections"

    pk: Mapped[SerialKey]
    name: Mapped[str] = mapped_column(unique=True)
    profile_json: Mapped[JsonObject] = mapped_column("profile")
    pending_profile_json: Mapped[JsonObject | None] = mapped_column("pending_profile")
    genre_classifier_id: Mapped[str | None]
    label_classifier_id: Mapped[str | None]
    clustering_pk: Mapped[int | None]
    pending_clustering_pk: Mapped[int | None]
    """The clustering whose memberships are being written. New videos join it too."""
    revision: Mapped[int] = mapped_column(default=0)
    """Increased by every change that can change a prediction."""
    event_position_floor: Mapped[int] = mapped_column(default=0)
    """New events get positions above this. A restore raises it past every cursor given out."""

    @property
    def profile(self) -> Profile:
        """The profile that queries use."""
        return Profile(**self.profile_json)

    @property
    def pending_profile(self) -> Profile | None:
        """The target of a re-index in progress."""
        return Profile(**self.pending_profile_json) if self.pending_profile_json else None

    @property
    def profiles(self) -> tuple[Profile, ...]:
        """The profiles that a new video needs features for, the active one first."""
        pending_profile = self.pending_profile
        return (self.profile, pending_profile) if pending_profile else (self.profile,)

    def get_classifier_id(self, target: str) -> str | None:
        return self.genre_classifier_id if target == "genre" else self.label_classifier_id

    def increase_revision(self) -> None:
        # From the clock, so that a revision that was cached and rolled back is never reused.
        self.revision = max(self.revision + 1, time.time_ns())


class Video(Scoped):
    __tablename__ = "videos"
    __table_args__ = (
        UniqueConstraint("collection_pk", "external_id"),
        ForeignKeyConstraint(["collection_pk"], ["collections.pk"]),
        ForeignKeyConstraint(
            ["collection_pk", "genre"], ["genres.collection_pk", "genres.name"], onupdate="CASCADE"
        ),
        _define_gin_index("videos", "effective_labels"),
        _define_gin_index("videos", "metadata"),
        Index("ix_videos_collection", "collection_pk", "pk"),
        Index("ix_videos_status", "collection_pk", "status", "pk"),
        Index("ix_videos_genre", "collection_pk", "genre", "pk"),
        Index("ix_videos_effective_genre", "collection_pk", "effective_genre", "pk"),
        Index("ix_videos_shot_count", "collection_pk", "shot_count"),
        Index(
            "ix_videos_review",
            *("collection_pk", "confidence", "pk"),
            postgresql_where=text("genre IS NULL"),
        ),
        Index(
            "ix_videos_source_file",
            *("size_bytes", "filename"),
            postgresql_where=text("source_url IS NOT NULL"),
        ),
        Index("ix_videos_source_url", "source_url", postgresql_using="hash"),
    )

    pk: Mapped[SerialKey]
    id: Mapped[str] = mapped_column(unique=True)
    external_id: Mapped[str | None]
    status: Mapped[Status]
    """The status of the `visual` stage."""
    stage_statuses: Mapped[JsonObject] = mapped_column(server_default="{}")
    """The status of each optional stage that has been queued, by name."""
    stage_versions: Mapped[JsonObject] = mapped_column(server_default="{}")
    """The version of each stage that last ended for the current content, by name."""
    progress: Mapped[float] = mapped_column(default=0)
    error_code: Mapped[str | None]
    error_detail: Mapped[str | None]
    warnings: Mapped[list[str]] = mapped_column(default=list)

    title: Mapped[str | None]
    genre: Mapped[str | None]
    labels: Mapped[list[str]] = mapped_column(default=list)
    user_metadata: Mapped[JsonObject] = mapped_column("metadata", default=dict)

    # The answer of `/category` at `predicted_revision`, stored for filters and counts.
    predicted_genre: Mapped[str | None] = mapped_column(deferred=True)
    predicted_labels: Mapped[list[str] | None] = mapped_column(deferred=True)
    confidence: Mapped[float | None]
    predicted_revision: Mapped[int | None] = mapped_column(deferred=True)
    effective_genre: Mapped[str | None] = mapped_column(
        Computed("COALESCE(genre, predicted_genre)", persisted=True), deferred=True
    )
    effective_labels: Mapped[list[str] | None] = mapped_column(
        Computed("COALESCE(NULLIF(labels, '{}'::text[]), predicted_labels)", persisted=True),
        deferred=True,
    )

    filename: Mapped[str | None]
    sha256: Mapped[str | None] = mapped_column(index=True)
    size_bytes: Mapped[int]
    storage_key: Mapped[str | None]
    source_url: Mapped[str | None]
    source_version: Mapped[str | None]
    content_type: Mapped[str | None]
    standby_file: Mapped[JsonObject | None]
    """While a replacement is indexed, the earlier file. If that failed, the new one, to retry."""

    duration_s: Mapped[float | None]
    width: Mapped[int | None]
    height: Mapped[int | None]
    shot_count: Mapped[int | None]

    created_at: Mapped[Timestamp]
    updated_at: Mapped[Timestamp]

    @property
    def has_features(self) -> bool:
        """Whether it can be queried. A video keeps its features while it is indexed again."""
        return self.shot_count is not None


class Features(Scoped):
    """The result of the `visual` stage under one profile. Reprocessing replaces the whole row.

    `VectorIndexRepository` creates the HNSW indexes of this table and of `keyframes`.
    """

    __tablename__ = "features"
    __table_args__ = (
        UniqueConstraint("video_pk", "profile_id"),
        Index("ix_features_profile", "collection_pk", "profile_id", "pk"),
        _define_gin_index("features", "objects"),
    )

    pk: Mapped[SerialKey]
    video_pk: Mapped[int] = _define_parent_key("videos")
    profile_id: Mapped[str]
    mean_scene: Mapped[Any] = mapped_column(HALFVEC())
    mean_dffm: Mapped[bytes]
    objects: Mapped[list[str]]
    """The classes detected in any keyframe."""
    times: Mapped[list[float]]
    """The time of each keyframe, in seconds."""
    scene: Mapped[bytes]
    dffm: Mapped[bytes]
    shots: Mapped[list[Any]]
    """[start_s, end_s] for each shot."""
    detections: Mapped[list[Any]]
    """For each keyframe, its objects as [class name, score, box]."""
    fingerprints: Mapped[bytes]
    images_key: Mapped[str]
    """The stored file that holds the keyframes' JPEGs, concatenated."""
    image_ends: Mapped[list[int]]
    """The offset in that file at which each JPEG ends."""
    thumbnail_index: Mapped[int]
    started_at: Mapped[datetime]
    created_at: Mapped[Timestamp]


class Keyframe(Scoped):
    """Compressed vectors of a keyframe, for candidate retrieval. Distances use `Features`."""

    __tablename__ = "keyframes"
    __table_args__ = (
        Index(
            "ix_keyframes_empty",
            *("collection_pk", "profile_id", "keyframe_count"),
            postgresql_where=text("sketch IS NULL"),
        ),
    )

    features_pk: Mapped[int] = mapped_column(
        ForeignKey("features.pk", ondelete="CASCADE", deferrable=True, initially="DEFERRED"),
        primary_key=True,
    )
    index: Mapped[int] = mapped_column(primary_key=True)
    profile_id: Mapped[str]
    scene_signs: Mapped[Any] = mapped_column(BIT(varying=True))
    sketch: Mapped[Any | None] = mapped_column(HALFVEC(SKETCH_DIMENSION))
    """Of its DFFM. Null without objects, since many equal points disconnect an HNSW graph."""
    keyframe_count: Mapped[int]
    """Of its video."""


class Job(Scoped):
    __tablename__ = "jobs"
    __table_args__ = (
        UniqueConstraint("video_pk", "stage"),
        Index("ix_jobs_waiting", "queue", "pk", postgresql_where=text("worker_id IS NULL")),
        Index("ix_jobs_running", "worker_id", postgresql_where=text("worker_id IS NOT NULL")),
    )

    pk: Mapped[SerialKey]
    kind: Mapped[JobKind]
    queue: Mapped[QueueName]
    video_pk: Mapped[int | None] = _define_parent_key("videos")
    stage: Mapped[str | None]
    is_long_running: Mapped[bool] = mapped_column(default=False)
    """Such a job never gets a worker's last free slot."""
    attempt: Mapped[int] = mapped_column(default=0)
    """Increased by each claim. It is the fencing token of the lease."""
    crash_count: Mapped[int] = mapped_column(default=0)
    worker_death_count: Mapped[int] = mapped_column(server_default="0")
    """The attempts during which its worker stopped sending heartbeats."""
    suspect_checksums: Mapped[list[str]] = mapped_column(server_default="{}")
    """Of its keyframes that were being inferred when inference failed."""
    worker_id: Mapped[str | None]
    lease_until: Mapped[datetime | None]
    not_before: Mapped[Timestamp]
    created_at: Mapped[Timestamp]

    @property
    def state(self) -> JobState:
        return JobState.WAITING if self.worker_id is None else JobState.RUNNING


class Worker(Base):
    __tablename__ = "workers"

    id: Mapped[str] = mapped_column(primary_key=True)
    queues: Mapped[list[str]]
    device: Mapped[str]
    seen_at: Mapped[datetime]
    model_error: Mapped[str | None]
    """Why it cannot load the models of a profile."""


class FileDeletion(Base):
    """A stored file that no row refers to, to delete once `delete_after` has passed."""

    __tablename__ = "file_deletions"

    key: Mapped[str] = mapped_column(primary_key=True)
    delete_after: Mapped[datetime]


class _EventColumns(Scoped):
    __abstract__ = True

    type: Mapped[str]
    video_id: Mapped[str | None]
    external_id: Mapped[str | None]
    at: Mapped[Timestamp]


class PendingEvent(_EventColumns):
    """An event that has no position in the feed yet."""

    __tablename__ = "pending_events"

    pk: Mapped[SerialKey]


class Event(_EventColumns):
    __tablename__ = "events"
    __table_args__ = (PrimaryKeyConstraint("collection_pk", "position"),)

    position: Mapped[int]
    """The cursor. It is assigned after the event commits, so no reader can skip one."""


class Genre(Scoped):
    __tablename__ = "genres"
    __table_args__ = (
        PrimaryKeyConstraint("collection_pk", "key"),
        UniqueConstraint("collection_pk", "name"),
    )

    key: Mapped[str]
    """The name, case folded."""
    name: Mapped[str]
    description: Mapped[str | None]
    position: Mapped[int]


class Label(Scoped):
    """The spelling of a label: the first that the collection received."""

    __tablename__ = "labels"
    __table_args__ = (PrimaryKeyConstraint("collection_pk", "key"),)

    key: Mapped[str]
    name: Mapped[str]


class NameEmbedding(Scoped):
    """The text embedding of a genre or a label, under one encoder."""

    __abstract__ = True

    key: Mapped[str]
    encoder_id: Mapped[str]
    vector: Mapped[bytes]


def _define_embedding_constraints(parent_table: str) -> tuple[Any, ...]:
    parent_key = [f"{parent_table}.collection_pk", f"{parent_table}.key"]
    return (
        PrimaryKeyConstraint("collection_pk", "key", "encoder_id"),
        ForeignKeyConstraint(["collection_pk", "key"], parent_key, ondelete="CASCADE"),
    )


class GenreEmbedding(NameEmbedding):
    __tablename__ = "genre_embeddings"
    __table_args__ = _define_embedding_constraints("genres")


class LabelEmbedding(NameEmbedding):
    __tablename__ = "label_embeddings"
    __table_args__ = _define_embedding_constraints("labels")


class LearningRun(Scoped):
    """The columns that classifiers and clusterings share. Each is computed once, by a worker."""

    __abstract__ = True

    pk: Mapped[SerialKey]
    id: Mapped[str] = mapped_column(unique=True)
    status: Mapped[Status] = mapped_column(default=Status.QUEUED)
    error_code: Mapped[str | None]
    error_detail: Mapped[str | None]
    automatic: Mapped[bool] = mapped_column(default=False)
    profile_id: Mapped[str | None]
    video_count: Mapped[int | None]
    created_at: Mapped[Timestamp]

    def mark_failed(self, code: str, detail: str) -> None:
        self.status, self.error_code, self.error_detail = Status.FAILED, code, detail


class Classifier(LearningRun):
    __tablename__ = "classifiers"

    target: Mapped[str]
    method: Mapped[str]
    chosen_method: Mapped[str | None]
    activate: Mapped[bool] = mapped_column(default=True)
    fingerprint: Mapped[str | None]
    """Of the examples that it was trained on."""
    report: Mapped[JsonObject | None]
    model: Mapped[bytes | None] = mapped_column(deferred=True)
    training_set: Mapped[bytes | None] = mapped_column(deferred=True)
    """The keys of the videos that it was trained on. Null for a classifier of release 0.1.0."""


class Clustering(LearningRun):
    __tablename__ = "clusterings"

    metric: Mapped[str]
    requested_k: Mapped[int | None]
    k: Mapped[int | None]


class Cluster(Scoped):
    """Its `id` carries over to the cluster of the next clustering that has most of its members."""

    __tablename__ = "clusters"

    clustering_pk: Mapped[int] = _define_parent_key("clusterings", primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str]
    center: Mapped[bytes] = mapped_column(deferred=True)


class Membership(Scoped):
    """The member nearest to its cluster's center is the medoid, so any video can be deleted."""

    __tablename__ = "memberships"
    __table_args__ = (
        Index("ix_memberships_cluster", "clustering_pk", "cluster_id", "distance", "video_pk"),
        Index("ix_memberships_video", "video_pk"),
    )

    features_pk: Mapped[int] = _define_parent_key("features", primary_key=True)
    clustering_pk: Mapped[int] = mapped_column(primary_key=True)
    video_pk: Mapped[int]
    cluster_id: Mapped[str]
    distance: Mapped[float]


class Counter(Scoped):
    """A total that workers add to, and that `/metrics` shows."""

    __tablename__ = "counters"
    __table_args__ = (PrimaryKeyConstraint("collection_pk", "name", "label"),)

    name: Mapped[str]
    label: Mapped[str]
    value: Mapped[float]


class _CountColumns(Scoped):
    __abstract__ = True

    kind: Mapped[str]
    name: Mapped[str]
    count: Mapped[int]


class AggregateCount(_CountColumns):
    """The number of videos with a status, error, genre, object or cluster, less its deltas."""

    __tablename__ = "aggregate_counts"
    __table_args__ = (PrimaryKeyConstraint("collection_pk", "kind", "name"),)


class CountDelta(_CountColumns):
    """A change to an `AggregateCount`. Triggers append these, so writers share no row."""

    __tablename__ = "count_deltas"

    pk: Mapped[SerialKey]
