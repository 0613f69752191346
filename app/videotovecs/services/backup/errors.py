"""Storage errors, for commands that exit when storage fails."""

from collections.abc import Iterator
from contextlib import contextmanager

from videotovecs.exceptions import SetupError, summarize_exception
from videotovecs.settings import Settings
from videotovecs.storage.object_store import ObjectStore, StorageError


@contextmanager
def open_storage(settings: Settings) -> Iterator[ObjectStore]:
    """Within the block, a storage error becomes a SetupError."""
    try:
        yield ObjectStore(settings.storage_url, settings.data_dir, long_read_retries=True)
    except StorageError as error:
        raise SetupError(
            f"Storage failed ({summarize_exception(error)}). Check VIDEOTOVECS_STORAGE_URL."
        ) from error
