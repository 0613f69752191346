"""Concurrency limits by request class, so that no class can exhaust a shared pool.

A process has 40 request threads and 20 database connections. A request over its class's limit
waits on the event loop, where it holds neither.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from videotovecs.api.content_types import has_json_body
from videotovecs.api.route_policy import ConcurrencyClass, get_request_policy
from videotovecs.db.session import MAX_POOL_OVERFLOW, POOL_SIZE

DEFAULT_LIMIT = 6
_MIN_READ_CONNECTIONS = 3
"""These stay free while every write waits for an exclusive lock."""
_SLOW_WRITE_LIMITS = {
    ConcurrencyClass.UPLOAD: DEFAULT_LIMIT,
    ConcurrencyClass.BULK_WRITE: 2,
    ConcurrencyClass.LABEL_IMPORT: 1,  # It holds a whole CSV in memory.
}
_WRITE_LIMIT = (
    POOL_SIZE + MAX_POOL_OVERFLOW - _MIN_READ_CONNECTIONS - sum(_SLOW_WRITE_LIMITS.values())
)

SemaphoreKey = ConcurrencyClass | str
"""A declared class, or the name of a GET route that is a class of its own."""
LIMITS: dict[SemaphoreKey, int] = {
    ConcurrencyClass.TEXT_SEARCH: 2,
    ConcurrencyClass.IMAGE_SEARCH: 1,  # Decoding takes 4 bytes or more for each pixel.
    ConcurrencyClass.EVALUATION: 1,
    ConcurrencyClass.MEDIA: 8,
    ConcurrencyClass.FILE_CHUNK: 8,
    ConcurrencyClass.WRITE: _WRITE_LIMIT,
}
LIMITS.update(_SLOW_WRITE_LIMITS.items())


class SemaphoreRegistry(dict[SemaphoreKey, asyncio.Semaphore]):
    """One semaphore for each request class, created on first use."""

    def __missing__(self, key: SemaphoreKey) -> asyncio.Semaphore:
        semaphore = self[key] = asyncio.Semaphore(LIMITS.get(key, DEFAULT_LIMIT))
        return semaphore


def get_semaphore(request: Request, key: SemaphoreKey) -> asyncio.Semaphore:
    semaphores: SemaphoreRegistry = request.app.state.semaphores
    return semaphores[key]


class Permit:
    """One request's slot in a semaphore. Releasing it twice has no effect."""

    def __init__(self, semaphore: asyncio.Semaphore) -> None:
        self._semaphore = semaphore
        self._is_acquired = False

    async def acquire(self) -> None:
        await self._semaphore.acquire()
        self._is_acquired = True

    def release(self) -> None:
        if self._is_acquired:
            self._is_acquired = False
            self._semaphore.release()


@asynccontextmanager
async def suspend_permit(
    request: Request, resume_class: ConcurrencyClass | None = None
) -> AsyncIterator[None]:
    """Release the permit during a wait, then acquire one of `resume_class` or the same class."""
    request.state.permit.release()
    yield
    if resume_class is not None:
        request.state.permit = Permit(get_semaphore(request, resume_class))
    await request.state.permit.acquire()


async def _hold_permit(request: Request) -> AsyncIterator[None]:
    policy, is_read = get_request_policy(request.scope), request.method in {"GET", "HEAD"}
    default_key = request.scope["route"].name if is_read else ConcurrencyClass.WRITE
    semaphore = get_semaphore(request, policy.concurrency_class or default_key)
    if policy.accepts_json and has_json_body(request.headers):
        await request.body()  # Cached, so that a slow client holds no permit while it sends it.
    was_queued = semaphore.locked()
    request.state.permit = Permit(semaphore)
    await request.state.permit.acquire()
    try:
        if is_read and was_queued and await request.is_disconnected():
            raise ClientDisconnect
        yield
    finally:
        request.state.permit.release()


LIMIT_CONCURRENCY = Depends(_hold_permit, scope="function")
"""A router dependency. It releases the permit before the response is sent."""
