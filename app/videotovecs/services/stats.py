"""Counts, queues, workers and throughput."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.models import Worker
from videotovecs.db.repositories.features import IndexingInterval
from videotovecs.db.repositories.jobs import QueueStats
from videotovecs.db.states import QueueName, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.bootstrap import get_configured_profile
from videotovecs.services.indexing.reindex import ReindexProgress, get_reindex_progress
from videotovecs.settings import Settings

VIDEO_STATUSES = (Status.QUEUED, Status.PROCESSING, Status.READY, Status.FAILED)
THROUGHPUT_SAMPLE_SIZE = 50
"""Throughput is measured over this many of the latest videos."""
_INGEST_QUEUES = (QueueName.INGEST, QueueName.INGEST_LOW)


@dataclass(frozen=True)
class QueueSummary:
    """`waiting`, `running` and `time_left_s` cover the ingest queues."""

    waiting: int
    running: int
    by_name: dict[QueueName, QueueStats]
    video_hours_per_hour: float | None
    time_left_s: float | None


@dataclass(frozen=True)
class LibraryStats:
    videos: dict[str, int]
    errors: dict[str, int]
    genres: dict[str, int]
    objects: dict[str, int]
    clusters: dict[str, int]
    queue: QueueSummary
    workers: Sequence[Worker]
    profile: Profile
    configured_profile: Profile
    reindex: ReindexProgress | None


@dataclass(frozen=True)
class MetricValues:
    videos: dict[str, int]
    queues: dict[QueueName, QueueStats]
    workers: Sequence[Worker]
    counters: dict[str, dict[str, float]]
    """By name, then by label."""


def get_stats(uow: UnitOfWork, settings: Settings) -> LibraryStats:
    collection = uow.collection
    return LibraryStats(
        videos=_count_by_status(uow),
        errors=uow.counters.count_by_error(),
        genres=uow.counters.count_by_genre(),
        objects=uow.counters.count_by_object(collection.profile.id),
        clusters=uow.counters.count_by_cluster(collection.clustering_pk),
        queue=_summarize_queues(uow),
        workers=uow.workers.list_alive(),
        profile=collection.profile,
        configured_profile=get_configured_profile(settings, collection.profiles[-1]),
        reindex=get_reindex_progress(uow),
    )


def get_metric_values(uow: UnitOfWork, counter_names: Iterable[str]) -> MetricValues:
    counters = {name: uow.counters.get_counter(name) for name in counter_names}
    queues, workers = uow.jobs.get_queue_stats(), uow.workers.list_alive()
    return MetricValues(_count_by_status(uow), queues, workers, counters)


def _count_by_status(uow: UnitOfWork) -> dict[str, int]:
    return {status.value: 0 for status in VIDEO_STATUSES} | uow.counters.count_by_status()


def _summarize_queues(uow: UnitOfWork) -> QueueSummary:
    queues = uow.jobs.get_queue_stats()
    waiting = sum(queues[name].waiting for name in _INGEST_QUEUES)
    running = sum(queues[name].running for name in _INGEST_QUEUES)
    profile_id = uow.collection.profiles[-1].id  # During a re-index, the profile being written.
    intervals = uow.features.list_recent_intervals(profile_id, THROUGHPUT_SAMPLE_SIZE)
    busy_s = _measure_union_s(intervals)
    if busy_s <= 0:
        return QueueSummary(waiting, running, queues, None, None)
    video_duration_s = sum(interval.video_duration_s or 0 for interval in intervals)
    time_left_s = (waiting + running) * busy_s / len(intervals)
    return QueueSummary(waiting, running, queues, video_duration_s / busy_s, time_left_s)


def _measure_union_s(intervals: Iterable[IndexingInterval]) -> float:
    """Return the time during which at least one of the videos was being indexed."""
    total_s, covered_until = 0.0, None
    for interval in sorted(intervals, key=lambda interval: interval.started_at):
        start = max(interval.started_at, covered_until or interval.started_at)
        total_s += max((interval.ended_at - start).total_seconds(), 0)
        covered_until = max(interval.ended_at, start)
    return total_s
