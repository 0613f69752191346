"""The change feed, as a transactional outbox.

Concurrent transactions commit in any order, so a writer cannot number its own events. It inserts
them into `pending_events`, and `publish_pending` numbers those that have committed.
"""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import delete, exists, func, insert, or_, select

from videotovecs.db.locks import LockNamespace
from videotovecs.db.models import Collection, Event, PendingEvent, Video
from videotovecs.db.repositories.base import Repository

_COPIED_COLUMNS = ("collection_pk", "type", "video_id", "external_id", "at")


class EventRepository(Repository):
    def record(self, event_type: str, video: Video | None = None) -> None:
        """Record an event, and set `updated_at` of a video that is not new."""
        if video is None:
            self.add(PendingEvent(type=event_type))
            return
        if event_type != "video.created":
            video.updated_at = func.clock_timestamp()
        self.add(PendingEvent(type=event_type, video_id=video.id, external_id=video.external_id))

    def has_pending(self) -> bool:
        return bool(self._session.scalar(select(self._select_rows(PendingEvent).exists())))

    def publish_pending(self) -> None:
        """Append the committed events to the feed. The lock makes positions commit in order."""
        lock = func.pg_advisory_xact_lock(int(LockNamespace.EVENT_FEED), self._collection_pk)
        self._session.execute(select(lock))
        pending = delete(PendingEvent).where(self._build_scope_clause(PendingEvent))
        moved = pending.returning(*PendingEvent.__table__.columns).cte()
        floor = select(Collection.event_position_floor).filter_by(pk=self._collection_pk)
        last = self._select_columns(Event, func.max(Event.position))
        offset = func.greatest(floor.scalar_subquery(), last.scalar_subquery())
        position = offset + func.row_number().over(order_by=moved.c.pk)
        rows = select(position, *(moved.c[name] for name in _COPIED_COLUMNS))
        self._session.execute(
            insert(Event).from_select(["position", *_COPIED_COLUMNS], rows).add_cte(moved)
        )

    def has_position(self, position: int) -> bool:
        is_match = exists().where(self._build_scope_clause(Event), Event.position == position)
        return bool(self._session.scalar(select(is_match)))

    def has_event_since(self, event_type: str, time: datetime) -> bool:
        queries = (
            self._select_rows(model).where(model.type == event_type, model.at > time).exists()
            for model in (Event, PendingEvent)
        )
        return bool(self._session.scalar(select(or_(*queries))))

    def get_last_position(self) -> int:
        return self._session.scalar(self._select_columns(Event, func.max(Event.position))) or 0

    def list_after(self, position: int, limit: int) -> Sequence[Event]:
        query = self._select_rows(Event).where(Event.position > position)
        return self._session.scalars(query.order_by(Event.position).limit(limit)).all()
