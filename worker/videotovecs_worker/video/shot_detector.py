"""Detects hard cuts, fades, dissolves and wipes in a sequence of frame thumbnails.

Blank frames do not form a shot. They only count as a gap before the next non-blank frame.
A frame distance is the sum of the structural distance and the histogram distance.
"""

from bisect import bisect_left
from dataclasses import dataclass
from enum import IntEnum

from videotovecs_worker.video.frame_metrics import (
    compute_histogram_distance,
    compute_structural_distance,
    is_noise_dominant,
)
from videotovecs_worker.video.gradual_transitions import find_wipe_center, score_dissolve
from videotovecs_worker.video.slide_detector import SlideChange
from videotovecs_worker.video.thumbnail import FrameThumbnail

MIN_SHOT_DURATION_S = 0.5
"""Cuts closer together than this are merged, unless they separate three unrelated shots."""
RAPID_CUT_MIN_SPACING_S = 0.09
RAPID_CUT_MIN_DISTANCE = 0.9
"""Hard cuts that both have this frame distance need only that spacing."""
CUT_THRESHOLD = 0.47
"""The margin by which the frame distance at a hard cut exceeds the motion level around it."""
MOTION_WINDOW_S = 0.4
"""The motion level is estimated over this duration on each side of a frame."""
MOTION_QUANTILE = 0.7
"""Above the median, because animation and pulldown repeat frames, whose distance is 0."""
MAX_FLASH_DURATION_S = 0.15
"""A change that reverts within this duration is a flash, not a cut."""

MIN_BLANK_GAP_S = 0.4
"""Blank frames of this duration end a shot, even if the same content follows."""
FADE_WINDOW_S = 0.7
FADE_CONTRAST_RATIO = 0.4
"""In a fade, the contrast beside the gap is below this ratio of that FADE_WINDOW_S from it."""

DISSOLVE_HALF_WINDOWS_S = (0.35, 0.7, 1.1)
"""The offsets before and after a frame at which to test for dissolves of different durations."""
DISSOLVE_INTERVAL_S = 0.06
WIPE_HALF_WINDOW_S = 1.1
WIPE_INTERVAL_S = 0.45
"""A gradual transition matches at many consecutive frames, so only some of them are tested."""
GRADUAL_MIN_SPACING_S = 1.0
"""The minimum time between a gradual transition and any other boundary."""

MAX_NEIGHBOR_OFFSET_S = 1.6
"""Frames further apart, as in a slide show, carry no information about each other's motion."""
CONTEXT_WINDOW_S = 1.2
CONTEXT_WINDOW_FRAMES = 3
"""A frame is evaluated once both this many frames and CONTEXT_WINDOW_S follow it."""


@dataclass(frozen=True)
class _BufferedFrame:
    thumbnail: FrameThumbnail
    distance: float
    """The frame distance from the previous non-blank frame."""
    blank_gap_s: float
    """The duration of the blank frames immediately before this one."""


class _BoundaryKind(IntEnum):
    """Of two boundaries that are merged, the kind with the higher value takes precedence."""

    SLIDE_CHANGE = 0
    GRADUAL = 1
    HARD = 2
    """A cut or a fade."""


@dataclass(frozen=True)
class _Boundary:
    time_s: float
    kind: _BoundaryKind
    score: float = 0.0
    rapid_cut_frames: tuple[FrameThumbnail, FrameThumbnail] | None = None
    """The frames on both sides of a hard cut of at least `RAPID_CUT_MIN_DISTANCE`."""

    @property
    def min_spacing_s(self) -> float:
        """The time after which no later boundary can be merged with this one."""
        return MIN_SHOT_DURATION_S if self.kind == _BoundaryKind.HARD else GRADUAL_MIN_SPACING_S

    def is_separate_from(self, earlier: "_Boundary") -> bool:
        spacing_s = self.time_s - earlier.time_s
        if self.kind != earlier.kind:
            return spacing_s >= GRADUAL_MIN_SPACING_S
        if spacing_s >= self.min_spacing_s:
            return True
        if not self.rapid_cut_frames or not earlier.rapid_cut_frames:
            return False
        (before, first_frame), (last_frame, after) = earlier.rapid_cut_frames, self.rapid_cut_frames
        # A single frame is part of a transition. If the first shot resumes, it was only occluded.
        return (
            spacing_s >= RAPID_CUT_MIN_SPACING_S
            and first_frame is not last_frame
            and _compute_frame_distance(before, after) >= RAPID_CUT_MIN_DISTANCE
        )


