"""Adding videos, by their bytes or by the URL of an in-place source."""

import stat
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import IO

from videotovecs.db.ids import generate_id
from videotovecs.db.models import Video
from videotovecs.db.repositories.videos import LookupField
from videotovecs.db.states import VISUAL_STAGE_NAME, Status
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import InvalidInputError, TooLargeError
from videotovecs.names import sanitize_filename
from videotovecs.services.context import AppContext
from videotovecs.services.events import record_event
from videotovecs.services.jobs.enqueue import enqueue_visual_stage
from videotovecs.services.taxonomy.genres import prepare_new_genres
from videotovecs.services.videos.editing import VideoEditor, index_names, open_editor
from videotovecs.services.videos.field_merge import merge_fields
from videotovecs.services.videos.lifecycle import set_stage_status
from videotovecs.services.videos.moved_sources import find_moved_video
from videotovecs.services.videos.schemas import (
    Edit,
    UploadFields,
    check_label_count,
    check_metadata_size,
)
from videotovecs.services.videos.service import promote_video
from videotovecs.services.videos.video_file import VideoFile, discard_standby_file
from videotovecs.storage.external_sources import resolve_source

_UNREADABLE_FILE_CODES = {"source_unavailable", "source_not_allowed"}


@dataclass(frozen=True)
class UploadResult:
    video: Video
    is_queued: bool
    """False if the collection already had this video."""


def add_file(
    context: AppContext,
    spooled_file: IO[bytes],
    sha256: str,
    filename: str | None,
    fields: UploadFields,
) -> UploadResult:
    """Add an upload. It is stored, unless the library's own storage already holds its bytes."""
    size_bytes = spooled_file.tell()
    _validate_upload(context, size_bytes, fields)
    known_key = _find_duplicate_key(context, sha256, fields)
    if known_key is not None and _is_file_intact(context, known_key, size_bytes):
        with open_editor(context, [fields]) as editor:
            video = _lock_upload_target(editor.uow, sha256, fields)
            if video is not None and video.storage_key == known_key:
                return _update_duplicate(editor, video, fields, _select_edit(video, fields))
    if fields.genre:  # An error must occur before the file is stored.
        prepare_new_genres(context, index_names([fields.genre]))
    storage_key = context.garbage_collector.store_file(spooled_file, "originals")
    with open_editor(context, [fields]) as editor:
        uow = editor.uow
        video = _lock_upload_target(uow, sha256, fields)
        context.garbage_collector.cancel_deletion(uow, storage_key)
        if video is None or video.sha256 != sha256:
            file = VideoFile(sanitize_filename(filename), size_bytes, sha256, storage_key)
            return _create_or_replace_video(editor, video, file, fields)
        if video.storage_key in (None, known_key):
            context.garbage_collector.discard_file(uow, video.storage_key)
            video.storage_key = storage_key
            if _needs_requeue(video):
                enqueue_visual_stage(context, uow, video, fields.priority)
                record_event(uow, "video.updated", video)
        else:  # A concurrent upload has stored the same bytes, and a worker may be opening them.
            context.garbage_collector.discard_file(uow, storage_key)
        return _update_duplicate(editor, video, fields, _select_edit(video, fields))


def add_source(context: AppContext, url: str, fields: UploadFields) -> UploadResult:
    """Register a video in place. This reads none of its bytes."""
    source = resolve_source(url, context.settings.source_roots)
    try:
        if source.blob.path and not stat.S_ISREG(source.blob.path.stat().st_mode):
            detail = f"{url} is not a regular file. Register each file separately."
            raise InvalidInputError("not_a_video", detail)
        size_bytes, version = source_stat = source.blob.stat()
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "there is no such object"
        raise InvalidInputError("source_unavailable", f"{url} cannot be read: {cause}.") from None
    _validate_upload(context, size_bytes, fields)
    moved_video = find_moved_video(context, source, source_stat, fields.external_id)
    with open_editor(context, [fields]) as editor:
        video = _lock_source_target(editor.uow, source.url, fields)
        if moved_video is not None and (video is None or video.pk == moved_video.pk):
            video = _relink_source(editor, moved_video, source.url, version, fields) or video
        if video is not None and (video.source_url, video.source_version) == (source.url, version):
            return _update_duplicate(editor, video, fields, fields)
        if video is not None and video.storage_key is not None and fields.external_id is None:
            # The earlier bytes were also uploaded. Only an external_id may replace an upload.
            video.source_url = video.source_version = None
            record_event(editor.uow, "video.updated", video)
            video = None
        filename = sanitize_filename(source.filename)
        file = VideoFile(filename, size_bytes, source_url=source.url, source_version=version)
        return _create_or_replace_video(editor, video, file, fields)


def build_too_large_error(max_bytes: int, setting_name: str) -> TooLargeError:
    detail = (
        f"The file exceeds the limit of {max_bytes} bytes (VIDEOTOVECS_{setting_name.upper()})."
    )
    return TooLargeError("too_large", detail)


def _validate_upload(context: AppContext, size_bytes: int, fields: UploadFields) -> None:
    settings = context.settings
    if size_bytes == 0:
        detail = "The file is empty. Check that it was saved completely."
        raise InvalidInputError("empty_file", detail)
    if size_bytes > settings.max_upload_bytes:
        raise build_too_large_error(settings.max_upload_bytes, "max_upload_bytes")
    check_label_count(settings, fields.labels)
    check_metadata_size(settings, fields.metadata)


