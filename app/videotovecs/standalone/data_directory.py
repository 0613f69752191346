"""The layout, permissions and lock of the directory in which `serve` stores a library."""

import fcntl
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from videotovecs.exceptions import SetupError
from videotovecs.standalone.server_account import PUBLIC_UMASK, get_server_account

POSTGRES_DIRECTORY_NAME = "postgres"
POSTGRES_LOCK_NAME = "postgres.lock"
INITDB_DIRECTORY_NAME = ".videotovecs-initdb"
SOCKET_LINK_NAME = "sockets"
_LOCK_NAME = "lock"
_MANAGED_ENTRY_NAMES = {
    _LOCK_NAME,
    POSTGRES_DIRECTORY_NAME,
    POSTGRES_LOCK_NAME,
    INITDB_DIRECTORY_NAME,
    SOCKET_LINK_NAME,
    "files",
    "incoming",
}


@contextmanager
def lock_data_directory(data_dir: Path) -> Iterator[None]:
    """Create `data_dir`, restrict its permissions, and hold its exclusive lock."""
    previous_umask = os.umask(PUBLIC_UMASK)
    data_dir.mkdir(parents=True, exist_ok=True)
    os.umask(previous_umask)
    with (data_dir / _LOCK_NAME).open("a") as lock_file:
        try:
            fcntl.flock(lock_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise SetupError(
                f"Another videotovecs is using {data_dir}. Stop it, or give another --data-dir."
            ) from None
        # A directory with other entries keeps its permissions. The subdirectories are private.
        if {entry.name for entry in data_dir.iterdir()} <= _MANAGED_ENTRY_NAMES:
            account = get_server_account()
            if account:
                os.chown(data_dir, -1, account.pw_gid)
            data_dir.chmod(stat.S_IRWXU | (stat.S_IXGRP if account else 0))
        yield


def is_data_directory_locked(data_dir: Path) -> bool:
    try:
        with (data_dir / _LOCK_NAME).open() as lock_file:
            fcntl.flock(lock_file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except FileNotFoundError:
        pass
    return False
