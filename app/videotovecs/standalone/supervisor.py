"""Child processes that are restarted when they exit, and that terminate with their parent."""

import ctypes
import logging
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

from videotovecs.error_handling import EXIT_CONFIGURATION_ERROR
from videotovecs.exceptions import SetupError

logger = logging.getLogger(__name__)

_PR_SET_PDEATHSIG = 1
"""From linux/prctl.h."""
_STOP_TIMEOUT_S = 15
"""The time for a graceful shutdown, after which a process gets SIGKILL."""
_MIN_RESTART_INTERVAL_S = 2
"""Limits the CPU time and the log output of a process that exits at every start."""
_POLL_INTERVAL_S = 0.1
_MIN_PROVEN_UPTIME_S = 30
"""A process that has run this long has a valid configuration. If a restart then reports a
configuration error, such as a GPU that is gone, the other processes keep running."""


def spawn_process(
    command: Sequence[str], *, parent_death_signal: int = signal.SIGKILL, **options: Any
) -> subprocess.Popen[bytes]:
    """Start a child. On Linux it gets `parent_death_signal` however this process ends."""
    parent_pid = os.getpid()
    prctl = ctypes.CDLL(None).prctl if sys.platform == "linux" else None

    def set_parent_death_signal() -> None:
        if prctl is not None:
            prctl(_PR_SET_PDEATHSIG, int(parent_death_signal))
        if os.getppid() != parent_pid:  # The parent ended before `prctl` took effect.
            os._exit(1)

    # In its own process group, a child does not get Ctrl-C, so the supervisor orders the shutdown.
    return subprocess.Popen(
        command,
        stdin=subprocess.DEVNULL,
        preexec_fn=set_parent_death_signal,
        process_group=0,
        **options,
    )


@dataclass(frozen=True)
class ProcessSpec:
    name: str
    spawn: Callable[[], subprocess.Popen[bytes]]
    stop_signal: int = signal.SIGTERM
    is_server: bool = False
    """Servers stop after their clients."""


class _Child(NamedTuple):
    spec: ProcessSpec
    process: subprocess.Popen[bytes]
    start_time_s: float
    """On the monotonic clock."""
    is_proven: bool


class Supervisor:
    """A context manager that stops its processes on exit. SIGINT, SIGTERM or SIGHUP exits it."""

    def __init__(self) -> None:
        self._children: list[_Child] = []

    def __enter__(self) -> Self:
        _set_termination_handler(signal.default_int_handler)
        return self

    def __exit__(self, exception_type: type[BaseException] | None, *_: object) -> bool:
        _set_termination_handler(signal.SIG_IGN)
        _stop_children([child for child in self._children if not child.spec.is_server])
        _stop_children([child for child in self._children if child.spec.is_server])
        return exception_type is KeyboardInterrupt

    def start_process(self, spec: ProcessSpec) -> None:
        self._children.append(_start_child(spec))

    def supervise_until(
        self, condition: Callable[[], bool], max_restarts: int | None = None
    ) -> None:
        """Restart processes until `condition` holds. Raise SetupError beyond `max_restarts`."""
        restart_count = 0
        while not condition():
            for index, (spec, process, start_time_s, is_proven) in enumerate(self._children):
                exit_status, uptime_s = process.poll(), time.monotonic() - start_time_s
                if exit_status == EXIT_CONFIGURATION_ERROR and not is_proven:
                    raise SystemExit(exit_status)  # The child has printed the cause.
                if exit_status is None or uptime_s < _MIN_RESTART_INTERVAL_S:
                    continue
                restart_count += 1
                if max_restarts is not None and restart_count > max_restarts:
                    raise SetupError(f"{spec.name} does not start. Its messages are above.")
                logger.warning("%s exited with status %s; restarting it.", spec.name, exit_status)
                is_proven = is_proven or uptime_s >= _MIN_PROVEN_UPTIME_S
                self._children[index] = _start_child(spec, is_proven)
            time.sleep(_POLL_INTERVAL_S)

    def supervise_forever(self) -> None:
        self.supervise_until(lambda: False)


def _start_child(spec: ProcessSpec, is_proven: bool = False) -> _Child:
    return _Child(spec, spec.spawn(), time.monotonic(), is_proven)


def _stop_children(children: Sequence[_Child]) -> None:
    for child in children:
        child.process.send_signal(child.spec.stop_signal)
    deadline = time.monotonic() + _STOP_TIMEOUT_S
    for child in children:
        try:
            child.process.wait(max(deadline - time.monotonic(), 0))
        except subprocess.TimeoutExpired:
            child.process.kill()
            child.process.wait()


def _set_termination_handler(handler: Any) -> None:
    signal.signal(signal.SIGINT, handler)
    signal.signal(signal.SIGTERM, handler)
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # `nohup` ignores SIGHUP.
        signal.signal(signal.SIGHUP, handler)
