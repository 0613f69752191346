"""One database poll for all long polls of a process on one collection.

It does not use LISTEN, which PgBouncer does not support in transaction mode.
"""

import asyncio
import contextvars
import logging
from dataclasses import dataclass

from fastapi.concurrency import run_in_threadpool

from videotovecs.exceptions import summarize_exception
from videotovecs.services.context import AppContext
from videotovecs.services.events import PollResult, poll_changes

logger = logging.getLogger(__name__)

POLL_INTERVAL_S = 0.2


@dataclass(frozen=True)
class WaitCondition:
    """What a long poll waits for: the end of `resource_id`'s job, or an event after `cursor`."""

    resource_id: str | None = None
    cursor: int | None = None

    def is_met(self, result: PollResult) -> bool:
        if self.resource_id is not None:
            return self.resource_id not in result.unfinished_ids
        return result.last_position != self.cursor


class ChangeWatcher:
    """It polls only while a request waits."""

    def __init__(self, context: AppContext) -> None:
        self._context = context
        self._conditions: dict[asyncio.Future[None], WaitCondition] = {}
        self._task: asyncio.Task[None] | None = None

    def subscribe(self, condition: WaitCondition) -> asyncio.Future[None]:
        """Return a future that completes when `condition` is met. Cancel it to unsubscribe."""
        future = asyncio.get_running_loop().create_future()
        self._conditions[future] = condition
        future.add_done_callback(self._conditions.pop)
        if self._task is None or self._task.done():
            # An empty context keeps this request's id out of the task's log lines.
            self._task = asyncio.create_task(self._poll_database(), context=contextvars.Context())
        return future

    async def _poll_database(self) -> None:
        while self._conditions:
            await asyncio.sleep(POLL_INTERVAL_S)
            conditions = dict(self._conditions)
            resource_ids = {
                condition.resource_id for condition in conditions.values() if condition.resource_id
            }
            result = await run_in_threadpool(self._read_changes, resource_ids)
            for future, condition in conditions.items():
                if not future.done() and (result is None or condition.is_met(result)):
                    future.set_result(None)

    def _read_changes(self, resource_ids: set[str]) -> PollResult | None:
        """Return None after an error. Each request then runs its own query, and reports it."""
        try:
            return poll_changes(self._context, resource_ids)
        except Exception as error:
            logger.warning("The long-poll query failed: %s", summarize_exception(error))
            return None