class ShotDetector:
    """A streaming detector. It buffers only the context window around the next frame."""

    def __init__(self) -> None:
        self._frames: list[_BufferedFrame] = []
        self._next_index = 1
        """The index in `_frames` of the first frame that has not been evaluated."""
        self._pending_boundary: _Boundary | None = None
        self._last_boundary = _Boundary(0.0, _BoundaryKind.HARD)
        """The start of the current shot."""
        self._last_dissolve_test_s = self._last_wipe_test_s = -float("inf")
        self._wipe_time_s = float("inf")
        """The center of a wipe that lies after the last evaluated frame."""
        self._blank_start_s: float | None = None
        self._slide_change_times_s: list[float] = []

    @property
    def finalized_until_s(self) -> float:
        """Every cut before this time has been returned."""
        if self._pending_boundary:
            return self._pending_boundary.time_s
        return self._get_thumbnail(self._next_index - 1).time_s if self._frames else 0.0

    def add_slide_change(self, change: SlideChange) -> None:
        """Add a cut at the frame within `change` that differs most from the previous one."""
        frames = [
            frame
            for frame in self._frames
            if change.start_s < frame.thumbnail.time_s <= change.end_s
        ]
        frame = max(frames, key=lambda frame: frame.distance, default=None)
        self._slide_change_times_s.append(frame.thumbnail.time_s if frame else change.end_s)

    def process_frame(self, thumbnail: FrameThumbnail) -> list[float]:
        """Return the times of the cuts that become final with `thumbnail`."""
        blank_start_s = thumbnail.time_s if self._blank_start_s is None else self._blank_start_s
        self._blank_start_s = blank_start_s if thumbnail.is_blank else None
        if thumbnail.is_blank:
            return []
        if self._frames:
            distance = _compute_frame_distance(self._get_thumbnail(-1), thumbnail)
        else:
            distance = 0.0
            self._last_boundary = _Boundary(thumbnail.time_s, _BoundaryKind.HARD)
        self._frames.append(_BufferedFrame(thumbnail, distance, thumbnail.time_s - blank_start_s))
        cut_times_s = self._evaluate_frames(self._find_context_start(len(self._frames) - 1))
        expired_count = self._find_context_start(self._next_index - 1)
        del self._frames[:expired_count]
        self._next_index -= expired_count
        return cut_times_s

    def finish_video(self, end_s: float) -> list[float]:
        """Return the times of the remaining cuts of a video that ends at `end_s`."""
        cut_times_s = self._evaluate_frames(len(self._frames))
        pending = self._pending_boundary
        if pending and end_s - pending.time_s >= MIN_SHOT_DURATION_S:
            cut_times_s.append(pending.time_s)
        return cut_times_s

    def _evaluate_frames(self, stop_index: int) -> list[float]:
        """Evaluate the frames before `stop_index`, and return the cut times that become final."""
        cut_times_s = []
        for index in range(self._next_index, stop_index):
            boundary = self._detect_boundary(index)
            pending = self._pending_boundary
            if pending and (
                self._get_thumbnail(index).time_s - pending.time_s >= pending.min_spacing_s
                or (boundary and boundary.is_separate_from(pending))
            ):
                cut_times_s.append(pending.time_s)
                self._last_boundary, self._pending_boundary = pending, None
            if boundary:
                self._update_pending_boundary(boundary)
        self._next_index = max(self._next_index, stop_index)
        return cut_times_s

    def _update_pending_boundary(self, boundary: _Boundary) -> None:
        """Apply non-maximum suppression, so that each transition produces one cut."""
        if not boundary.is_separate_from(self._last_boundary):
            return
        pending = self._pending_boundary
        if pending is None or (boundary.kind, boundary.score) > (pending.kind, pending.score):
            self._pending_boundary = boundary

    def _detect_boundary(self, index: int) -> _Boundary | None:
        slide_boundary = self._pop_slide_change(self._get_thumbnail(index).time_s)
        wipe_boundary = self._detect_wipe(index)
        boundary = self._detect_fade(index) or self._detect_hard_cut(index)
        if boundary and not is_noise_dominant(*self._get_surrounding_thumbnails(index)):
            return boundary
        return wipe_boundary or self._detect_dissolve(index) or slide_boundary

    def _pop_slide_change(self, time_s: float) -> _Boundary | None:
        if not self._slide_change_times_s or self._slide_change_times_s[0] > time_s:
            return None
        del self._slide_change_times_s[0]
        return _Boundary(time_s, _BoundaryKind.SLIDE_CHANGE)

    def _detect_fade(self, index: int) -> _Boundary | None:
        """Detect the end of a blank gap that is long or, unlike a flash, gradual on both sides."""
        frame = self._frames[index]
        if not frame.blank_gap_s:
            return None
        is_gradual = all(
            self._get_thumbnail(edge_index).contrast
            < FADE_CONTRAST_RATIO * self._get_neighbor_thumbnail(edge_index, offset_s).contrast
            for edge_index, offset_s in ((index - 1, -FADE_WINDOW_S), (index, FADE_WINDOW_S))
        )
        if frame.blank_gap_s < MIN_BLANK_GAP_S and not is_gradual:
            return None
        return _Boundary(frame.thumbnail.time_s, _BoundaryKind.HARD, score=float("inf"))

    def _detect_hard_cut(self, index: int) -> _Boundary | None:
        """Detect a frame distance above the adaptive threshold that is not caused by a flash."""
        frame = self._frames[index]
        motion_start = self._find_neighbor_index(index, -MOTION_WINDOW_S, CONTEXT_WINDOW_FRAMES)
        motion_end = self._find_neighbor_index(index, MOTION_WINDOW_S, CONTEXT_WINDOW_FRAMES)
        threshold = CUT_THRESHOLD + max(
            _estimate_motion_level(self._frames[motion_start:index]),
            _estimate_motion_level(self._frames[index + 1 : motion_end + 1]),
        )
        if frame.distance < threshold:
            return None
        flash_start = self._find_neighbor_index(index - 1, -MAX_FLASH_DURATION_S)
        flash_end = self._find_neighbor_index(index, MAX_FLASH_DURATION_S)
        if any(
            _compute_frame_distance(before.thumbnail, after.thumbnail) < threshold
            for before in self._frames[flash_start:index]
            for after in self._frames[index : flash_end + 1]
        ):
            return None
        is_strong = frame.distance >= RAPID_CUT_MIN_DISTANCE
        rapid_cut_frames = (self._get_thumbnail(index - 1), frame.thumbnail) if is_strong else None
        return _Boundary(
            frame.thumbnail.time_s, _BoundaryKind.HARD, frame.distance, rapid_cut_frames
        )

    def _detect_dissolve(self, index: int) -> _Boundary | None:
        """Detect a frame that is an equal blend of two unrelated frames before and after it."""
        middle = self._get_thumbnail(index)
        if middle.time_s - self._last_dissolve_test_s < DISSOLVE_INTERVAL_S:
            return None
        self._last_dissolve_test_s = middle.time_s
        scores = []
        for half_window_s in DISSOLVE_HALF_WINDOWS_S:
            first = self._get_neighbor_thumbnail(index, -half_window_s)
            last = self._get_neighbor_thumbnail(index, half_window_s)
            if (score := score_dissolve(first, middle, last)) and not is_noise_dominant(
                first, last
            ):
                scores.append(score)
        return _Boundary(middle.time_s, _BoundaryKind.GRADUAL, max(scores)) if scores else None

    def _detect_wipe(self, index: int) -> _Boundary | None:
        """Search for a wipe at intervals, and return its boundary once `index` is at its center."""
        time_s = self._get_thumbnail(index).time_s
        if time_s - self._last_wipe_test_s >= WIPE_INTERVAL_S:
            self._last_wipe_test_s = time_s
            start = self._find_neighbor_index(index, -WIPE_HALF_WINDOW_S)
            end = self._find_neighbor_index(index, WIPE_HALF_WINDOW_S)
            center = find_wipe_center([frame.thumbnail for frame in self._frames[start : end + 1]])
            if center is not None and start + center >= index:
                self._wipe_time_s = self._get_thumbnail(start + center).time_s
        if time_s < self._wipe_time_s:
            return None
        self._wipe_time_s = float("inf")
        return _Boundary(time_s, _BoundaryKind.GRADUAL, score=1.0)

    def _get_thumbnail(self, index: int) -> FrameThumbnail:
        return self._frames[index].thumbnail

    def _get_surrounding_thumbnails(self, index: int) -> tuple[FrameThumbnail, FrameThumbnail]:
        """Return the frames on both sides of a cut at `index`, outside its fade if it has one."""
        if not self._frames[index].blank_gap_s:
            return self._get_thumbnail(index - 1), self._get_thumbnail(index)
        before = self._get_neighbor_thumbnail(index - 1, -FADE_WINDOW_S)
        return before, self._get_neighbor_thumbnail(index, FADE_WINDOW_S)

    def _get_neighbor_thumbnail(self, index: int, offset_s: float) -> FrameThumbnail:
        return self._get_thumbnail(self._find_neighbor_index(index, offset_s))

    def _find_context_start(self, index: int) -> int:
        return self._find_neighbor_index(index, -CONTEXT_WINDOW_S, CONTEXT_WINDOW_FRAMES)

    def _find_neighbor_index(self, index: int, offset_s: float, min_frame_count: int = 1) -> int:
        """Return the index of the furthest frame within the signed `offset_s` of frame `index`.

        At low frame rates the range is extended to `min_frame_count` frames, but not beyond
        `MAX_NEIGHBOR_OFFSET_S`.
        """
        if offset_s < 0:
            min_index = self._bisect_frames(index, -MAX_NEIGHBOR_OFFSET_S)
            extended_index = max(index - min_frame_count, min_index)
            return min(self._bisect_frames(index, offset_s), extended_index)
        max_index = self._bisect_frames(index, MAX_NEIGHBOR_OFFSET_S) - 1
        extended_index = min(index + min_frame_count, max_index)
        return max(self._bisect_frames(index, offset_s) - 1, extended_index)

    def _bisect_frames(self, index: int, offset_s: float) -> int:
        """Return the index of the first frame at or after the time of `index` plus `offset_s`."""
        time_s = self._get_thumbnail(index).time_s + offset_s
        return bisect_left(self._frames, time_s, key=lambda frame: frame.thumbnail.time_s)


def _compute_frame_distance(first: FrameThumbnail, second: FrameThumbnail) -> float:
    structural_distance = compute_structural_distance(first, second, compensate_motion=True)
    return structural_distance + compute_histogram_distance(first, second)


def _estimate_motion_level(frames: list[_BufferedFrame]) -> float:
    """Return the `MOTION_QUANTILE` of the frame distances, or 0 if `frames` is empty."""
    distances = sorted(frame.distance for frame in frames)
    return distances[round(MOTION_QUANTILE * (len(frames) - 1))] if frames else 0.0
