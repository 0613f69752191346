"""Pages of the video list, with keyset cursors."""

from collections.abc import Sequence
from dataclasses import dataclass

from videotovecs.db.models import Video
from videotovecs.db.repositories.filters import VideoFilters
from videotovecs.db.repositories.videos import PagePosition, VideoQuery
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import InvalidInputError

_MAX_KEY_DIGITS = 18
"""A longer number would overflow `bigint`."""


@dataclass(frozen=True)
class VideoPage:
    videos: Sequence[Video]
    next_cursor: str | None


def list_videos(
    uow: UnitOfWork, query: VideoQuery, filters: VideoFilters, limit: int, cursor: str | None
) -> VideoPage:
    after = _parse_cursor(cursor) if cursor else None
    videos = uow.videos.list_page(query, uow.select_videos(filters), limit + 1, after)
    if len(videos) <= limit:
        return VideoPage(videos, None)
    last = videos[limit - 1]
    return VideoPage(videos[:limit], f"{last.confidence if query.needs_review else 0!r}_{last.pk}")


def _parse_cursor(cursor: str) -> PagePosition:
    confidence, _, pk = cursor.partition("_")
    try:
        return PagePosition(float(confidence), int(pk[:_MAX_KEY_DIGITS]))
    except ValueError:
        detail = "The cursor is not one that this list returned. Pass `next_cursor` unchanged."
        raise InvalidInputError("invalid_cursor", detail) from None
