"""Runs learning jobs. It has its own process, so that it never delays indexing."""

from videotovecs.algorithms.feature_profile import Profile
from videotovecs.services.context import AppContext
from videotovecs.services.jobs.learning_job import LearningJob, claim_learning_job
from videotovecs_worker.job_runner import Capacity
from videotovecs_worker.worker_info import WorkerInfo


class LearningRunner:
    def __init__(self, context: AppContext, worker: WorkerInfo) -> None:
        self._context, self._worker = context, worker
        self._job: LearningJob | None = None

    def run_next_job(self) -> bool:
        self._job = claim_learning_job(self._context, self._worker.id, self._worker.stop_event)
        if self._job is None:
            return False
        try:
            self._job.run()
        finally:
            self._job = None
        return True

    def get_available_capacity(self) -> Capacity:
        return Capacity.NONE if self._job else Capacity.ANY_JOB

    def list_running_job_pks(self) -> list[int]:
        return [job.lease.job_pk] if (job := self._job) else []

    def check_health(self, elapsed_s: float) -> None:
        """It holds no model between jobs, so there is nothing to check."""

    def set_required_profiles(self, profiles: tuple[Profile, ...]) -> None:
        """It loads the text encoder of a profile on demand."""
