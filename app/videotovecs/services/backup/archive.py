"""The backup format: a ZIP of the tables in Postgres's binary COPY format, and the stored files.

Members are looked up by name and never extracted, so their names reach no file system.
"""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from zipfile import BadZipFile, ZipFile

from pydantic import BaseModel

from videotovecs.db.migrations import list_revisions
from videotovecs.exceptions import SetupError, summarize_exception
from videotovecs.storage.object_store import CHUNK_BYTES

FORMAT_VERSION = 1
_MANIFEST_NAME = "contents.json"
_CORRUPTION_ERRORS = (BadZipFile, EOFError, KeyError, OSError, RuntimeError, ValueError, zlib.error)


class ManifestHeader(BaseModel):
    """The fields that every format version has."""

    format: int
    revision: str
    """Of the database schema."""


class Manifest(ManifestHeader):
    """Its field names are stored in each backup, and printed by `--json`."""

    created_at: datetime
    tables: dict[str, list[str]]
    """The columns of each table. A table follows those that it refers to."""
    videos: int
    files: int
    originals: bool
    missing: list[str]
    """The keys of the files that storage had lost."""


@dataclass(frozen=True)
class ArchiveWriter:
    zip_file: ZipFile

    def add_member(self, name: str, chunks: Iterable[bytes | bytearray | memoryview]) -> None:
        with self.zip_file.open(name, "w", force_zip64=True) as member:
            for chunk in chunks:
                member.write(chunk)

    def add_manifest(self, manifest: Manifest) -> None:
        self.add_member(_MANIFEST_NAME, [manifest.model_dump_json(indent=2).encode()])


@dataclass(frozen=True)
class ArchiveReader:
    zip_file: ZipFile
    manifest: Manifest

    def has_member(self, name: str) -> bool:
        return name in self.zip_file.NameToInfo

    def iterate_chunks(self, name: str) -> Iterator[bytes]:
        with self.zip_file.open(name) as member:
            while chunk := member.read(CHUNK_BYTES):
                yield chunk


def get_table_member(table: str) -> str:
    return f"tables/{table}"


def get_file_member(key: str) -> str:
    return f"files/{key}"


@contextmanager
def create_archive(path: Path) -> Iterator[ArchiveWriter]:
    """Write a file that only its owner can read. It is renamed to `path` once it is on disk."""
    path = path.resolve()
    if not path.parent.is_dir() or (path.exists() and not path.is_file()):
        raise SetupError(f"Cannot write {path}. Name a regular file in a directory that exists.")
    descriptor, temporary_path = tempfile.mkstemp(".partial", f"{path.name}.", path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            with ZipFile(file, "w") as zip_file:
                yield ArchiveWriter(zip_file)
            file.flush()
            os.fsync(descriptor)
        Path(temporary_path).replace(path)
    finally:
        Path(temporary_path).unlink(missing_ok=True)


@contextmanager
def open_archive(path: Path) -> Iterator[ArchiveReader]:
    """Open a backup that this release can restore, after verifying all its checksums."""
    with path.open("rb") as file:
        try:
            zip_file = ZipFile(file)
            manifest_json = zip_file.read(_MANIFEST_NAME)
            _check_version(path, ManifestHeader.model_validate_json(manifest_json))
            archive = ArchiveReader(zip_file, Manifest.model_validate_json(manifest_json))
            _check_integrity(archive)
        except _CORRUPTION_ERRORS as error:
            raise SetupError(
                f"{path} is damaged, or is not a backup ({summarize_exception(error)}). "
                "Nothing was changed."
            ) from None
        yield archive


def _check_version(path: Path, header: ManifestHeader) -> None:
    if header.format > FORMAT_VERSION or header.revision not in list_revisions():
        raise SetupError(
            f"{path} was written by a newer release of VideoToVecs. Nothing was changed. "
            "Upgrade VideoToVecs to restore it."
        )


def _check_integrity(archive: ArchiveReader) -> None:
    manifest = archive.manifest
    expected_count = len(manifest.tables) + manifest.files + 1
    has_all_tables = all(archive.has_member(get_table_member(table)) for table in manifest.tables)
    if len(archive.zip_file.namelist()) != expected_count or not has_all_tables:
        raise BadZipFile("its members differ from its manifest")
    if archive.zip_file.testzip() is not None:
        raise BadZipFile("a checksum is wrong")
