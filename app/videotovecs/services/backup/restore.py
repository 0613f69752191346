"""Creating a library from a backup, in one transaction."""

import re
import time
from collections.abc import Sequence
from contextlib import ExitStack, closing

from videotovecs.db.session import Database
from videotovecs.db.table_copy import TableCopier, open_transaction
from videotovecs.exceptions import SetupError
from videotovecs.services.backup.archive import ArchiveReader, get_file_member, get_table_member
from videotovecs.services.backup.errors import open_storage
from videotovecs.services.bootstrap import create_all_vector_indexes
from videotovecs.services.jobs.recovery import deregister_all_workers
from videotovecs.settings import Settings
from videotovecs.storage.garbage_collection import GarbageCollector
from videotovecs.storage.object_store import ObjectStore

_STORAGE_KEY = re.compile(r"[\w-]+(/[\w-]+)*", re.ASCII)


def restore_backup(settings: Settings, archive: ArchiveReader, *, overwrite: bool) -> None:
    with closing(Database.from_settings(settings)) as database, open_storage(settings) as storage:
        with open_transaction(database) as copier:
            old_keys = _drop_library(copier, overwrite) if copier.has_library() else set()
            copier.import_tables(
                archive.manifest.revision,
                archive.manifest.tables,
                lambda table: archive.iterate_chunks(get_table_member(table)),
            )
            keys = copier.list_file_keys()
            with copier.open_unit_of_work() as uow:
                create_all_vector_indexes(uow)
                deregister_all_workers(uow)
                # The time in microseconds exceeds every cursor given out since the backup.
                uow.collections.raise_event_position_floors(time.time_ns() // 1000)
                uow.file_deletions.remove_all()
                for key in old_keys.difference(keys):
                    uow.file_deletions.schedule(key)
                uow.counters.roll_up_deltas()
            _store_files(storage, archive, keys)
        GarbageCollector(database, storage).delete_due_files(limit=len(old_keys))
        with open_transaction(database) as copier:
            copier.analyze_tables()


def _drop_library(copier: TableCopier, overwrite: bool) -> set[str]:
    """Drop the existing library's tables, and return the keys of its files."""
    if not overwrite:
        raise SetupError(
            "There is a library here already, and it was left untouched. Restore into an empty "
            "--data-dir or database, or replace it with --overwrite."
        )
    copier.upgrade_schema()
    with copier.open_unit_of_work() as uow:
        if uow.workers.list_alive():
            raise SetupError("A worker is using this library. Stop the API and the workers first.")
        keys = {*copier.list_file_keys(), *uow.file_deletions.list_keys()}
    copier.drop_tables()
    return keys


def _store_files(storage: ObjectStore, archive: ArchiveReader, keys: Sequence[str]) -> None:
    if not all(map(_STORAGE_KEY.fullmatch, keys)):
        raise SetupError("The backup refers to a file outside the library. Nothing was changed.")
    with ExitStack() as rollback:
        for key in keys:
            if archive.has_member(member := get_file_member(key)):
                if not _is_stored(storage, key):
                    rollback.callback(storage.delete_file, key)
                with storage.open_spool_file() as spooled_file:
                    spooled_file.writelines(archive.iterate_chunks(member))
                    storage.persist_file(spooled_file, key)
        rollback.pop_all()


def _is_stored(storage: ObjectStore, key: str) -> bool:
    try:
        storage.get_blob(key).stat()
    except FileNotFoundError:
        return False
    return True
