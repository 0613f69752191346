"""The one Celery task. Its message names a queue; the jobs are rows that the runner claims."""

import logging
import threading

from celery import Celery

from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.exceptions import JobInterruptedError, LeaseLostError, summarize_exception
from videotovecs.services.jobs.broker import TASK_NAME
from videotovecs_worker.heartbeat import Heartbeat
from videotovecs_worker.job_runner import JobRunner

logger = logging.getLogger(__name__)


def register_tasks(celery: Celery, heartbeat: Heartbeat) -> None:
    @celery.task(name=TASK_NAME)  # type: ignore[untyped-decorator]
    def run_jobs(queue: str) -> None:
        """Idempotent, so a message that arrives twice or late has no effect."""
        heartbeat.record_notification()
        run_until_idle(heartbeat.runner, heartbeat.worker.stop_event)


def run_until_idle(runner: JobRunner, stop_event: threading.Event) -> None:
    while not stop_event.is_set():
        try:
            if not runner.run_next_job():
                return
        except (LeaseLostError, JobInterruptedError):
            continue
        except DATABASE_ERRORS as error:
            logger.warning("The database failed: %s", summarize_exception(error))
            return
