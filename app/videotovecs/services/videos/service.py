"""Getting, editing, reprocessing and deleting videos."""

from collections.abc import Sequence

from videotovecs.db.models import Video
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, JobState, QueueName, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import ConflictError, NotFoundError
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_learning_job, enqueue_visual_stage
from videotovecs.services.videos.editing import open_editor
from videotovecs.services.videos.lifecycle import UNFINISHED_STATUSES
from videotovecs.services.videos.schemas import Edit, Priority
from videotovecs.services.videos.video_file import discard_standby_file, swap_standby_file

WRITE_BATCH_SIZE = 200
"""Videos changed in one transaction. It bounds the time for which a bulk change holds locks."""


def get_video(uow: UnitOfWork, video_id: str) -> Video:
    video = uow.videos.find_by_id(video_id)
    if video is None:
        raise _build_not_found_error(video_id)
    return video


def get_indexed_video(uow: UnitOfWork, video_id: str) -> Video:
    """Return the video if it has features, or raise ConflictError."""
    video = get_video(uow, video_id)
    if video.has_features:
        return video
    if video.status == Status.FAILED:
        detail = f"This video could not be indexed ({video.error_code}): {video.error_detail}"
        raise ConflictError("video_failed", detail)
    raise ConflictError("video_not_ready", f"This video is still {video.status}.")


def lock_video(uow: UnitOfWork, video_id: str) -> Video:
    videos = uow.videos.lock_by_field("id", video_id)
    if not videos:
        raise _build_not_found_error(video_id)
    return videos[0]


def edit_video(context: AppContext, video_id: str, edit: Edit) -> Video:
    with open_editor(context, [edit]) as editor:
        video = lock_video(editor.uow, video_id)
        if editor.apply_edit(video, edit, merge_metadata=True):
            record_event(editor.uow, "video.updated", video)
        return editor.uow.videos.flush_and_refresh(video)


def delete_video(context: AppContext, video_id: str) -> None:
    with context.write() as uow:
        video = lock_video(uow, video_id)
        delete_features(context, uow, [video.pk])
        context.garbage_collector.discard_file(uow, video.storage_key)
        discard_standby_file(context, uow, video)
        record_event(uow, "video.deleted", video)
        uow.videos.delete(video)
        enqueue_learning_job(context, uow)


def delete_features(
    context: AppContext,
    uow: UnitOfWork,
    video_pks: Sequence[int],
    keep_profile_ids: Sequence[str] = (),
) -> None:
    """Delete the features of locked videos, with the images that no other features share."""
    for images_key in uow.features.delete(video_pks, keep_profile_ids):
        context.garbage_collector.discard_file(uow, images_key)


def reprocess_video(context: AppContext, video_id: str, priority: Priority) -> None:
    with context.write() as uow:
        video = lock_video(uow, video_id)
        if video.status not in UNFINISHED_STATUSES:
            _reprocess_finished_video(context, uow, video, priority)
        elif priority == "normal":
            promote_video(context, uow, video)


def reprocess_videos(
    context: AppContext, status: str | None, error_code: str | None, priority: Priority
) -> int:
    """Queue all ready or failed videos that match, and return their number."""
    statuses = [Status(status)] if status else [Status.READY, Status.FAILED]
    queued_count = last_pk = 0
    while True:
        with context.write() as uow:
            videos = uow.videos.lock_by_status(statuses, error_code, last_pk, WRITE_BATCH_SIZE)
            for video in videos:
                _reprocess_finished_video(context, uow, video, priority)
        if not videos:
            return queued_count
        queued_count, last_pk = queued_count + len(videos), videos[-1].pk


def promote_video(context: AppContext, uow: UnitOfWork, video: Video) -> None:
    """Move a locked video that waits at low priority to the normal queue."""
    job = uow.jobs.find_for_video(video.pk, VISUAL_STAGE_NAME)
    waiting_at_low_priority = (JobKind.STAGE, JobState.WAITING, QueueName.INGEST_LOW)
    if job is not None and (job.kind, job.state, job.queue) == waiting_at_low_priority:
        enqueue_visual_stage(context, uow, video, "normal")


def _reprocess_finished_video(
    context: AppContext, uow: UnitOfWork, video: Video, priority: Priority
) -> None:
    swap_standby_file(video)  # Retry the replacement that failed, if there is one.
    enqueue_visual_stage(context, uow, video, priority)
    record_event(uow, "video.updated", video)


def _build_not_found_error(video_id: str) -> NotFoundError:
    return NotFoundError("video_not_found", f"There is no video {video_id!r}.")
