"""Finds a library's servers from outside the service, whether or not `serve` is running."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager

from videotovecs.settings import Settings
from videotovecs.standalone.data_directory import is_data_directory_locked
from videotovecs.standalone.local_servers import add_local_server_urls, run_local_servers


def discover_server_urls(settings: Settings) -> Settings:
    """Add the URLs of a running `serve`.

    The socket link of an unlocked data directory is stale, or belongs to the original of a copy.
    """
    if is_data_directory_locked(settings.data_dir):
        return add_local_server_urls(settings)
    return settings


@contextmanager
def ensure_database(settings: Settings) -> Iterator[Settings]:
    """Run the local servers if there is no database URL. SIGTERM raises KeyboardInterrupt."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if settings.database_url is not None:
        yield settings
        return
    is_complete = False
    with run_local_servers(settings) as servers:
        yield servers.settings
        is_complete = True
    if not is_complete:
        raise KeyboardInterrupt  # The supervisor suppressed it as a normal shutdown.
