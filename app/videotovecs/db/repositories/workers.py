"""Worker processes and their heartbeats. Workers serve all collections."""

from collections.abc import Sequence

from sqlalchemy import ColumnElement, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from videotovecs.db.models import Worker
from videotovecs.db.repositories.base import Repository, build_timestamp

HEARTBEAT_TIMEOUT_S = 15
"""A worker with no heartbeat for this long counts as dead, and its jobs are requeued."""


def build_alive_clause() -> ColumnElement[bool]:
    return Worker.seen_at > build_timestamp(-HEARTBEAT_TIMEOUT_S)


class WorkerRepository(Repository):
    def record_heartbeat(
        self, worker_id: str, queues: Sequence[str], device: str, model_error: str | None
    ) -> None:
        changes = {"seen_at": func.now(), "model_error": model_error}
        row = insert(Worker).values(
            id=worker_id, queues=list(map(str, queues)), device=device, **changes
        )
        self._session.execute(row.on_conflict_do_update(index_elements=["id"], set_=changes))

    def list_alive(self) -> Sequence[Worker]:
        query = select(Worker).where(build_alive_clause()).order_by(Worker.id)
        return self._session.scalars(query).all()

    def delete(self, worker_id: str) -> None:
        self._session.execute(delete(Worker).filter_by(id=worker_id))

    def delete_dead(self) -> None:
        dead = select(Worker.id).where(~build_alive_clause()).with_for_update(skip_locked=True)
        self._session.execute(delete(Worker).where(Worker.id.in_(dead)))

    def delete_all(self) -> None:
        self._session.execute(delete(Worker))
