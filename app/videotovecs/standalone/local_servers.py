"""Runs Postgres and Valkey for one data directory, on Unix sockets that only its owner can use."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from videotovecs.settings import Settings
from videotovecs.standalone.data_directory import lock_data_directory
from videotovecs.standalone.postgres import (
    build_database_url,
    build_postgres_spec,
    is_postgres_ready,
)
from videotovecs.standalone.socket_directory import create_socket_directory, find_socket_directory
from videotovecs.standalone.supervisor import Supervisor
from videotovecs.standalone.valkey import build_broker_url, build_valkey_spec

_MAX_STARTUP_RESTARTS = 2
"""A server that exits more often than this before Postgres is ready is misconfigured."""


class LocalServers(NamedTuple):
    supervisor: Supervisor
    settings: Settings
    """With the database and broker URLs set."""


def add_local_server_urls(settings: Settings) -> Settings:
    """Set each URL that is not configured to that of the data directory's running server."""
    socket_directory = find_socket_directory(settings.data_dir)
    if socket_directory is None:
        return settings
    return settings.model_copy(
        update={
            "database_url": settings.database_url or build_database_url(socket_directory),
            "broker_url": settings.broker_url or build_broker_url(socket_directory),
        }
    )


@contextmanager
def run_local_servers(settings: Settings, *, prewarm_cache: bool = False) -> Iterator[LocalServers]:
    """Start the servers that have no configured URL, and stop them on exit."""
    with (
        lock_data_directory(settings.data_dir),
        create_socket_directory(settings.data_dir) as socket_directory,
        Supervisor() as supervisor,
    ):
        if settings.broker_url is None:
            supervisor.start_process(build_valkey_spec(settings, socket_directory))
        if settings.database_url is None:
            supervisor.start_process(
                build_postgres_spec(settings, socket_directory, prewarm_cache=prewarm_cache)
            )
            supervisor.supervise_until(
                lambda: is_postgres_ready(settings.data_dir), max_restarts=_MAX_STARTUP_RESTARTS
            )
        yield LocalServers(supervisor, add_local_server_urls(settings))
