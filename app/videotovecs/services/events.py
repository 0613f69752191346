"""The change feed, and the query with which one watcher serves all long polls of a process."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Literal

from videotovecs.db.models import Event, Video
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.exceptions import GoneError
from videotovecs.services.context import AppContext

EventType = Literal[
    "video.created",
    "video.ready",
    "video.failed",
    "video.updated",
    "video.deleted",
    "classifier.activated",
    "clusters.updated",
]


@dataclass(frozen=True)
class PollResult:
    last_position: int
    """Of the feed; 0 if it is empty."""
    unfinished_ids: set[str]
    """The requested resource ids that exist, and are queued or processing."""


def record_event(uow: UnitOfWork, event_type: EventType, video: Video | None = None) -> None:
    uow.events.record(event_type, video)


def publish_events(context: AppContext) -> None:
    """Give a position to each event that has committed."""
    with context.autocommit() as uow:
        has_pending = uow.events.has_pending()
    if has_pending:
        with context.database.write(context.collection_pk) as uow:
            uow.events.publish_pending()


def list_events(context: AppContext, cursor: int, limit: int) -> Sequence[Event]:
    """Return the events after position `cursor`, including all that committed before the call."""
    publish_events(context)
    with context.read() as uow:
        if cursor and not uow.events.has_position(cursor):
            raise GoneError(
                "cursor_unknown",
                "This cursor is not in the feed: the library was restored from an earlier backup, "
                "or is another one. Read the feed again without a cursor.",
            )
        return uow.events.list_after(cursor, limit)


def poll_changes(context: AppContext, resource_ids: Collection[str]) -> PollResult:
    """`resource_ids` may name videos, classifiers and clusterings."""
    publish_events(context)
    with context.autocommit() as uow:
        unfinished_ids = uow.videos.list_unfinished_ids(resource_ids) if resource_ids else set()
        return PollResult(uow.events.get_last_position(), unfinished_ids)
