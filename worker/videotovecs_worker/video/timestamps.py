"""Converts a stream's timestamps to seconds since its first frame."""

DEFAULT_FRAME_INTERVAL_S = 1 / 25
"""Assumed until two frames give a measured interval. FFmpeg has the same default."""
MIN_TIMESTAMP_RESET_S = 0.5
"""A backward jump of at least this is a timestamp reset. A smaller one is a reordered frame."""
MAX_CONTINUOUS_GAP_S = 10.0
"""In formats that allow discontinuities, a longer forward jump is one, and is removed."""
MIN_FRAME_DURATION_S = 0.001
"""Containers often report an unknown frame duration as one time base unit, at most this long."""
TIME_DECIMAL_PLACES = 6
"""Times are rounded to microseconds, so that floating-point error does not accumulate."""


class TimestampNormalizer:
    """Produces non-decreasing times from timestamps that may be missing, reset or discontinuous.

    `allow_discontinuities` is for broadcast formats, in which a long forward jump marks
    concatenated recordings and not a pause.
    """

    def __init__(self, allow_discontinuities: bool) -> None:
        self._max_gap_s = MAX_CONTINUOUS_GAP_S if allow_discontinuities else float("inf")
        self._segment_start_timestamp_s: float | None = None
        self._offset_s = 0.0
        self._frame_interval_s = DEFAULT_FRAME_INTERVAL_S
        self._previous_time_s = 0.0
        self.frame_count = 0
        self.end_s = 0.0
        """The time at which the latest frame stops being displayed."""

    def normalize_timestamp(self, timestamp_s: float | None, duration_s: float) -> float:
        """Return the time of the next frame. A `duration_s` of 0 means unknown."""
        if timestamp_s is None:
            time_s = self.end_s
        else:
            time_s = round(self._map_to_timeline(timestamp_s), TIME_DECIMAL_PLACES)
        if time_s > self._previous_time_s:
            self._frame_interval_s = time_s - self._previous_time_s
        self._previous_time_s = time_s
        if duration_s <= MIN_FRAME_DURATION_S:
            duration_s = self._frame_interval_s
        self.end_s = round(time_s + duration_s, TIME_DECIMAL_PLACES)
        self.frame_count += 1
        return time_s

    def _map_to_timeline(self, timestamp_s: float) -> float:
        """Continue the current segment, or start a new one at `end_s` after a discontinuity."""
        if self._segment_start_timestamp_s not in (None, timestamp_s):
            gap_s = timestamp_s - self._offset_s - self._previous_time_s
            if -MIN_TIMESTAMP_RESET_S < gap_s <= self._max_gap_s:
                return self._previous_time_s + max(gap_s, 0)
        self._segment_start_timestamp_s = timestamp_s
        self._offset_s = timestamp_s - self.end_s
        return self.end_s
