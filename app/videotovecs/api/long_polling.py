"""`?wait=SECONDS`. A waiting request holds no thread, database connection or permit."""

import asyncio
import time
from collections.abc import Callable
from typing import Annotated, Protocol, TypeVar

from fastapi import Depends, Query, Request
from fastapi.concurrency import run_in_threadpool

from videotovecs.api.change_watcher import ChangeWatcher, WaitCondition
from videotovecs.api.concurrency import suspend_permit
from videotovecs.api.dependencies import AppContextDep
from videotovecs.api.route_policy import ConcurrencyClass
from videotovecs.exceptions import InvalidInputError
from videotovecs.services.context import AppContext
from videotovecs.services.videos.lifecycle import UNFINISHED_STATUSES


class Resource(Protocol):
    """A video, a classifier or a clustering."""

    @property
    def id(self) -> str: ...

    @property
    def status(self) -> str: ...


ResultT = TypeVar("ResultT")
ResourceT = TypeVar("ResourceT", bound=Resource)


class LongPoll:
    def __init__(self, request: Request, context: AppContext, timeout_s: float) -> None:
        self._request, self._context, self.timeout_s = request, context, timeout_s

    async def wait_for_result(
        self,
        fetch_result: Callable[[], ResultT],
        get_condition: Callable[[ResultT], WaitCondition | None],
    ) -> ResultT:
        """Return the first result for which `get_condition` gives None, or the last at timeout."""
        deadline = time.monotonic() + self.timeout_s
        while True:
            result = await run_in_threadpool(fetch_result)
            condition, remaining_s = get_condition(result), deadline - time.monotonic()
            if condition is None or remaining_s <= 0:
                return result
            async with suspend_permit(self._request, ConcurrencyClass.LONG_POLL):
                is_connected = await self._wait_for_condition(condition, remaining_s)
            if not is_connected:
                return result

    async def wait_for_terminal_status(self, fetch_resource: Callable[[], ResourceT]) -> ResourceT:
        """Return the resource once it is ready or has failed, or at timeout."""

        def get_condition(resource: ResourceT) -> WaitCondition | None:
            is_unfinished = resource.status in UNFINISHED_STATUSES
            return WaitCondition(resource_id=resource.id) if is_unfinished else None

        return await self.wait_for_result(fetch_resource, get_condition)

    async def _wait_for_condition(self, condition: WaitCondition, timeout_s: float) -> bool:
        """Return whether the client is still connected."""
        disconnect = asyncio.create_task(self._wait_for_disconnect())
        futures = (disconnect, self._get_or_create_watcher().subscribe(condition))
        try:
            await asyncio.wait(futures, timeout=timeout_s, return_when=asyncio.FIRST_COMPLETED)
            if disconnect.done():
                disconnect.result()  # It raises if an unread body is over the size limit.
            return not disconnect.done()
        finally:
            for future in futures:
                future.cancel()

    async def _wait_for_disconnect(self) -> None:
        while (await self._request.receive())["type"] != "http.disconnect":
            pass

    def _get_or_create_watcher(self) -> ChangeWatcher:
        watchers: dict[int, ChangeWatcher] = self._request.app.state.watchers_by_collection
        if self._context.collection_pk not in watchers:
            watchers[self._context.collection_pk] = ChangeWatcher(self._context)
        return watchers[self._context.collection_pk]


async def _create_long_poll(
    request: Request,
    context: AppContextDep,
    wait: Annotated[float, Query(ge=0, description="Seconds to wait for a result.")] = 0,
) -> LongPoll:
    if wait > (max_wait_s := context.settings.max_wait_s):
        detail = f"wait: It may be {max_wait_s:g} seconds at most (VIDEOTOVECS_MAX_WAIT_S)."
        raise InvalidInputError("invalid_request", detail)
    return LongPoll(request, context, wait)


LongPollDep = Annotated[LongPoll, Depends(_create_long_poll)]
