"""The job queue. Workers serve all collections, so claiming and recovery are not scoped."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlalchemy import (
    ColumnElement,
    Select,
    delete,
    exists,
    func,
    insert,
    literal,
    select,
    true,
    tuple_,
    update,
)
from sqlalchemy.orm import aliased

from videotovecs.db.models import Job, Video, Worker
from videotovecs.db.repositories.base import Repository, build_timestamp
from videotovecs.db.repositories.workers import build_alive_clause
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, QueueName
from videotovecs.exceptions import LeaseLostError


@dataclass(frozen=True)
class Lease:
    """The right of one attempt to run a job. Only the latest attempt may commit a result."""

    job_pk: int
    attempt: int
    duration_s: float


class LockedJob(NamedTuple):
    job: Job
    video: Video | None


class QueueStats(NamedTuple):
    waiting: int = 0
    running: int = 0
    oldest_s: float = 0
    """The age of the oldest waiting job."""


_IS_WAITING = Job.worker_id.is_(None)
_IS_RUNNING = Job.worker_id.is_not(None)


class JobRepository(Repository):
    def has_claimable(self, queue: QueueName, *, include_long_running: bool = True) -> bool:
        return self.peek(queue, include_long_running=include_long_running) is not None

    def peek(self, queue: QueueName, *, include_long_running: bool = True) -> Job | None:
        """Return the next claimable job, without locking it."""
        return self._session.scalar(_select_claimable(queue, include_long_running))

    def lock_next_video_job(
        self, queue: QueueName, *, include_long_running: bool
    ) -> tuple[Job, Video] | None:
        query = _select_claimable(queue, include_long_running).add_columns(Video).join(Video)
        row = self._session.execute(query.with_for_update(skip_locked=True)).first()
        return None if row is None else (row[0], row[1])

    def lock_learning_job(self) -> Job | None:
        """Lock this collection's due learning job, and delete its other waiting ones.

        The caller holds the exclusive collection lock, so the job sees all of their changes.
        """
        query = _select_claimable(QueueName.LEARNING, True).where(self._build_scope_clause(Job))
        job = self._session.scalar(query.with_for_update(skip_locked=True))
        if job is not None:
            others = delete(Job).where(self._build_scope_clause(Job), _IS_WAITING, Job.pk != job.pk)
            self._session.execute(others.filter_by(queue=QueueName.LEARNING))
        return job

    def replace_learning_job(self, job: Job) -> Job:
        self.delete(job)
        self.add(new_job := Job(kind=JobKind.LEARNING, queue=QueueName.LEARNING))
        self._session.flush()
        return new_job

    def lock_leased(self, lease: Lease) -> Job:
        """Lock the job, or raise LeaseLostError. A job's video must be locked first."""
        query = select(Job).where(_build_held_clause(lease)).with_for_update()
        job = self._session.scalar(query.execution_options(populate_existing=True))
        if job is None:
            raise LeaseLostError
        return job

    def renew_lease(self, lease: Lease) -> None:
        renewal = update(Job).where(_build_held_clause(lease))
        renewal = renewal.values(lease_until=build_timestamp(lease.duration_s)).returning(Job.pk)
        if self._session.scalar(renewal.execution_options(synchronize_session=False)) is None:
            raise LeaseLostError

    def list_attempts_of_worker(self, worker_id: str) -> set[tuple[int, int]]:
        """Return (job key, attempt) for each job that is recorded as running on the worker."""
        query = select(Job.pk, Job.attempt).filter_by(worker_id=worker_id)
        return {(pk, attempt) for pk, attempt in self._session.execute(query)}

    def has_abandoned(self) -> bool:
        return bool(self._session.scalar(select(exists().where(_build_abandoned_clause()))))

    def lock_abandoned(self, attempts: Iterable[tuple[int, int]] = ()) -> list[LockedJob]:
        """Lock the jobs whose lease has expired or whose worker is dead, and these `attempts`."""
        is_listed = _IS_RUNNING & tuple_(Job.pk, Job.attempt).in_(list(attempts))
        clause = _build_abandoned_clause() | is_listed
        with_video = select(Job, Video).join(Video).where(clause)
        without_video = select(Job).where(clause, Job.video_pk.is_(None))
        return [
            LockedJob(row[0], row[1] if len(row) > 1 else None)
            for query in (with_video, without_video)
            for row in self._session.execute(query.with_for_update(skip_locked=True))
        ]

    def find_for_video(self, video_pk: int, stage: str) -> Job | None:
        return self._session.scalar(select(Job).filter_by(video_pk=video_pk, stage=stage))

    def delete(self, job: Job) -> None:
        self._session.delete(job)
        self._session.flush()

    def delete_for_video(self, video_pk: int) -> None:
        self._session.execute(delete(Job).filter_by(video_pk=video_pk))

    def delete_reindex_jobs(self) -> None:
        deletion = delete(Job).where(self._build_scope_clause(Job))
        self._session.execute(deletion.filter_by(kind=JobKind.REINDEX))

    def insert_reindex_jobs(self, video_pks: Select[*tuple[Any, ...]]) -> None:
        values: dict[str, ColumnElement[Any]] = {
            "collection_pk": literal(self._collection_pk),
            "kind": literal(JobKind.REINDEX.value),
            "queue": literal(QueueName.INGEST_LOW.value),
            "stage": literal(VISUAL_STAGE_NAME),
            "is_long_running": true(),
        }
        rows = video_pks.add_columns(*values.values())
        self._session.execute(insert(Job).from_select(["video_pk", *values], rows))

    def insert_learning_job(self, delay_s: float) -> None:
        """Insert one, unless a waiting one is due by then. Concurrent callers may each insert."""
        not_before = build_timestamp(delay_s)
        waiting = self._select_rows(Job).filter_by(queue=QueueName.LEARNING)
        waiting = waiting.where(_IS_WAITING, Job.not_before <= not_before)
        values: dict[str, ColumnElement[Any]] = {
            "collection_pk": literal(self._collection_pk),
            "kind": literal(JobKind.LEARNING.value),
            "queue": literal(QueueName.LEARNING.value),
            "not_before": not_before,
        }
        row = select(*values.values()).where(~waiting.exists())
        self._session.execute(insert(Job).from_select(list(values), row))

    def has_visual_jobs(self) -> bool:
        query = self._select_rows(Job).filter_by(kind=JobKind.STAGE, stage=VISUAL_STAGE_NAME)
        return bool(self._session.scalar(select(query.exists())))

    def get_queue_stats(self) -> dict[QueueName, QueueStats]:
        age = func.extract("epoch", func.now() - func.min(Job.created_at).filter(_IS_WAITING))
        counts = (func.count().filter(_IS_WAITING), func.count(Job.worker_id))
        rows = self._session.execute(
            self._select_columns(Job, Job.queue, *counts, age).group_by(Job.queue)
        )
        return dict.fromkeys(QueueName, QueueStats()) | {
            queue: QueueStats(waiting, running, float(age_s or 0))
            for queue, waiting, running, age_s in rows
        }


def _select_claimable(queue: QueueName, include_long_running: bool) -> Select[Job]:
    query = select(Job).where(Job.queue == queue, _IS_WAITING, Job.not_before <= build_timestamp())
    if queue == QueueName.LEARNING:
        other = aliased(Job)
        is_learning = exists().where(
            other.collection_pk == Job.collection_pk,
            other.queue == queue,
            other.worker_id.is_not(None),
        )
        query = query.where(~is_learning)
    if not include_long_running:
        query = query.where(~Job.is_long_running)
    return query.order_by(Job.pk).limit(1)


def _build_held_clause(lease: Lease) -> ColumnElement[bool]:
    return (Job.pk == lease.job_pk) & (Job.attempt == lease.attempt) & _IS_RUNNING


def _build_abandoned_clause() -> ColumnElement[bool]:
    is_worker_dead = Job.worker_id.not_in(select(Worker.id).where(build_alive_clause()))
    return _IS_RUNNING & ((Job.lease_until < build_timestamp()) | is_worker_dead)
