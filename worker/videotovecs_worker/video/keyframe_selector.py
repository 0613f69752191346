"""Keyframe selection within one shot, in bounded memory."""

from collections import deque
from dataclasses import dataclass
from statistics import median

from videotovecs.algorithms.types import BoolArray
from videotovecs_worker.video.frame import RetainedFrame
from videotovecs_worker.video.frame_metrics import compute_changed_fraction
from videotovecs_worker.video.thumbnail import FrameThumbnail

MAX_CANDIDATES = 24
"""Each candidate retains a decoded frame, so this bounds the memory for a shot of any duration."""
SEGMENT_DURATION_S = 10.0
"""A long shot whose content changes is split into segments of about this duration."""
LONG_SHOT_MIN_DURATION_S = 1.5 * SEGMENT_DURATION_S
"""Splitting from this duration leaves a remainder of at least half a segment."""
MIN_CHANGED_FRACTION = 0.04
"""Two frames are distinct if at least this fraction of their pixels differs."""
STATIC_MAX_CHANGED_FRACTION = MIN_CHANGED_FRACTION / 2
"""A segment is static if its median frame differs from the background by less than this."""
KEYFRAME_HISTORY_SIZE = 8
"""A new keyframe must be distinct from this many of the shot's most recent keyframes."""
FLASH_BRIGHTNESS_RATIO = 1.2
"""A candidate brighter than this multiple of the local median is a flash."""
FLASH_WINDOW_SIZE = 5
"""The number of consecutive candidates over which that local median is computed."""
FADE_BRIGHTNESS_RATIO = 0.5
"""A candidate darker than this multiple of the segment's median is part of a fade."""


@dataclass(frozen=True, eq=False)
class KeyframeCandidate:
    thumbnail: FrameThumbnail
    frame: RetainedFrame
    progress: float
    """The frame's position in the video, from 0 to 1."""
    animated_mask: BoolArray | None = None
    """The thumbnail pixels of a slide's inset or clock, whose changes need no keyframe."""

    @property
    def time_s(self) -> float:
        return self.thumbnail.time_s


class KeyframeSelector:
    """Selects the middle frame of one shot, or of each segment of a long shot that changes."""

    def __init__(self) -> None:
        self._candidates: list[KeyframeCandidate] = []
        self._recent_keyframes: deque[FrameThumbnail] = deque(maxlen=KEYFRAME_HISTORY_SIZE)
        self._has_changed = False
        self._animated_mask: BoolArray | None = None

    @property
    def is_empty(self) -> bool:
        return not self._candidates

    def add_candidate(self, candidate: KeyframeCandidate) -> list[KeyframeCandidate]:
        """Return the keyframes of the segment that `candidate` completes, if there is one."""
        self._candidates.append(candidate)
        self._animated_mask = candidate.animated_mask
        first = self._candidates[0]
        self._has_changed = self._has_changed or self._are_distinct(
            first.thumbnail, candidate.thumbnail
        )
        if len(self._candidates) > MAX_CANDIDATES:
            self._evict_candidate()
        if not self._has_changed or candidate.time_s - first.time_s < LONG_SHOT_MIN_DURATION_S:
            return []
        segment_end_s = candidate.time_s - (LONG_SHOT_MIN_DURATION_S - SEGMENT_DURATION_S)
        segment = [buffered for buffered in self._candidates if buffered.time_s <= segment_end_s]
        self._candidates = self._candidates[len(segment) :]
        self._has_changed = any(
            self._are_distinct(segment[-1].thumbnail, buffered.thumbnail)
            for buffered in self._candidates
        )
        return self._select_keyframes(segment, is_long_shot=True)

    def finish_shot(self) -> list[KeyframeCandidate]:
        """Return the keyframes among the remaining candidates."""
        if not self._candidates:
            return []
        return self._select_keyframes(self._candidates, is_long_shot=bool(self._recent_keyframes))

    def _evict_candidate(self) -> None:
        """Remove the interior candidate whose removal leaves the smallest gap in time."""
        times_s = [candidate.time_s for candidate in self._candidates]
        del self._candidates[
            min(
                range(1, len(times_s) - 1),
                key=lambda index: times_s[index + 1] - times_s[index - 1],
            )
        ]

    def _select_keyframes(
        self, segment: list[KeyframeCandidate], is_long_shot: bool
    ) -> list[KeyframeCandidate]:
        eligible = _exclude_flashes_and_fades(segment)
        middle_s = (segment[0].time_s + segment[-1].time_s) / 2
        middle = min(eligible, key=lambda candidate: abs(candidate.time_s - middle_s))
        outlier = _find_outlier_frame(eligible, middle) if is_long_shot else None
        keyframes = []
        for candidate in [middle, outlier] if outlier else [middle]:
            if all(
                self._are_distinct(candidate.thumbnail, recent) for recent in self._recent_keyframes
            ):
                self._recent_keyframes.append(candidate.thumbnail)
                keyframes.append(candidate)
        return sorted(keyframes, key=lambda keyframe: keyframe.time_s)

    def _are_distinct(self, first: FrameThumbnail, second: FrameThumbnail) -> bool:
        return compute_changed_fraction(first, second, self._animated_mask) >= MIN_CHANGED_FRACTION


def _exclude_flashes_and_fades(segment: list[KeyframeCandidate]) -> list[KeyframeCandidate]:
    """Return the normally exposed candidates, or all of `segment` if there are none."""
    brightnesses = [candidate.thumbnail.brightness for candidate in segment]
    min_brightness = FADE_BRIGHTNESS_RATIO * median(brightnesses)
    eligible = []
    for index, candidate in enumerate(segment):
        window_start = max(index - FLASH_WINDOW_SIZE // 2, 0)
        local_median = median(brightnesses[window_start : window_start + FLASH_WINDOW_SIZE])
        if min_brightness <= brightnesses[index] <= FLASH_BRIGHTNESS_RATIO * local_median:
            eligible.append(candidate)
    return eligible or segment


def _find_outlier_frame(
    segment: list[KeyframeCandidate], middle: KeyframeCandidate
) -> KeyframeCandidate | None:
    """Return the frame that differs most from the background, if `segment` is mostly static.

    An object that appears briefly can be absent from the middle frame.
    """
    for background in (middle, segment[0]):
        changed_fractions = [
            compute_changed_fraction(background.thumbnail, candidate.thumbnail)
            for candidate in segment
        ]
        if median(changed_fractions) < STATIC_MAX_CHANGED_FRACTION:
            return segment[changed_fractions.index(max(changed_fractions))]
    return None
