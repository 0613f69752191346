"""Attributes a failed attempt to the video or to an outage, which never counts against it."""

import errno

from obstore.exceptions import PermissionDeniedError

from videotovecs.db.models import Video
from videotovecs.exceptions import DomainError
from videotovecs.services.context import AppContext
from videotovecs.services.indexing.jobs import (
    ClaimedJob,
    fail_job,
    record_failed_attempt,
    requeue_job,
)
from videotovecs.storage.object_store import Blob, StorageError

OUTAGE_DELAY_S = 10
_IO_ERRORS = (OSError, StorageError)
_MISSING_FILE_ERRORS = (FileNotFoundError, NotADirectoryError, IsADirectoryError, PermissionError)
_RESOURCE_ERRNOS = {
    errno.ENOSPC,
    errno.EDQUOT,
    errno.EFBIG,
    errno.EROFS,
    errno.ENOMEM,
    errno.EAGAIN,
    errno.EMFILE,
    errno.ENFILE,
}
"""The worker is out of disk space, memory, processes or file descriptors."""
_CONTROL_VIDEO_COUNT = 5
# A location is a bucket, or the first two directories, which usually name the mount.
_S3_LOCATION_SEGMENTS = len(["s3:", "", "bucket"])
_FILE_LOCATION_SEGMENTS = len(["file:", "", "", "mnt", "nas"])


def record_io_error(context: AppContext, claimed: ClaimedJob, error: Exception) -> None:
    if getattr(error, "errno", None) in _RESOURCE_ERRNOS or not _is_storage_writable(context):
        requeue_job(context, claimed, OUTAGE_DELAY_S)
    elif _is_file_missing(context, claimed.video):
        detail = "Its file is missing or cannot be read. Restore the file, and reprocess."
        fail_job(context, claimed, "source_unavailable", detail)
    elif not _is_source_reachable(context, claimed.video):
        requeue_job(context, claimed, OUTAGE_DELAY_S)
    else:
        cause = getattr(error, "strerror", None) or type(error).__name__  # Without paths or hosts.
        detail = (
            f"An I/O error ({cause}) occurred while storage was available. "
            "Check the file and the worker's log, and reprocess."
        )
        record_failed_attempt(context, claimed, "source_unavailable", detail, OUTAGE_DELAY_S)


def record_crash(context: AppContext, claimed: ClaimedJob, description: str) -> None:
    """A decoder also stalls on storage that is down, so that is checked first."""
    if _is_storage_writable(context) and _is_source_reachable(context, claimed.video):
        count_crash(context, claimed, description)
    else:
        requeue_job(context, claimed, OUTAGE_DELAY_S)


def count_crash(context: AppContext, claimed: ClaimedJob, description: str) -> None:
    """Count a crash that the video is known to have caused. `description` has no final period."""
    detail = f"{description}. Re-encode the file, and upload the result."
    record_failed_attempt(context, claimed, "worker_crashed", detail)


def _is_storage_writable(context: AppContext) -> bool:
    try:
        context.storage.check_writable()
    except _IO_ERRORS:
        return False
    return True


def _is_file_missing(context: AppContext, video: Video) -> bool:
    error = _probe_file(context, video)
    if isinstance(error, PermissionDeniedError):
        return video.source_url is not None
    return isinstance(error, _MISSING_FILE_ERRORS) or getattr(error, "errno", None) == errno.ELOOP


def _is_source_reachable(context: AppContext, video: Video) -> bool:
    """Whether the video's file can be read, or else another one from the same location.

    If the collection has no other file there, the file's metadata must be readable.
    """
    if _probe_file(context, video) is None:
        return True
    url = video.source_url or ""
    segment_count = _S3_LOCATION_SEGMENTS if url.startswith("s3:") else _FILE_LOCATION_SEGMENTS
    location = "/".join(url.split("/")[:-1][:segment_count]) + "/"
    with context.read() as uow:
        controls = uow.videos.list_in_same_location(video, location, _CONTROL_VIDEO_COUNT)
    if controls:
        return any(_probe_file(context, control) is None for control in controls)
    try:
        context.get_original(video).stat()
    except (DomainError, *_IO_ERRORS):
        return False
    return True


def _probe_file(context: AppContext, video: Video) -> Exception | None:
    """Return the error of reading the first byte of the video's file, if any."""
    try:
        _read_first_byte(context.get_original(video))
    except (DomainError, *_IO_ERRORS) as error:
        return error
    return None


def _read_first_byte(blob: Blob) -> None:
    if blob.path is None:
        list(blob.iterate_chunks(0, 1))
    else:
        with blob.path.open("rb") as file:
            file.read(1)
