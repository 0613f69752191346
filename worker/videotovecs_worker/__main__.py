"""`python -m videotovecs_worker QUEUE...`, which `videotovecs worker` and `serve` start."""

import sys

from videotovecs.db.errors import DATABASE_ERRORS
from videotovecs.db.states import QueueName
from videotovecs.error_handling import exit_on_error
from videotovecs.logging_config import configure_logging
from videotovecs.settings import Settings
from videotovecs_worker.celery_app import run_worker

configure_logging()
with exit_on_error(DATABASE_ERRORS):
    run_worker(Settings(), tuple(map(QueueName, sys.argv[1:])))
