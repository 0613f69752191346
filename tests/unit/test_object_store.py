import errno
import os
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from videotovecs.settings import Settings
from videotovecs.storage.object_store import ObjectStore, compute_part_size

S3_MAX_PART_COUNT = 10_000
S3_MIN_PART_BYTES = 5 * 2**20
EXIT_WHILE_SPOOLING = """
import os, pathlib, sys
from videotovecs.storage.object_store import ObjectStore

with ObjectStore(sys.argv[1], pathlib.Path(sys.argv[1])).open_spool_file():
    os._exit(0)
"""


@pytest.mark.parametrize(
    "size_bytes", [1, S3_MAX_PART_COUNT * S3_MIN_PART_BYTES + 1, Settings().max_upload_bytes]
)
def test_any_upload_fits_the_s3_limits_on_part_size_and_count(size_bytes):
    assert compute_part_size(size_bytes) >= S3_MIN_PART_BYTES
    assert compute_part_size(size_bytes) * S3_MAX_PART_COUNT >= size_bytes


def test_only_orphaned_spool_files_are_deleted(tmp_path):
    spool_directory = tmp_path / "incoming"
    (spool_directory / "2024").mkdir(parents=True)
    for name in ("wedding.mp4", "tmpabcd1234", "notes.spool"):
        (spool_directory / name).write_bytes(b"user data")
    user_files = set(spool_directory.iterdir())
    subprocess.run([sys.executable, "-c", EXIT_WHILE_SPOOLING, tmp_path], check=True)
    assert len(set(spool_directory.iterdir()) - user_files) == 1
    storage = ObjectStore(str(tmp_path), tmp_path)

    with storage.open_spool_file() as spooled_file:
        for path in spool_directory.iterdir():
            os.utime(path, (0, 0))
        storage.delete_orphaned_spool_files()
        assert set(spool_directory.iterdir()) == user_files | {Path(spooled_file.name)}


def test_the_write_check_fails_when_the_disk_is_full(tmp_path, monkeypatch):
    storage = ObjectStore(None, tmp_path)
    storage.check_writable()
    full_usage = shutil.disk_usage(tmp_path)._replace(free=8192)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: full_usage)

    with pytest.raises(OSError, match="incoming") as raised:
        storage.check_writable()
    assert raised.value.errno == errno.ENOSPC


def test_the_write_check_fails_when_only_empty_files_can_be_written(tmp_path):
    """As under an exhausted quota, which the free space does not show."""
    storage = ObjectStore(None, tmp_path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (0, limits[1]))
    try:
        with pytest.raises(OSError, match="File too large"):
            storage.check_writable()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not [path for path in tmp_path.rglob("*") if path.is_file()]
