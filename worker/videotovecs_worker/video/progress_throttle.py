"""Limits the rate of progress messages."""

import time
from collections.abc import Iterator

from videotovecs_worker.video.messages import ScanProgress

HEARTBEAT_INTERVAL_S = 0.5
"""Unchanged progress is reported at this interval, so that a slow scan is not taken for a hang."""
MIN_PROGRESS_INCREMENT = 0.02
"""An increase of this fraction is reported immediately."""


class ProgressThrottle:
    def __init__(self) -> None:
        self._fraction = 0.0
        self._reported_fraction = 0.0
        self._next_heartbeat_time = time.monotonic()

    def report_progress(self, fraction: float) -> Iterator[ScanProgress]:
        """Yield the highest `fraction` so far if a message is due, and otherwise nothing."""
        self._fraction = max(self._fraction, fraction)
        if (
            time.monotonic() >= self._next_heartbeat_time
            or self._fraction - self._reported_fraction >= MIN_PROGRESS_INCREMENT
        ):
            self._next_heartbeat_time = time.monotonic() + HEARTBEAT_INTERVAL_S
            self._reported_fraction = self._fraction
            yield ScanProgress(self._fraction)
