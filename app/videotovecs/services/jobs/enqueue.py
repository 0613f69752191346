"""Creating jobs, and notifying workers once they have committed."""

from functools import partial

from videotovecs.db.models import Job, Video
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, QueueName, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.context import AppContext
from videotovecs.services.indexing.stages import OPTIONAL_STAGES, VISUAL_STAGE
from videotovecs.services.videos import lifecycle
from videotovecs.services.videos.schemas import Priority

LONG_RUNNING_MIN_BYTES = 100 * 10**6
LEARNING_DELAY_S = 2
"""Changes within this time share one learning job."""


def notify_after_commit(context: AppContext, uow: UnitOfWork, queue: QueueName) -> None:
    uow.add_after_commit(queue, partial(context.broker.notify_workers, queue))


def enqueue_visual_stage(
    context: AppContext, uow: UnitOfWork, video: Video, priority: Priority
) -> None:
    """Queue a new or locked video for indexing, in place of all jobs that it has."""
    if video.pk is not None:
        uow.jobs.delete_for_video(video.pk)
        lifecycle.reset_optional_stages(video, unfinished_only=True)
    lifecycle.set_stage_status(video, VISUAL_STAGE_NAME, Status.QUEUED)
    video.progress = 0
    uow.videos.add(video)
    uow.flush()
    is_low_priority = priority == "low"
    job = Job(kind=JobKind.STAGE, stage=VISUAL_STAGE_NAME, video_pk=video.pk)
    job.queue = QueueName.INGEST_LOW if is_low_priority else VISUAL_STAGE.queue
    job.is_long_running = is_low_priority or video.size_bytes > LONG_RUNNING_MIN_BYTES
    uow.jobs.add(job)
    if not is_low_priority:  # A worker with a free slot polls the other queues every second.
        notify_after_commit(context, uow, job.queue)


def enqueue_due_stages(uow: UnitOfWork, video: Video) -> None:
    """Queue each optional stage of a locked video that is outdated, once its prerequisites end."""
    if not video.has_features:
        return
    for stage in OPTIONAL_STAGES.values():
        statuses = [lifecycle.get_stage_status(video, name) for name in stage.prerequisites]
        is_blocked = any(status in (None, *lifecycle.UNFINISHED_STATUSES) for status in statuses)
        is_queued = lifecycle.get_stage_status(video, stage.name) in lifecycle.UNFINISHED_STATUSES
        if is_blocked or is_queued or video.stage_versions.get(stage.name) == stage.version:
            continue
        lifecycle.set_stage_status(video, stage.name, Status.QUEUED)
        job = Job(kind=JobKind.STAGE, stage=stage.name, queue=stage.queue, is_long_running=True)
        job.video_pk = video.pk
        uow.jobs.add(job)


def enqueue_learning_job(context: AppContext, uow: UnitOfWork, *, immediate: bool = False) -> None:
    """Have a worker check classifiers, predictions and clusters after `uow` commits."""
    delay_s = 0 if immediate else LEARNING_DELAY_S
    uow.add_before_commit(
        (JobKind.LEARNING, delay_s), partial(uow.jobs.insert_learning_job, delay_s)
    )
    if immediate:
        notify_after_commit(context, uow, QueueName.LEARNING)
