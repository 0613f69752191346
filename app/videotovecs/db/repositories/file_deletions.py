"""The stored files that are scheduled for deletion. These queries cover all collections."""

from collections.abc import Sequence

from sqlalchemy import delete, func, select
from sqlalchemy.dialects.postgresql import insert

from videotovecs.db.locks import FILE_RETENTION_LOCK_KEY
from videotovecs.db.models import FileDeletion
from videotovecs.db.repositories.base import Repository, build_timestamp


class FileDeletionRepository(Repository):
    def schedule(self, key: str, delay_s: float = 0) -> None:
        deadline = {"delete_after": build_timestamp(delay_s)}
        row = insert(FileDeletion).values(key=key, **deadline)
        self._session.execute(row.on_conflict_do_update(index_elements=["key"], set_=deadline))

    def cancel(self, key: str, min_remaining_s: float) -> bool:
        """Cancel the deletion if its deadline is over `min_remaining_s` away, and say if it was."""
        deletion = delete(FileDeletion).where(
            FileDeletion.key == key, FileDeletion.delete_after > build_timestamp(min_remaining_s)
        )
        return self._session.scalar(deletion.returning(FileDeletion.key)) is not None

    def lock_due(self, limit: int) -> Sequence[str]:
        """Lock and return the keys that are due, the latest first. None is due during a backup."""
        lock = func.pg_try_advisory_xact_lock_shared(FILE_RETENTION_LOCK_KEY)
        if not self._session.scalar(select(lock)):
            return []
        query = select(FileDeletion.key).where(FileDeletion.delete_after <= build_timestamp())
        query = query.order_by(FileDeletion.delete_after.desc()).limit(limit)
        return self._session.scalars(query.with_for_update(skip_locked=True)).all()

    def remove(self, key: str) -> None:
        self._session.execute(delete(FileDeletion).filter_by(key=key))

    def list_keys(self) -> Sequence[str]:
        return self._session.scalars(select(FileDeletion.key)).all()

    def remove_all(self) -> None:
        self._session.execute(delete(FileDeletion))
