"""The private directory of the servers' Unix sockets, to which the data directory links."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from videotovecs.standalone.data_directory import SOCKET_LINK_NAME
from videotovecs.standalone.server_account import chown_to_server_account

_PARENT_DIRECTORY = Path("/tmp")
"""A socket path is limited to about 100 bytes, which a data directory's path may exceed."""
_NAME_PREFIX = "videotovecs-"
_OWNER_LINK_NAME = "owner"


@contextmanager
def create_socket_directory(data_dir: Path) -> Iterator[Path]:
    """Replace the socket directory that a killed process left, and delete the new one on exit."""
    link = data_dir / SOCKET_LINK_NAME
    if link.is_symlink() and is_socket_directory(stale_directory := link.readlink()):
        # A copy of a data directory still links to the socket directory of the original.
        if (stale_directory / _OWNER_LINK_NAME).resolve() == data_dir:
            shutil.rmtree(stale_directory, ignore_errors=True)
        link.unlink()
    with tempfile.TemporaryDirectory(prefix=_NAME_PREFIX, dir=_PARENT_DIRECTORY) as name:
        directory = Path(name)
        (directory / _OWNER_LINK_NAME).symlink_to(data_dir)
        chown_to_server_account(directory)
        link.symlink_to(directory)
        try:
            yield directory
        finally:
            link.unlink(missing_ok=True)


def find_socket_directory(data_dir: Path) -> Path | None:
    link = data_dir / SOCKET_LINK_NAME
    return link.readlink() if link.is_dir() else None


def is_socket_directory(path: Path) -> bool:
    return path.parent == _PARENT_DIRECTORY and path.name.startswith(_NAME_PREFIX)
