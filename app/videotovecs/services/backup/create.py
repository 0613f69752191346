"""Backing up a library, which may be in use."""

from collections.abc import Sequence
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path

from videotovecs.db import migrations, table_copy
from videotovecs.db.session import Database
from videotovecs.services.backup.archive import (
    FORMAT_VERSION,
    ArchiveWriter,
    Manifest,
    create_archive,
    get_file_member,
    get_table_member,
)
from videotovecs.services.backup.errors import open_storage
from videotovecs.settings import Settings
from videotovecs.storage.object_store import ObjectStore


def create_backup(settings: Settings, path: Path, *, include_originals: bool) -> Manifest:
    """Write the rows of one snapshot, and every file that they refer to."""
    tables = table_copy.list_table_columns()
    with (
        create_archive(path) as archive,
        closing(Database.from_settings(settings)) as database,
        table_copy.retain_files(database),
    ):
        migrations.require_current_schema(database)
        with table_copy.open_snapshot(database) as snapshot:
            created_at, video_count = datetime.now(UTC), snapshot.count_videos()
            for table, columns in tables.items():
                archive.add_member(get_table_member(table), snapshot.export_table(table, columns))
            keys = snapshot.list_file_keys(include_originals=include_originals)
        with open_storage(settings) as storage:
            missing_keys = _add_files(archive, storage, keys)
        manifest = Manifest(
            format=FORMAT_VERSION,
            revision=migrations.list_revisions()[0],
            created_at=created_at,
            tables=tables,
            videos=video_count,
            files=len(keys) - len(missing_keys),
            originals=include_originals,
            missing=missing_keys,
        )
        archive.add_manifest(manifest)
    return manifest


def _add_files(archive: ArchiveWriter, storage: ObjectStore, keys: Sequence[str]) -> list[str]:
    """Return the keys that storage has lost. One lost file must not prevent every backup."""
    missing_keys = []
    for key in keys:
        blob = storage.get_blob(key)
        try:
            size_bytes = blob.stat().size_bytes
        except FileNotFoundError:
            missing_keys.append(key)
        else:
            archive.add_member(get_file_member(key), blob.iterate_chunks(0, size_bytes))
    return missing_keys
