"""A worker's real runner, heartbeat and maintenance in threads. It polls in place of Celery."""

import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

from videotovecs.db.states import QueueName
from videotovecs.services.bootstrap import check_library
from videotovecs.services.jobs.recovery import deregister_worker
from videotovecs_worker import decoder_process
from videotovecs_worker.heartbeat import TICK_INTERVAL_S, Heartbeat
from videotovecs_worker.indexing_runner import IndexingRunner
from videotovecs_worker.inference_batcher import InferenceBatcher
from videotovecs_worker.learning_runner import LearningRunner
from videotovecs_worker.maintenance import run_maintenance
from videotovecs_worker.tasks import run_until_idle
from videotovecs_worker.worker_info import WorkerInfo

POLL_INTERVAL_S = 0.1
BATCH_SIZE = 1
"""A larger batch would wait for more keyframes, and a fake extractor gains nothing from it."""

# Each decoder process imports the main module, which would import pytest again for every video.
multiprocessing.set_forkserver_preload(
    [decoder_process.__name__, "videotovecs_worker.video.scan", "numpy.ma", "pytest"]
)


class InProcessWorker:
    """It starts on construction. `stop` raises any exception that ended one of its threads."""

    def __init__(self, context, info, runner, batcher=None):
        self.info, self._context, self._runner, self._batcher = info, context, runner, batcher
        self._is_paused = False
        self._slot_locks = [threading.Lock() for _ in range(info.slot_count)]
        heartbeat = Heartbeat(context, info, runner)
        heartbeat.tick()  # Other workers requeue the jobs of a worker that has no heartbeat.
        self._executor = ThreadPoolExecutor(info.slot_count + 2, f"worker-{info.id}")
        self._futures = [
            self._executor.submit(self._run_heartbeat, heartbeat),
            self._executor.submit(run_maintenance, context, info.stop_event),
            *(self._executor.submit(self._run_slot, lock) for lock in self._slot_locks),
        ]

    def run_next_job(self):
        return not self._is_paused and self._runner.run_next_job()

    @contextmanager
    def pause(self):
        """Wait for the running jobs, and claim none until exit. Heartbeats continue."""
        self._is_paused = True
        try:
            with ExitStack() as stack:
                for lock in self._slot_locks:
                    stack.enter_context(lock)
            yield
        finally:
            self._is_paused = False

    def stop(self):
        self.info.stop_event.set()
        self._executor.shutdown()
        if self._batcher is not None:
            self._batcher.close()
        deregister_worker(self._context.database, self.info.id)
        for future in self._futures:
            future.result()

    def _run_heartbeat(self, heartbeat):
        while not self.info.stop_event.wait(TICK_INTERVAL_S):
            heartbeat.tick()

    def _run_slot(self, lock):
        while not self.info.stop_event.wait(POLL_INTERVAL_S):
            with lock:
                run_until_idle(self, self.info.stop_event)


def start_indexing_worker(context, queues, slot_count, load_extractor):
    """As in a real worker, an exception from `extract` exits the process. Test that in e2e."""
    active_profiles = check_library(context.database, context.settings)[:1]
    batcher = InferenceBatcher(load_extractor, BATCH_SIZE, active_profiles)
    info = WorkerInfo(tuple(queues), "cpu", slot_count)
    return InProcessWorker(context, info, IndexingRunner(context, info, batcher), batcher)


def start_learning_worker(context):
    info = WorkerInfo((QueueName.LEARNING,), "cpu", slot_count=1)
    return InProcessWorker(context, info, LearningRunner(context, info))
