"""Recognizing an in-place source whose directory was moved or renamed."""

import hashlib
from functools import cache
from itertools import takewhile
from operator import eq
from urllib.parse import unquote

from videotovecs.db.models import Video
from videotovecs.names import list_unicode_forms, normalize_name, sanitize_filename
from videotovecs.services.context import AppContext
from videotovecs.storage.external_sources import ExternalSource, is_source_missing
from videotovecs.storage.object_store import BlobStat

_MAX_CANDIDATES = 200
"""Videos with one file name and size. It bounds the cost of a registration."""


def find_moved_video(
    context: AppContext, source: ExternalSource, stat: BlobStat, external_id: str | None
) -> Video | None:
    """Return the video whose source had this name and content, and is gone.

    The content is the same if the version is. Otherwise, as after a move that did not keep the
    modification time, the file is hashed. The external ids may differ only if both are paths.
    """
    with context.autocommit() as uow:
        filename = sanitize_filename(source.filename)
        videos = uow.videos.list_sources_like(stat.size_bytes, filename, _MAX_CANDIDATES)
    if any(video.source_url == source.url for video in videos):
        return None
    if external_id is not None:
        allowed_ids = (None, *list_unicode_forms(external_id))
        is_path = _is_path_suffix(external_id, source.url)
        videos = [
            video
            for video in videos
            if video.external_id in allowed_ids
            or (is_path and _is_path_suffix(str(video.external_id), str(video.source_url)))
        ]

    @cache
    def compute_sha256() -> str:
        digest = hashlib.sha256()
        for chunk in source.blob.iterate_chunks(0, stat.size_bytes):
            digest.update(chunk)
        return digest.hexdigest()

    def measure_common_suffix(video: Video) -> int:
        pairs = zip(reversed(str(video.source_url)), reversed(source.url), strict=False)
        return sum(1 for _ in takewhile(lambda pair: eq(*pair), pairs))

    for video in sorted(videos, key=measure_common_suffix, reverse=True):
        if is_source_missing(str(video.source_url)) and (
            video.source_version == stat.version
            or (video.sha256 and video.sha256 == compute_sha256())
        ):
            return video
    return None


def _is_path_suffix(external_id: str, url: str) -> bool:
    # The key in an s3:// URL is not percent-encoded.
    paths = (url, unquote(url, errors="backslashreplace"))
    return any(normalize_name(path).endswith(f"/{normalize_name(external_id)}") for path in paths)
