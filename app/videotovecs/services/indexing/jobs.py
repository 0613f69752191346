"""A video's job from claim to end. Leases, retries and failures are the same for all stages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.models import Job, Video
from videotovecs.db.repositories.jobs import Lease
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, QueueName, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import LeaseLostError
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.indexing.stages import OPTIONAL_STAGES, StageSpec
from videotovecs.services.jobs.enqueue import enqueue_due_stages, enqueue_learning_job
from videotovecs.services.videos import lifecycle
from videotovecs.services.videos.service import WRITE_BATCH_SIZE
from videotovecs.services.videos.video_file import swap_standby_file


@dataclass(frozen=True)
class ClaimedJob:
    """Functions that take one need `context.for_collection(video.collection_pk)`."""

    lease: Lease
    stage: str
    queue: QueueName
    is_long_running: bool
    video: Video
    """As it was at the claim."""
    profiles: tuple[Profile, ...]
    """The profiles to compute features for."""
    suspect_checksums: frozenset[str]
    worker_death_count: int
    started_at: datetime


@dataclass(frozen=True)
class JobTransaction:
    """A write transaction that holds the locks of a job and of its video."""

    uow: UnitOfWork
    job: Job
    video: Video


def claim_job(
    context: AppContext, worker_id: str, queues: Sequence[QueueName], *, include_long_running: bool
) -> ClaimedJob | None:
    """Claim the oldest job, of any collection, from the first of `queues` that has one."""
    with context.database.write() as uow:
        for queue in queues:
            if row := uow.jobs.lock_next_video_job(
                queue, include_long_running=include_long_running
            ):
                break
        else:
            return None
        job, video = row
        profiles = uow.for_collection(job.collection_pk).collection.profiles
        return ClaimedJob(
            lease=lifecycle.start_job(job, video, worker_id, context.settings.lease_s),
            stage=job.stage or VISUAL_STAGE_NAME,
            queue=job.queue,
            is_long_running=job.is_long_running,
            video=video,
            profiles=profiles[-1:] if job.kind == JobKind.REINDEX else profiles,
            suspect_checksums=frozenset(job.suspect_checksums),
            worker_death_count=job.worker_death_count,
            started_at=datetime.now(UTC),
        )


def renew_lease(context: AppContext, claimed: ClaimedJob, progress: float | None = None) -> None:
    """Renew the lease or raise LeaseLostError. `progress`, from 0 to 1, shows for `visual` only."""
    with context.autocommit() as uow:
        uow.jobs.renew_lease(claimed.lease)
        if progress is not None and claimed.stage == VISUAL_STAGE_NAME:
            uow.videos.advance_progress(claimed.video.pk, progress)


def lock_claimed_job(uow: UnitOfWork, claimed: ClaimedJob) -> JobTransaction:
    """Lock the video and then its job, or raise LeaseLostError."""
    videos = uow.videos.lock_by_pks([claimed.video.pk])
    if not videos:
        raise LeaseLostError
    return JobTransaction(uow, uow.jobs.lock_leased(claimed.lease), videos[0])


@contextmanager
def open_job_transaction(context: AppContext, claimed: ClaimedJob) -> Iterator[JobTransaction]:
    with context.write() as uow:
        yield lock_claimed_job(uow, claimed)


def finish_stage(transaction: JobTransaction, stage: StageSpec, status: Status) -> None:
    """End the job, record the stage's status and version, and queue what depends on it."""
    uow, video = transaction.uow, transaction.video
    uow.jobs.delete(transaction.job)
    lifecycle.set_stage_status(video, stage.name, status)
    video.stage_versions = video.stage_versions | {stage.name: stage.version}
    enqueue_due_stages(uow, video)


