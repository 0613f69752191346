"""Periodic cleanup. It has its own thread, so that slow storage never delays a heartbeat."""

import logging
import threading
from collections.abc import Callable
from functools import partial

from videotovecs.services.context import AppContext
from videotovecs.services.indexing.jobs import enqueue_outdated_stages
from videotovecs.services.jobs.recovery import compact_logs

logger = logging.getLogger(__name__)

COMPACTION_INTERVAL_S = 2
STORAGE_CLEANUP_INTERVAL_S = 10
_MAX_DELETIONS_PER_RUN = 1000


def run_maintenance(context: AppContext, stop_event: threading.Event) -> None:
    """Run until `stop_event` is set. A step that fails runs again at its next interval."""
    is_backfilled, since_cleanup_s = False, 0
    while not stop_event.wait(COMPACTION_INTERVAL_S):
        is_backfilled = is_backfilled or _try_step(partial(enqueue_outdated_stages, context))
        _try_step(partial(compact_logs, context))
        since_cleanup_s += COMPACTION_INTERVAL_S
        if since_cleanup_s >= STORAGE_CLEANUP_INTERVAL_S:
            since_cleanup_s = 0
            _try_step(context.storage.delete_orphaned_spool_files)
            _try_step(partial(context.garbage_collector.delete_due_files, _MAX_DELETIONS_PER_RUN))


def _try_step(step: Callable[[], None]) -> bool:
    try:
        step()
    except Exception as error:
        logger.debug("A maintenance step is postponed: %s", error)
        return False
    return True
