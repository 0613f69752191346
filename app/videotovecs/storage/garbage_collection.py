"""Keeps stored files consistent with the rows that refer to them, whichever process crashes.

A file is scheduled for deletion before it is stored. The transaction that first refers to it
cancels the deletion, and the one that drops the last reference schedules it again.
"""

import logging
from dataclasses import dataclass
from typing import IO

from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.db.session import Database
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.storage.object_store import ObjectStore, StorageError

logger = logging.getLogger(__name__)

_GRACE_PERIOD_S = 300
_MIN_BYTES_PER_S = 10**6
"""The grace period grows by the time that storing the file takes at this rate."""
_MIN_REMAINING_S = 30
"""A transaction that cancels a deletion must commit before the deadline."""
_POST_COMMIT_DELETION_LIMIT = 8
"""Files that a request deletes itself, so that its latency is bounded. Workers delete the rest."""


@dataclass(frozen=True)
class GarbageCollector:
    database: Database
    storage: ObjectStore

    def store_file(self, spooled_file: IO[bytes], key_prefix: str) -> str:
        """Store a file and return its key. It is deleted unless `cancel_deletion` commits."""
        key = self.storage.generate_key(key_prefix)
        with self.database.autocommit() as uow:
            uow.file_deletions.schedule(
                key, _GRACE_PERIOD_S + spooled_file.tell() / _MIN_BYTES_PER_S
            )
        self.storage.persist_file(spooled_file, key)
        return key

    def cancel_deletion(self, uow: UnitOfWork, key: str) -> None:
        if not uow.file_deletions.cancel(key, _MIN_REMAINING_S):
            raise TimeoutError(
                f"Cannot commit storage key {key!r}: "
                f"its deletion deadline is less than {_MIN_REMAINING_S} s away."
            )

    def discard_file(self, uow: UnitOfWork, key: str | None) -> None:
        """Delete the file if `uow` commits."""
        if key is not None:
            uow.file_deletions.schedule(key)
            uow.add_after_commit("delete_due_files", self._delete_after_commit)

    def delete_due_files(self, limit: int) -> None:
        """Delete files, the most recently scheduled first. One that fails stays scheduled."""
        with self.database.write(idle_timeout=False) as uow:
            for key in uow.file_deletions.lock_due(limit):
                try:
                    self.storage.delete_file(key)
                except (OSError, StorageError) as error:
                    logger.warning("Cannot delete storage key %r yet: %s", key, error)
                    return
                uow.file_deletions.remove(key)

    def _delete_after_commit(self) -> None:
        try:
            self.delete_due_files(_POST_COMMIT_DELETION_LIMIT)
        except DATABASE_ERRORS:
            logger.warning("The database failed, so a worker will delete the discarded files.")