def complete_optional_stage(
    context: AppContext, claimed: ClaimedJob, store_result: Callable[[UnitOfWork, Video], Status]
) -> None:
    """Commit a result. `store_result` replaces the stage's rows, and returns ready or skipped."""
    with open_job_transaction(context, claimed) as transaction:
        status = store_result(transaction.uow, transaction.video)
        finish_stage(transaction, OPTIONAL_STAGES[claimed.stage], status)


def requeue_job(
    context: AppContext,
    claimed: ClaimedJob,
    delay_s: float = 0,
    suspect_checksums: Iterable[str] = (),
) -> None:
    """Give the job up without counting the attempt against the video."""
    with open_job_transaction(context, claimed) as transaction:
        job = transaction.job
        job.is_long_running = claimed.is_long_running
        job.suspect_checksums = sorted({*job.suspect_checksums, *suspect_checksums})
        lifecycle.release_job(job, transaction.video, delay_s)


def record_failed_attempt(
    context: AppContext, claimed: ClaimedJob, code: str, detail: str, backoff_s: float = 1
) -> None:
    """Retry after `backoff_s` times the number of failed attempts, or fail at `max_attempts`."""
    with open_job_transaction(context, claimed) as transaction:
        job = transaction.job
        job.crash_count += 1
        if job.crash_count < context.settings.max_attempts:
            lifecycle.release_job(job, transaction.video, backoff_s * job.crash_count)
        else:
            _fail_locked_job(
                context, transaction, code, f"{job.crash_count} attempts failed. {detail}"
            )


def fail_job(context: AppContext, claimed: ClaimedJob, code: str, detail: str) -> None:
    with open_job_transaction(context, claimed) as transaction:
        _fail_locked_job(context, transaction, code, detail)


def enqueue_outdated_stages(context: AppContext) -> None:
    """Queue the optional stages that are new, or have a new version, for all ready videos."""
    with context.read() as uow:
        collection_pks = [collection.pk for collection in uow.collections.list_all()]
    for collection_pk in collection_pks:
        for stage in OPTIONAL_STAGES.values():
            _enqueue_outdated_stage(context.for_collection(collection_pk), stage)


def _enqueue_outdated_stage(context: AppContext, stage: StageSpec) -> None:
    last_pk = 0
    while True:
        with context.write() as uow:
            videos = uow.videos.lock_with_outdated_stage(
                stage.name, stage.version, last_pk, WRITE_BATCH_SIZE
            )
            for video in videos:
                enqueue_due_stages(uow, video)
        if not videos:
            return
        last_pk = videos[-1].pk


def _fail_locked_job(
    context: AppContext, transaction: JobTransaction, code: str, detail: str
) -> None:
    """The video keeps the file and the results that it had before this job."""
    uow, job, video = transaction.uow, transaction.job, transaction.video
    uow.counters.increment("failures", {code: 1})
    if job.stage is not None and job.stage != VISUAL_STAGE_NAME:
        _add_warning(uow, video, f"The {job.stage} stage failed ({code}): {detail}")
        finish_stage(transaction, OPTIONAL_STAGES[job.stage], Status.FAILED)
        return
    uow.jobs.delete(job)
    enqueue_learning_job(context, uow)
    warning = f"Analyzing it again failed, so it keeps its features ({code}): {detail}"
    if job.kind == JobKind.REINDEX:
        _add_warning(uow, video, warning)
    elif video.standby_file is None and video.has_features and video.sha256 is not None:
        lifecycle.set_stage_status(video, VISUAL_STAGE_NAME, Status.READY)
        _add_warning(uow, video, warning)
    else:
        if video.standby_file is not None:
            swap_standby_file(video)
            detail += " The video keeps its earlier content. Reprocessing retries the new file."
        lifecycle.mark_video_failed(video, code, detail)
        record_event(uow, "video.failed", video)
    enqueue_due_stages(uow, video)


def _add_warning(uow: UnitOfWork, video: Video, warning: str) -> None:
    video.warnings = list(dict.fromkeys([*video.warnings, warning]))
    record_event(uow, "video.updated", video)
