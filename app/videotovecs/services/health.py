"""Whether each component that the service needs responds."""

import socket
from collections.abc import Callable, Sequence

from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.db.models import Worker
from videotovecs.db.session import Database
from videotovecs.db.states import QueueName
from videotovecs.exceptions import summarize_exception
from videotovecs.services.context import AppContext
from videotovecs.services.jobs.broker import BROKER_ERRORS
from videotovecs.storage.object_store import StorageError

STANDALONE_SUFFIX = "-standalone"
"""Ends the id of a learning process that was started without an indexing process."""
STANDALONE_VARIABLE = "_VIDEOTOVECS_STANDALONE_LEARNING"
"""The environment variable by which `videotovecs worker` tells that process so."""


def list_live_workers(database: Database) -> Sequence[Worker]:
    with database.autocommit() as uow:
        return uow.workers.list_alive()


def has_local_worker(database: Database) -> bool:
    """Whether this host's indexing process is alive, or its learning process if it runs alone."""
    return any(
        {QueueName.INGEST, QueueName.INGEST_LOW} & set(worker.queues)
        or worker.id.endswith(STANDALONE_SUFFIX)
        for worker in list_live_workers(database)
        if worker.id.startswith(f"{socket.gethostname()}-")
    )


def list_failing_components(context: AppContext) -> dict[str, str]:
    """Return the cause for each of database, broker, storage and worker that does not respond."""
    workers: list[Worker] = []
    checks: dict[str, Callable[[], None]] = {
        "database": lambda: workers.extend(list_live_workers(context.database)),
        "broker": context.broker.check_connection,
        "storage": context.storage.check_writable,
    }
    failures = {}
    for component, check in checks.items():
        try:
            check()
        except (StorageError, *DATABASE_ERRORS, *BROKER_ERRORS) as error:
            failures[component] = summarize_exception(error)
    has_indexing_worker = any(QueueName.INGEST in worker.queues for worker in workers)
    if "database" not in failures and not has_indexing_worker:
        failures["worker"] = "no worker with its models loaded has sent a heartbeat"
    return failures
