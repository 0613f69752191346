"""Workers' periodic database work: heartbeats, job recovery and roll-ups, for all collections."""

import random
from collections.abc import Collection

from videotovecs.db.session import Database
from videotovecs.db.unit_of_work import UnitOfWork
from videotovecs.services.context import AppContext
from videotovecs.services.events import publish_events
from videotovecs.services.videos.lifecycle import release_job

MAX_WORKER_DEATHS = 12
"""A job fails once this many workers have died on it, as from a segmentation fault or the OOM
killer. It is far more than restarts and outages cause."""
_MAX_SEPARATION_DELAY_S = 600
"""From half that count, a random delay separates such a job from those that ran beside it."""


def recover_jobs(database: Database, dropped_attempts: Collection[tuple[int, int]] = ()) -> None:
    """Requeue the jobs of dead workers, those whose lease expired, and `dropped_attempts`.

    An attempt is a pair of a job's key and its attempt number. A job that is locked is skipped,
    and recovered by a later call.
    """
    with database.write() as uow:
        live_worker_ids = {worker.id for worker in uow.workers.list_alive()}
        for job, video in uow.jobs.lock_abandoned(dropped_attempts):
            delay_s = 0.0
            if video is not None and job.worker_id not in live_worker_ids:
                job.worker_death_count += 1
                if job.worker_death_count >= MAX_WORKER_DEATHS // 2:
                    delay_s = random.uniform(0, _MAX_SEPARATION_DELAY_S)
            release_job(job, video, delay_s)
        uow.workers.delete_dead()


def deregister_worker(database: Database, worker_id: str) -> None:
    """Delete a worker that stops, and requeue its jobs."""
    with database.write() as uow:
        uow.workers.delete(worker_id)
        requeue_abandoned_jobs(uow)


def deregister_all_workers(uow: UnitOfWork) -> None:
    """For a database that no worker can be using: one that was just started or restored."""
    uow.workers.delete_all()
    requeue_abandoned_jobs(uow)


def requeue_abandoned_jobs(uow: UnitOfWork) -> None:
    for job, video in uow.jobs.lock_abandoned():
        release_job(job, video)


def compact_logs(context: AppContext) -> None:
    """Roll up count deltas and publish pending events, so that readers have little to do."""
    with context.database.write() as uow:
        uow.counters.roll_up_deltas()
        collection_pks = [collection.pk for collection in uow.collections.list_all()]
    for collection_pk in collection_pks:
        publish_events(context.for_collection(collection_pk))
