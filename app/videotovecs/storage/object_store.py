"""The library's files, in a directory or in an S3 bucket."""

import errno
import fcntl
import math
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from pathlib import Path
from typing import IO, NamedTuple
from urllib.parse import unquote, urlsplit

from obstore.exceptions import BaseError
from obstore.store import LocalStore, S3Store

from videotovecs.exceptions import SetupError
from videotovecs.storage import s3

StorageError = BaseError
CHUNK_BYTES = 1024**2
MIN_FREE_BYTES = 32 * 1024**2
"""A disk with less free space counts as full."""
_SPOOL_PREFIX, _SPOOL_SUFFIX = ".videotovecs-", ".spool"
_MIN_ORPHAN_AGE_S = 5
"""A younger spool file may have been created, and not yet locked."""
_S3_MAX_PART_COUNT, _S3_MIN_PART_BYTES = 10_000, 5 * 1024**2
_S3_CONCURRENT_PARTS = 4
_FAIL_FAST_TIMEOUT = timedelta(seconds=3)
_PROBE_BYTES = 4096
"""One disk block. An empty file fits even when a quota is exhausted."""


def compute_part_size(size_bytes: int) -> int:
    """Return the part size of an S3 multipart upload."""
    return max(math.ceil(size_bytes / _S3_MAX_PART_COUNT), _S3_MIN_PART_BYTES)


class BlobStat(NamedTuple):
    size_bytes: int
    version: str
    """It changes when the content does."""


@dataclass(frozen=True)
class Blob:
    """A file to read. Reading one that is missing raises FileNotFoundError."""

    store: LocalStore | S3Store
    key: str

    @property
    def path(self) -> Path | None:
        """None unless the file is on a local file system."""
        if isinstance(self.store, LocalStore):
            return Path(self.store.prefix or "/") / self.key
        return None

    def stat(self) -> BlobStat:
        if path := self.path:
            result = path.stat()
            return BlobStat(result.st_size, f"{result.st_size}-{result.st_mtime_ns}")
        with s3.translate_errors():
            head = self.store.head(self.key)
        etag = (head["e_tag"] or "").strip('"')
        return BlobStat(head["size"], f"{head['size']}-{etag}")

    def iterate_chunks(self, start: int, end: int) -> Iterator[bytes]:
        """Yield the bytes from offset `start` up to, and excluding, `end`."""
        if path := self.path:  # obstore rejects keys with control characters or invalid UTF-8.
            with path.open("rb") as file:
                file.seek(start)
                while chunk := file.read(min(CHUNK_BYTES, max(end - file.tell(), 0))):
                    yield chunk
        elif start < end:
            with s3.translate_errors():
                response = self.store.get(self.key, options={"range": (start, end)})
            yield from map(bytes, response.stream(min_chunk_size=CHUNK_BYTES))


class ObjectStore:
    def __init__(self, url: str | None, data_dir: Path, *, long_read_retries: bool = False) -> None:
        location = url or str(data_dir / "files")
        self._store: LocalStore | S3Store
        self._upload_store: LocalStore | S3Store
        self._fail_fast_store: LocalStore | S3Store
        if location.startswith("s3://"):
            local_directory = data_dir
            self._upload_store = s3.open_store(location, s3.LONG_RETRIES)
            self._store = self._upload_store if long_read_retries else s3.open_store(location)
            self._fail_fast_store = s3.open_store(location, s3.SINGLE_RETRY, _FAIL_FAST_TIMEOUT)
        elif location.startswith("file://") or "://" not in location:
            path = unquote(urlsplit(location).path) if "://" in location else location
            local_directory = Path(path).expanduser().resolve()
            local_directory.mkdir(0o700, parents=True, exist_ok=True)
            self._store = self._upload_store = self._fail_fast_store = LocalStore(local_directory)
        else:
            raise SetupError("VIDEOTOVECS_STORAGE_URL must be a directory or an s3:// URL.")
        # On the file system of the stored files, so that persisting an upload is a rename.
        self._spool_directory = local_directory / "incoming"
        self._spool_directory.mkdir(0o700, parents=True, exist_ok=True)

    @staticmethod
    def generate_key(prefix: str) -> str:
        token = secrets.token_hex(16)
        return f"{prefix}/{token[:2]}/{token}"

    def get_blob(self, key: str) -> Blob:
        return Blob(self._store, key)

    @contextmanager
    def open_spool_file(self) -> Iterator[IO[bytes]]:
        """A local file that is deleted on exit, unless `persist_file` has stored it."""
        with tempfile.NamedTemporaryFile(
            prefix=_SPOOL_PREFIX, suffix=_SPOOL_SUFFIX, dir=self._spool_directory, delete=False
        ) as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX)
                yield file
            finally:
                Path(file.name).unlink(missing_ok=True)

    def persist_file(self, spooled_file: IO[bytes], key: str) -> None:
        """Store a spool file. When this returns, the file survives a power failure."""
        spooled_file.flush()
        source, target = Path(spooled_file.name), self.get_blob(key).path
        if target is None:
            part_size = compute_part_size(source.stat().st_size)
            with s3.translate_errors():
                self._upload_store.put(
                    key, source, chunk_size=part_size, max_concurrency=_S3_CONCURRENT_PARTS
                )
            return
        os.fsync(spooled_file.fileno())
        target.parent.mkdir(0o700, parents=True, exist_ok=True)
        source.rename(target)
        for directory in target.parents[: len(Path(key).parts)]:
            descriptor = os.open(directory, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def delete_file(self, key: str) -> None:
        with suppress(FileNotFoundError), s3.translate_errors():
            self._fail_fast_store.delete(key)

    def delete_orphaned_spool_files(self) -> None:
        """Delete the spool files of killed processes, which are those that are not locked."""
        for path in self._spool_directory.glob(f"{_SPOOL_PREFIX}*{_SPOOL_SUFFIX}"):
            with suppress(BlockingIOError, FileNotFoundError), path.open("r+b") as file:
                if time.time() - path.stat().st_mtime > _MIN_ORPHAN_AGE_S:
                    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                    path.unlink()

    def check_writable(self) -> None:
        """Raise unless a file can be spooled and stored. This fails fast, for `/ready`."""
        usage = shutil.disk_usage(self._spool_directory)
        if usage.total and usage.free < MIN_FREE_BYTES:  # Some FUSE mounts report no sizes.
            message = f"The disk of {self._spool_directory} is full: {usage.free} bytes are free"
            raise OSError(errno.ENOSPC, message)
        content = secrets.token_bytes(_PROBE_BYTES)
        with self.open_spool_file() as spooled_file:
            spooled_file.write(content)
        key = f"checks/{secrets.token_hex(8)}"
        with s3.translate_errors():
            self._fail_fast_store.put(key, content)
        self.delete_file(key)
