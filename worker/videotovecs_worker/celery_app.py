"""A Celery worker process, for indexing or for learning."""

import faulthandler
import os
import threading
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import partial

from celery import signals
from celery.exceptions import SecurityWarning

from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.db.states import QueueName
from videotovecs.exceptions import summarize_exception
from videotovecs.services.bootstrap import check_library
from videotovecs.services.context import AppContext
from videotovecs.services.health import STANDALONE_SUFFIX, STANDALONE_VARIABLE
from videotovecs.services.jobs.recovery import deregister_worker
from videotovecs.settings import Settings
from videotovecs_worker.heartbeat import Heartbeat
from videotovecs_worker.maintenance import run_maintenance
from videotovecs_worker.tasks import register_tasks
from videotovecs_worker.worker_info import WorkerInfo

MIN_STARTUP_TIMEOUT_S = 120
"""For the first inference, in which a GPU also plans its kernels."""
INFERENCE_TIMEOUT_IN_LEASES = 2
CPU_SLOT_COUNT = 3
MAX_GPU_SLOT_COUNT = 16
"""A GPU needs many decoders to stay busy: one for every two threads, up to this."""
# Increments of niceness. Where the API shares the machine, requests come first, then indexing.
_WORKER_NICENESS = 10
_LEARNING_EXTRA_NICENESS = 5


def run_worker(settings: Settings, queues: tuple[QueueName, ...]) -> None:
    os.nice(_WORKER_NICENESS)
    context = AppContext(settings)
    is_learning = QueueName.LEARNING in queues
    heartbeat = _start_learning(context) if is_learning else _start_indexing(context, queues)
    worker, celery = heartbeat.worker, context.broker.celery
    register_tasks(celery, heartbeat)

    def start_threads(**_: object) -> None:
        for target in (heartbeat.run, partial(run_maintenance, context, worker.stop_event)):
            threading.Thread(target=target, daemon=True).start()

    signals.setup_logging.connect(lambda **_: None, weak=False)
    signals.worker_ready.connect(start_threads, weak=False)
    signals.worker_shutting_down.connect(lambda **_: worker.stop_event.set(), weak=False)
    # Celery warns root about pickled messages, which are not accepted.
    warnings.simplefilter("ignore", SecurityWarning)
    celery.Worker(
        hostname=worker.id,
        queues=[queue.value for queue in queues],
        pool="threads",
        concurrency=worker.slot_count,
        quiet=True,
        redirect_stdouts=False,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
    ).start()
    with suppress(*DATABASE_ERRORS):
        deregister_worker(context.database, worker.id)


def _start_indexing(context: AppContext, queues: tuple[QueueName, ...]) -> Heartbeat:
    from videotovecs.inference.feature_extractor import FeatureExtractor
    from videotovecs.inference.runtime.device import RuntimeConfig, select_device, select_precision
    from videotovecs.inference.weights.cache import ModelCache
    from videotovecs_worker.decoder_process import start_fork_server
    from videotovecs_worker.indexing_runner import IndexingRunner
    from videotovecs_worker.inference_batcher import CONCURRENT_BATCH_COUNT, InferenceBatcher

    settings = context.settings
    device, thread_count = select_device(settings.device), settings.thread_count
    active_profiles = check_library(context.database, settings)[:1]
    threading.Thread(target=start_fork_server, daemon=True).start()
    precision = select_precision(device, settings.precision)
    runtime = RuntimeConfig(device, thread_count, precision, CONCURRENT_BATCH_COUNT)
    cache, timeout_s = (
        ModelCache.from_settings(settings),
        INFERENCE_TIMEOUT_IN_LEASES * settings.lease_s,
    )
    batcher = InferenceBatcher(
        lambda profile: FeatureExtractor(cache, profile, runtime),
        runtime.batch_size,
        active_profiles,
        timeout_s,
    )
    # Before the first heartbeat, so that /ready is 503 and no job is claimed while it fails.
    faulthandler.dump_traceback_later(max(timeout_s, MIN_STARTUP_TIMEOUT_S), exit=True)
    try:
        batcher.run_self_test(active_profiles)
    except Exception as error:
        message = f"Error: The inference self-test failed: {summarize_exception(error)}."
        raise SystemExit(message) from None
    finally:
        faulthandler.cancel_dump_traceback_later()
    gpu_slot_count = min(max(thread_count // 2, CPU_SLOT_COUNT), MAX_GPU_SLOT_COUNT)
    slot_count = settings.ingest_slots or (gpu_slot_count if device == "cuda" else CPU_SLOT_COUNT)
    worker = WorkerInfo(queues, device, slot_count)
    return Heartbeat(context, worker, IndexingRunner(context, worker, batcher))


def _start_learning(context: AppContext) -> Heartbeat:
    from videotovecs_worker.learning_runner import LearningRunner

    check_library(context.database, context.settings)
    os.nice(_LEARNING_EXTRA_NICENESS)
    worker = WorkerInfo((QueueName.LEARNING,), "cpu", slot_count=1)
    if STANDALONE_VARIABLE in os.environ:
        worker = replace(worker, id=worker.id + STANDALONE_SUFFIX)
    return Heartbeat(context, worker, LearningRunner(context, worker))
