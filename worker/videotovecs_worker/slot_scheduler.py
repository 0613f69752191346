"""Which job a free slot claims. A short upload never waits for long or low-priority ones."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from videotovecs.db.repositories.jobs import Lease
from videotovecs.db.states import QueueName
from videotovecs.services.context import AppContext
from videotovecs.services.indexing.jobs import ClaimedJob, claim_job
from videotovecs_worker.job_runner import Capacity
from videotovecs_worker.worker_info import WorkerInfo

LOW_PRIORITY_INTERVAL_S = 120
"""However many normal uploads wait, a low-priority job starts this often."""


class SlotScheduler:
    def __init__(self, context: AppContext, worker: WorkerInfo) -> None:
        self._context, self._worker = context, worker
        self._running_jobs: dict[Lease, ClaimedJob] = {}
        self._lock = threading.Lock()
        self._last_low_priority_start = time.monotonic()

    def claim_next_job(self) -> ClaimedJob | None:
        """The job occupies a slot until `release_slot`."""
        with self._lock:
            if self._worker.stop_event.is_set():
                return None
            claimed = claim_job(
                self._context,
                self._worker.id,
                self._order_queues(),
                include_long_running=self._has_long_running_slot(),
            )
            if claimed is not None:
                self._running_jobs[claimed.lease] = claimed
                if claimed.queue == QueueName.INGEST_LOW:
                    self._last_low_priority_start = time.monotonic()
            return claimed

    def release_slot(self, claimed: ClaimedJob) -> None:
        del self._running_jobs[claimed.lease]

    def list_running_jobs(self) -> list[ClaimedJob]:
        return list(self._running_jobs.values())

    def get_available_capacity(self) -> Capacity:
        if len(self._running_jobs) >= self._worker.slot_count:
            return Capacity.NONE
        return Capacity.ANY_JOB if self._has_long_running_slot() else Capacity.SHORT_JOBS_ONLY

    def mark_long_running(self, claimed: ClaimedJob) -> bool:
        """Return False if that puts the job in the slot that is reserved for short ones."""
        with self._lock:
            if self._running_jobs[claimed.lease].is_long_running:
                return True
            has_slot = self._has_long_running_slot()
            self._running_jobs[claimed.lease] = replace(claimed, is_long_running=True)
            return has_slot

    @contextmanager
    def suspend_claims(self) -> Iterator[None]:
        with self._lock:
            yield

    def _order_queues(self) -> list[QueueName]:
        queues = [queue for queue in QueueName if queue in self._worker.queues]
        has_low_priority_job = any(
            job.queue == QueueName.INGEST_LOW for job in self.list_running_jobs()
        )
        is_overdue = time.monotonic() - self._last_low_priority_start > LOW_PRIORITY_INTERVAL_S
        return queues[::-1] if is_overdue and not has_low_priority_job else queues

    def _has_long_running_slot(self) -> bool:
        long_running_count = sum(job.is_long_running for job in self.list_running_jobs())
        return long_running_count < max(self._worker.slot_count - 1, 1)
