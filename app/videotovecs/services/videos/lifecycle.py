"""The state machines of a stage and of a job. No other module assigns their states."""

from videotovecs.db.models import Job, Video
from videotovecs.db.repositories.base import build_timestamp
from videotovecs.db.repositories.jobs import Lease
from videotovecs.db.states import VISUAL_STAGE_NAME, JobKind, JobState, Status

STAGE_TRANSITIONS: dict[Status | None, set[Status]] = {
    None: {Status.QUEUED},
    Status.QUEUED: {Status.QUEUED, Status.PROCESSING},
    Status.PROCESSING: {Status.QUEUED, Status.READY, Status.SKIPPED, Status.FAILED},
    # To failed: the video is dropped from a re-index.
    Status.READY: {Status.QUEUED, Status.FAILED},
    Status.SKIPPED: {Status.QUEUED},
    # To ready: a replacement failed, and the earlier content was submitted again.
    Status.FAILED: {Status.QUEUED, Status.READY, Status.FAILED},
}
UNFINISHED_STATUSES = (Status.QUEUED, Status.PROCESSING)


class InvalidTransitionError(Exception):
    """A programming error: the state machine has no such transition."""


def get_stage_status(video: Video, stage: str) -> Status | None:
    """Return None if `stage` has not been queued for the video's current content."""
    if stage == VISUAL_STAGE_NAME:
        return video.status
    return Status(video.stage_statuses[stage]) if stage in video.stage_statuses else None


def set_stage_status(video: Video, stage: str, status: Status) -> None:
    previous_status = get_stage_status(video, stage)
    if status not in STAGE_TRANSITIONS[previous_status]:
        raise InvalidTransitionError(
            f"Stage {stage!r} of video {video.id} cannot change from {previous_status} to {status}."
        )
    if stage != VISUAL_STAGE_NAME:
        video.stage_statuses = video.stage_statuses | {stage: status}
        return
    video.status = status
    if status != Status.FAILED:
        video.error_code = video.error_detail = None
    if status == Status.READY:
        video.progress = 1


def mark_video_failed(video: Video, code: str, detail: str) -> None:
    set_stage_status(video, VISUAL_STAGE_NAME, Status.FAILED)
    video.error_code, video.error_detail = code, detail


def reset_optional_stages(video: Video, *, unfinished_only: bool = False) -> None:
    """Return optional stages to the initial state, so that they are due again."""
    statuses = {
        stage: status
        for stage, status in video.stage_statuses.items()
        if unfinished_only and status not in UNFINISHED_STATUSES
    }
    video.stage_statuses = statuses
    video.stage_versions = {
        stage: version
        for stage, version in video.stage_versions.items()
        if stage in statuses or stage == VISUAL_STAGE_NAME
    }


def start_job(job: Job, video: Video | None, worker_id: str, lease_s: float) -> Lease:
    _check_job_state(job, JobState.WAITING)
    job.attempt += 1
    job.worker_id, job.lease_until = worker_id, build_timestamp(lease_s)
    if video is not None and job.stage is not None and job.kind == JobKind.STAGE:
        set_stage_status(video, job.stage, Status.PROCESSING)
    return Lease(job.pk, job.attempt, lease_s)


def release_job(job: Job, video: Video | None, delay_s: float = 0) -> None:
    _check_job_state(job, JobState.RUNNING)
    job.worker_id, job.lease_until, job.not_before = None, None, build_timestamp(delay_s)
    if video is not None and job.stage is not None and job.kind == JobKind.STAGE:
        set_stage_status(video, job.stage, Status.QUEUED)


def _check_job_state(job: Job, expected_state: JobState) -> None:
    if job.state != expected_state:
        raise InvalidTransitionError(f"Job {job.pk} is {job.state}, not {expected_state}.")
