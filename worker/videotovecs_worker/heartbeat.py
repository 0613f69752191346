"""A worker's tick: it records a heartbeat, recovers lost jobs, and polls its queues."""

import logging
import os
from dataclasses import dataclass, field

from videotovecs.db.states import QueueName
from videotovecs.exceptions import summarize_exception
from videotovecs.services.context import AppContext
from videotovecs.services.jobs.recovery import recover_jobs
from videotovecs_worker.job_runner import Capacity, JobRunner
from videotovecs_worker.worker_info import WorkerInfo

logger = logging.getLogger(__name__)

TICK_INTERVAL_S = 1
MAX_MISSED_NOTIFICATIONS = 15
"""The consecutive messages that an idle worker may send without receiving any."""


@dataclass
class Heartbeat:
    context: AppContext
    worker: WorkerInfo
    runner: JobRunner
    _unclaimed_attempts: set[tuple[int, int]] = field(default_factory=set)
    _missed_notification_count: int = 0

    def run(self) -> None:
        """Tick until the worker stops."""
        is_failing = False
        while True:
            try:
                self._notify_workers(self.tick())
                is_failing = False
            except Exception as error:
                if not is_failing:
                    logger.warning("Waiting for the database: %s", summarize_exception(error))
                is_failing = True
            if self.worker.stop_event.wait(TICK_INTERVAL_S):
                return

    def tick(self) -> list[QueueName]:
        """Return the queues that have a job which this worker could start."""
        worker, model_error = self.worker, self.runner.check_health(TICK_INTERVAL_S)
        with self.context.autocommit() as uow:
            uow.workers.record_heartbeat(worker.id, worker.queues, worker.device, model_error)
        capacity = self.runner.get_available_capacity()
        with self.context.read() as uow:
            collections = uow.collections.list_all()
            profiles = (profile for collection in collections for profile in collection.profiles)
            self.runner.set_required_profiles(tuple(dict.fromkeys(profiles)))
            has_abandoned_jobs = uow.jobs.has_abandoned()
            attempts = uow.jobs.list_attempts_of_worker(worker.id)
            claimable_queues = [
                queue
                for queue in (worker.queues if capacity != Capacity.NONE else ())
                if uow.jobs.has_claimable(queue, include_long_running=capacity == Capacity.ANY_JOB)
            ]
        # Requeue jobs that have this `worker_id` but no running thread on two consecutive ticks.
        running_pks = self.runner.list_running_job_pks()
        unclaimed = {(job_pk, attempt) for job_pk, attempt in attempts if job_pk not in running_pks}
        dropped_attempts, self._unclaimed_attempts = unclaimed & self._unclaimed_attempts, unclaimed
        if has_abandoned_jobs or dropped_attempts:
            recover_jobs(self.context.database, dropped_attempts)
        return claimable_queues

    def record_notification(self) -> None:
        self._missed_notification_count = 0

    def _notify_workers(self, queues: list[QueueName]) -> None:
        were_accepted = [self.context.broker.notify_workers(queue) for queue in queues]
        if not any(were_accepted) or self.runner.list_running_job_pks():
            self._missed_notification_count = 0
            return
        self._missed_notification_count += 1
        is_stopping = self.worker.stop_event.is_set()
        if self._missed_notification_count > MAX_MISSED_NOTIFICATIONS and not is_stopping:
            # After a reconnection, Celery's consumer can stop receiving permanently.
            logger.error(
                "Received no task after %d notifications on queues %s; exiting with status 1.",
                self._missed_notification_count,
                ", ".join(queues),
            )
            os._exit(1)
