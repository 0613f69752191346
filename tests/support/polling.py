"""Waiting for a condition that another thread or process makes true."""

import time
from contextlib import suppress

import httpx

POLL_INTERVAL_S = 0.1


def wait_until(condition, timeout_s=120):
    """Return the first true value of `condition()`. A connection error counts as false.

    `timeout_s` only keeps a failing test from hanging; it is not an assertion about speed.
    """
    deadline = time.monotonic() + timeout_s
    while True:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        if time.monotonic() >= deadline:
            name = getattr(condition, "__qualname__", condition)
            raise AssertionError(f"{name} was still false after timeout_s={timeout_s}.")
        time.sleep(POLL_INTERVAL_S)
