"""Runs the stages of videos. Leases, progress and failures are handled here, for all stages."""

import logging
import os
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.db.errors import is_database_outage
from videotovecs.exceptions import DomainError, JobInterruptedError, LeaseLostError, ModelError
from videotovecs.logging_config import bind_log_fields
from videotovecs.services.context import AppContext
from videotovecs.services.indexing import failure_attribution
from videotovecs.services.indexing.jobs import ClaimedJob, fail_job, renew_lease, requeue_job
from videotovecs.services.jobs.recovery import MAX_WORKER_DEATHS, deregister_worker
from videotovecs.storage.object_store import StorageError
from videotovecs_worker.decoder_process import DecoderCrashError
from videotovecs_worker.inference_batcher import InferenceBatcher, InferenceFailure
from videotovecs_worker.job_runner import Capacity
from videotovecs_worker.slot_scheduler import SlotScheduler
from videotovecs_worker.stages import STAGE_FUNCTIONS
from videotovecs_worker.stages.stage_run import StageRun
from videotovecs_worker.video.exceptions import InvalidVideoError
from videotovecs_worker.worker_info import WorkerInfo

logger = logging.getLogger(__name__)

PROGRESS_INTERVAL_S = 0.25
MIN_ESTIMATION_TIME_S = 5
LONG_RUNNING_S = 60
"""A job is long-running if, after `MIN_ESTIMATION_TIME_S`, its progress predicts more than this."""
MAX_PROGRESS_TO_YIELD = 2 * MIN_ESTIMATION_TIME_S / LONG_RUNNING_S
"""A job that is further along keeps its slot, since restarting it would waste too much work."""
_MODEL_ERROR_PAUSE_S = 1
"""It keeps a worker whose models do not load from cycling through the whole queue."""
_STALL_LEASE_FRACTION = 1 / 3


class IndexingRunner:
    def __init__(self, context: AppContext, worker: WorkerInfo, batcher: InferenceBatcher) -> None:
        self._context, self._worker, self._batcher = context, worker, batcher
        self._scheduler = SlotScheduler(context, worker)

    def run_next_job(self) -> bool:
        claimed = self._scheduler.claim_next_job()
        if claimed is None:
            return False
        try:
            with bind_log_fields(video_id=claimed.video.id):
                self._run_job(self._get_context(claimed), claimed)
        finally:
            self._scheduler.release_slot(claimed)
        return True

    def get_available_capacity(self) -> Capacity:
        return self._scheduler.get_available_capacity()

    def list_running_job_pks(self) -> list[int]:
        return [claimed.lease.job_pk for claimed in self._scheduler.list_running_jobs()]

    def set_required_profiles(self, profiles: tuple[Profile, ...]) -> None:
        self._batcher.set_required_profiles(profiles)

    def check_health(self, elapsed_s: float) -> str | None:
        """If inference has failed or timed out, requeue the jobs and exit, for a restart."""
        running_jobs = self._scheduler.list_running_jobs()
        stalled_s = self._batcher.advance_clock(elapsed_s)
        if failure := self._batcher.failure:
            logger.error("Inference failed, so this process restarts: %s", failure.reason)
            try:
                self._requeue_jobs(failure, running_jobs)
            finally:
                os._exit(1)  # A hung thread cannot be joined, nor a CUDA context recovered.
        if stalled_s > self._context.settings.lease_s * _STALL_LEASE_FRACTION:
            # Until it times out, a slow batch must not cost the waiting jobs their leases.
            for claimed in running_jobs:
                with suppress(LeaseLostError):
                    renew_lease(self._get_context(claimed), claimed)
        return self._batcher.get_load_error()

    def _get_context(self, claimed: ClaimedJob) -> AppContext:
        return self._context.for_collection(claimed.video.collection_pk)

    def _run_job(self, context: AppContext, claimed: ClaimedJob) -> None:
        if claimed.worker_death_count >= MAX_WORKER_DEATHS:
            detail = (
                f"The worker died {claimed.worker_death_count} times while it analyzed this video. "
                "Check the worker's log and its memory limit, and reprocess."
            )
            fail_job(context, claimed, "worker_crashed", detail)
            return
        report_progress = self._build_progress_callback(context, claimed)
        try:
            STAGE_FUNCTIONS[claimed.stage](
                StageRun(context, claimed, self._batcher, report_progress)
            )
        except (InvalidVideoError, DomainError) as error:
            logger.warning("The %s stage failed (%s): %s", claimed.stage, error.code, error.detail)
            fail_job(context, claimed, error.code, error.detail)
        except DecoderCrashError as error:
            logger.warning("%s", error)
            failure_attribution.record_crash(context, claimed, str(error))
        except ModelError as error:
            logger.warning("The job will be retried: %s", error)
            requeue_job(context, claimed, failure_attribution.OUTAGE_DELAY_S)
            self._worker.stop_event.wait(_MODEL_ERROR_PAUSE_S)
        except (OSError, StorageError) as error:
            logger.warning("I/O error: %s", error)
            failure_attribution.record_io_error(context, claimed, error)
        except Exception as error:
            if isinstance(error, LeaseLostError | JobInterruptedError) or is_database_outage(error):
                raise
            logger.exception("The %s stage raised an error.", claimed.stage)
            failure_attribution.record_crash(context, claimed, "The analysis failed")

    def _build_progress_callback(
        self, context: AppContext, claimed: ClaimedJob
    ) -> Callable[[float], None]:
        start_time, next_report_time, max_progress = time.monotonic(), 0.0, 0.0

        def report_progress(progress: float) -> None:
            nonlocal next_report_time, max_progress
            if self._worker.stop_event.is_set():
                raise JobInterruptedError
            max_progress, now = max(max_progress, progress), time.monotonic()
            if now >= next_report_time:
                renew_lease(context, claimed, max_progress)
                next_report_time = now + PROGRESS_INTERVAL_S
            if now - start_time > max(MIN_ESTIMATION_TIME_S, max_progress * LONG_RUNNING_S):
                may_keep_slot = self._scheduler.mark_long_running(claimed)
                if not may_keep_slot and max_progress < MAX_PROGRESS_TO_YIELD:
                    requeue_job(context, replace(claimed, is_long_running=True))
                    raise JobInterruptedError

        return report_progress

    def _requeue_jobs(self, failure: InferenceFailure, running_jobs: list[ClaimedJob]) -> None:
        self._worker.stop_event.set()
        with self._scheduler.suspend_claims():  # No job is claimed after the worker's row is gone.
            for claimed in running_jobs:
                context, job_pk = self._get_context(claimed), claimed.lease.job_pk
                with suppress(LeaseLostError):
                    if job_pk == failure.culprit_job_pk:
                        description = "Inference failed on one of its keyframes"
                        failure_attribution.count_crash(context, claimed, description)
                    else:
                        requeue_job(context, claimed, 0, failure.suspect_checksums.get(job_pk, ()))
            deregister_worker(self._context.database, self._worker.id)
