"""Enforces the keyframe limit in one pass, before the number of shots is known."""

BURST_FRACTION = 0.1
"""The fraction of `max_keyframes` that is available at the start of the video."""


class KeyframeLimiter:
    """A token bucket that fills with progress, so that keyframes cover the whole video."""

    def __init__(self, max_keyframes: int) -> None:
        self._max_keyframes = max_keyframes
        self._requested_count = 0
        self._accepted_count = 0

    def try_acquire(self, progress: float) -> bool:
        """Return whether to keep a keyframe at `progress` (0 to 1) through the video."""
        self._requested_count += 1
        quota = self._max_keyframes * min(BURST_FRACTION + (1 - BURST_FRACTION) * progress, 1)
        is_accepted = self._accepted_count < quota
        self._accepted_count += is_accepted
        return is_accepted

    def get_warnings(self) -> list[str]:
        if self._accepted_count == self._requested_count:
            return []
        return [
            f"{self._accepted_count} of {self._requested_count} keyframes were kept, spread over "
            f"the video, to stay within the limit of {self._max_keyframes}."
        ]