def _get_upload_identity(sha256: str, fields: UploadFields) -> tuple[LookupField, str]:
    return ("sha256", sha256) if fields.external_id is None else ("external_id", fields.external_id)


def _select_match(videos: Sequence[Video], fields: UploadFields) -> Video | None:
    """Of videos in order of age, prefer the oldest with the submitted external id, or none."""
    return min(
        videos,
        key=lambda video: (video.external_id != fields.external_id, video.external_id is not None),
        default=None,
    )


def _find_duplicate_key(context: AppContext, sha256: str, fields: UploadFields) -> str | None:
    """Return the storage key of the video that this upload repeats."""
    with context.read() as uow:
        video = _select_match(
            uow.videos.list_by_field(*_get_upload_identity(sha256, fields)), fields
        )
    if video is None or video.sha256 != sha256:
        return None
    _select_edit(video, fields)  # A conflict must be raised before the file is stored.
    return video.storage_key


def _is_file_intact(context: AppContext, storage_key: str, size_bytes: int) -> bool:
    try:
        return context.storage.get_blob(storage_key).stat().size_bytes == size_bytes
    except FileNotFoundError:
        return False


def _needs_requeue(video: Video) -> bool:
    """Whether a failed or claimed job used the location that the video's file had before."""
    is_unreadable = video.error_code in _UNREADABLE_FILE_CODES and video.standby_file is None
    return is_unreadable or video.status == Status.PROCESSING


def _lock_upload_target(uow: UnitOfWork, sha256: str, fields: UploadFields) -> Video | None:
    uow.videos.lock_identities(sha256=sha256, external_id=fields.external_id)
    return _select_match(uow.videos.lock_by_field(*_get_upload_identity(sha256, fields)), fields)


def _lock_source_target(uow: UnitOfWork, url: str, fields: UploadFields) -> Video | None:
    """A source that was registered without an external id takes the first that it is given."""
    uow.videos.lock_identities(source_url=url, external_id=fields.external_id)
    if fields.external_id is None:
        return _select_match(uow.videos.lock_by_field("source_url", url), fields)
    if video := _select_match(uow.videos.lock_by_field("external_id", fields.external_id), fields):
        return video
    video = _select_match(uow.videos.lock_by_field("source_url", url), fields)
    if video is None or video.external_id is not None:
        return None
    video.external_id = fields.external_id
    record_event(uow, "video.updated", video)
    return video


def _relink_source(
    editor: VideoEditor, moved_video: Video, url: str, version: str, fields: UploadFields
) -> Video | None:
    """Point the video to its source's new URL, unless another request has changed it."""
    for video in editor.uow.videos.lock_by_pks([moved_video.pk]):
        if VideoFile.from_video(video) == VideoFile.from_video(moved_video):
            video.source_url, video.source_version = url, version
            video.external_id = fields.external_id or video.external_id
            if _needs_requeue(video):
                enqueue_visual_stage(editor.context, editor.uow, video, fields.priority)
            record_event(editor.uow, "video.updated", video)
            return video
    return None


def _select_edit(video: Video, fields: UploadFields) -> Edit:
    """An upload overwrites the fields of a known video only if it names it by `external_id`."""
    return merge_fields(video, fields) if fields.external_id is None else fields


def _update_duplicate(
    editor: VideoEditor, video: Video, fields: UploadFields, edit: Edit
) -> UploadResult:
    context, uow = editor.context, editor.uow
    is_changed = editor.apply_edit(video, edit)
    has_indexed_content = video.has_features and video.sha256 is not None
    if video.status == Status.FAILED and has_indexed_content and fields.external_id is not None:
        # Its replacement failed, and the caller has submitted the earlier content again.
        discard_standby_file(context, uow, video)
        set_stage_status(video, VISUAL_STAGE_NAME, Status.READY)
        is_changed = True
    if video.status == Status.QUEUED and fields.priority == "normal":
        promote_video(context, uow, video)
    if is_changed:
        record_event(uow, "video.updated", video)
    return UploadResult(uow.videos.flush_and_refresh(video), is_queued=False)


def _create_or_replace_video(
    editor: VideoEditor, existing: Video | None, file: VideoFile, fields: UploadFields
) -> UploadResult:
    context, uow = editor.context, editor.uow
    if existing is None:
        video = Video(id=generate_id("video"), external_id=fields.external_id, labels=[])
        video.user_metadata, video.stage_statuses, video.stage_versions = {}, {}, {}
    else:
        video = existing
        _retire_current_file(context, uow, video, file)
    file.apply_to_video(video)
    editor.apply_edit(video, fields)
    enqueue_visual_stage(context, uow, video, fields.priority)
    record_event(uow, "video.updated" if existing else "video.created", video)
    return UploadResult(uow.videos.flush_and_refresh(video), is_queued=True)


def _retire_current_file(
    context: AppContext, uow: UnitOfWork, video: Video, new_file: VideoFile
) -> None:
    """Keep the file that the video's features describe until `new_file` has been indexed."""
    if video.status == Status.FAILED:
        discard_standby_file(context, uow, video)
    is_same_source = new_file.source_url is not None and new_file.source_url == video.source_url
    is_overwritten = is_same_source and video.storage_key is None
    if video.has_features and video.standby_file is None and not is_overwritten:
        video.standby_file = asdict(VideoFile.from_video(video))
    else:
        context.garbage_collector.discard_file(uow, video.storage_key)
