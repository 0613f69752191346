"""Detects changes of slide or screen content, which are too fine to show in a thumbnail.

Each sample is a gray image, divided into square cells. It is compared with a reference image of
the current slide, in the cells that have stopped changing. Cells that change repeatedly, as those
of a clock or of a presenter's inset do, are "animated" and are excluded.
"""

from typing import NamedTuple, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.types import BoolArray
from videotovecs_worker.video.frame import Frame, FrameSize, GrayImage
from videotovecs_worker.video.slide_metrics import (
    CELL_SIZE_PX,
    CellRegion,
    compute_flat_fraction,
    expand_regions,
    find_changed_cells,
    find_regions,
    is_glyph_replacement,
    is_stroke_change,
    is_translation,
)
from videotovecs_worker.video.thumbnail import THUMBNAIL_SIZE_PX, FrameThumbnail

SAMPLE_SIZE = FrameSize(width=320, height=192)
GRID_SHAPE = (SAMPLE_SIZE.height // CELL_SIZE_PX, SAMPLE_SIZE.width // CELL_SIZE_PX)
SAMPLE_INTERVAL_S = 0.35
"""Measured from the start of the last sampled frame to the end of the next."""

STATIC_MAX_LEVEL_DIFFERENCE = 2
MIN_STATIC_FRACTION = 0.5
MAX_MOTION_DURATION_S = 1.3
"""Sampling is suspended once fewer than MIN_STATIC_FRACTION of the thumbnail's pixels have been
static for this long. Footage from a moving camera then costs almost nothing."""

MOTION_MIN_LEVEL_DIFFERENCE = 16
CHANGE_MIN_LEVEL_DIFFERENCE = 32
"""Between consecutive samples, and from the reference. Both exceed compression artifacts."""
SETTLING_DURATION_S = 0.8
"""A cell is settled once it has been displayed without motion for this long."""
MAX_UNSETTLED_FRACTION = 0.03
"""The cells that a pointer covers. With more in motion, a transition or scroll is in progress."""

ANIMATED_MIN_ACTIVITY = 2.5
ACTIVITY_INTERVAL_S = 0.9
ACTIVITY_HALF_LIFE_S = 30.0
"""A cell's activity increases by 1 for each interval with motion, and decays exponentially."""
MAX_ANIMATED_FRACTION = 0.25
"""With a larger animated area, the video is footage and not a slide with an inset."""
MAX_LOCAL_MOTION_FRACTION = 0.3
"""Motion in a larger region is a scroll or a transition, and does not count as activity."""

MIN_FLAT_FRACTION = 0.5
"""Rendered content has at least this fraction of pixels in areas of exactly one color."""
MAX_PHOTOGRAPH_CHANGE_FRACTION = 0.4
"""In other images, a change of more cells is one of lighting or of camera position."""
MAX_TRANSITION_DURATION_S = 0.9
"""From the first to the last sample with motion, so a transition can last a sample longer."""
MIN_GRADUAL_CHANGE_FRACTION = 0.1
"""A slower change, such as typing, starts a new slide once it covers this fraction of the cells."""
MIN_GLYPH_DURATION_S = 1.5
"""A single character that is replaced sooner than this belongs to a clock or a counter."""
MAX_POINTER_SIDE_CELLS = 4
MAX_CLOCK_SHAPE = (4, 10)
EDGE_ROW_COUNT = 2
"""In cells. Clocks and page numbers lie in a corner, or in the top or bottom rows."""


class SlideChange(NamedTuple):
    """The new slide first appears after `start_s`, and no later than `end_s`."""

    start_s: float
    end_s: float


class SlideDetector:
    def __init__(self) -> None:
        self.animated_mask: BoolArray | None = None
        """The thumbnail pixels of insets and clocks, if the last sample is a slide that has any."""
        self._tracker: _SlideTracker | None = None
        self._previous_thumbnail: FrameThumbnail | None = None
        self._last_static_time_s = -float("inf")

    def process_frame(
        self, frame: Frame, thumbnail: FrameThumbnail, end_s: float
    ) -> SlideChange | None:
        """Return the change that `frame`, which is displayed until `end_s`, confirms."""
        previous = self._previous_thumbnail
        if previous and end_s - previous.time_s < SAMPLE_INTERVAL_S:
            return None
        self._previous_thumbnail = thumbnail
        is_long_frame = end_s - frame.time_s >= SETTLING_DURATION_S
        if is_long_frame or (previous and _is_mostly_static(previous, thumbnail)):
            self._last_static_time_s = frame.time_s
        if frame.time_s - self._last_static_time_s > MAX_MOTION_DURATION_S:
            self._tracker = self.animated_mask = None
            return None
        image = frame.buffer.create_gray_image(SAMPLE_SIZE)
        if self._tracker is None:
            self._tracker = _SlideTracker(image, frame.time_s)
            return None
        change = self._tracker.process_sample(image, frame.time_s, end_s)
        self.animated_mask = self._tracker.create_animated_mask()
        return change


class _SlideTracker:
    """The state of one run of mostly static samples. Its arrays have the shape `GRID_SHAPE`."""

    def __init__(self, image: GrayImage, time_s: float) -> None:
        self._image = self._reference = image
        self._time_s = self._slide_start_s = time_s
        self._first_motion_s = np.full(GRID_SHAPE, np.inf)
        """The time of each cell's first motion since the reference."""
        self._before_motion_s = np.full(GRID_SHAPE, -np.inf)
        self._last_motion_s = np.full(GRID_SHAPE, -np.inf)
        """The times of the samples before and after each cell's last motion."""
        self._activity = np.zeros(GRID_SHAPE)
        self._last_activity_s = np.full(GRID_SHAPE, -np.inf)
        self._animated: BoolArray = np.zeros(GRID_SHAPE, bool)
        self._pending: BoolArray = np.zeros(GRID_SHAPE, bool)
        """The cells whose last motion has not been evaluated."""
        self._pointer: BoolArray = np.zeros(GRID_SHAPE, bool)
        """The cells of the last motion that was not a change of slide."""

    def process_sample(self, image: GrayImage, time_s: float, end_s: float) -> SlideChange | None:
        self._record_motion(image, time_s)
        unsettled = end_s - self._last_motion_s < SETTLING_DURATION_S
        newly_settled = self._pending & ~unsettled & ~self._animated
        if not newly_settled.any():
            return None
        moving = unsettled & ~self._animated
        if moving.mean() > MAX_UNSETTLED_FRACTION:
            return None
        self._pending &= unsettled
        if self._animated.mean() > MAX_ANIMATED_FRACTION:
            self._replace_reference()
            return None
        changed = find_changed_cells(self._reference, image, CHANGE_MIN_LEVEL_DIFFERENCE)
        changed &= ~unsettled & ~self._animated
        if not self._is_new_slide(changed, newly_settled, moving):
            if (changed & newly_settled).any():
                self._pointer = newly_settled
            return None
        cells = changed & newly_settled
        previous_duration_s = np.median(self._first_motion_s[cells]) - self._slide_start_s
        self._activity[newly_settled | changed] = 0
        self._replace_reference()
        self._slide_start_s = float(np.median(self._last_motion_s[cells]))
        if (
            previous_duration_s < SETTLING_DURATION_S
        ):  # The reference was a frame of moving footage.
            return None
        return SlideChange(float(np.median(self._before_motion_s[cells])), self._slide_start_s)

    def create_animated_mask(self) -> BoolArray | None:
        if not 0 < self._animated.mean() <= MAX_ANIMATED_FRACTION or not _is_flat(self._image):
            return None
        size = (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX)
        return cv2.resize(self._animated.view(np.uint8), size) > 0

    def _record_motion(self, image: GrayImage, time_s: float) -> None:
        motion = find_changed_cells(self._image, image, MOTION_MIN_LEVEL_DIFFERENCE)
        self._activity *= 0.5 ** ((time_s - self._time_s) / ACTIVITY_HALF_LIFE_S)
        if motion.any():
            self._pending |= motion
            self._first_motion_s[motion] = np.minimum(self._first_motion_s[motion], time_s)
            self._before_motion_s[motion], self._last_motion_s[motion] = self._time_s, time_s
            if expand_regions(motion).mean() <= MAX_LOCAL_MOTION_FRACTION:
                active = motion & (time_s - self._last_activity_s >= ACTIVITY_INTERVAL_S)
                self._activity[active] += 1
                self._last_activity_s[active] = time_s
            self._animated = expand_regions(self._activity >= ANIMATED_MIN_ACTIVITY)
        self._image, self._time_s = image, time_s

    def _is_new_slide(
        self, changed: BoolArray, newly_settled: BoolArray, moving: BoolArray
    ) -> bool:
        cells = changed & newly_settled
        if not cells.any():
            return False
        is_flat = _is_flat(self._image) and _is_flat(self._reference)
        if is_flat and changed.mean() >= MIN_GRADUAL_CHANGE_FRACTION:
            return True
        # A step is a change between two consecutive samples, with no other motion around it.
        is_step = not moving.any() and np.ptp(self._last_motion_s[newly_settled]) == 0
        if not is_flat and not (is_step and self._is_change_on_photograph(cells, newly_settled)):
            return False
        regions = [region for region in find_regions(cells) if not self._is_clock(region)]
        if any(self._is_text_change(region, cells, moving) for region in regions):
            return True
        age_s = self._last_motion_s[cells].max() - self._slide_start_s
        return bool(
            is_flat
            and is_step
            and regions
            and age_s >= MIN_GLYPH_DURATION_S
            and not any(self._pointer[region].any() for region in regions)
            and all(is_glyph_replacement(self._reference, self._image, box) for box in regions)
        )

    def _is_change_on_photograph(self, cells: BoolArray, newly_settled: BoolArray) -> bool:
        """Return whether `cells` are text, and the only change in a still image."""
        return bool(
            (self._first_motion_s[cells] == self._last_motion_s[cells]).all()
            and is_stroke_change(self._reference, self._image)
            and newly_settled.mean() <= MAX_PHOTOGRAPH_CHANGE_FRACTION
            and self._animated.mean() <= MAX_UNSETTLED_FRACTION
        )

    def _is_text_change(self, region: CellRegion, cells: BoolArray, moving: BoolArray) -> bool:
        """Return whether `region` is larger than a pointer and has changed all at once."""
        region_cells = cells[region]
        side_cells = max(region_cells.shape)
        if side_cells <= MAX_POINTER_SIDE_CELLS or (
            side_cells <= 2 * MAX_POINTER_SIDE_CELLS
            and is_translation(self._reference, self._image, region)
        ):
            return False
        if region_cells.size <= 2 * moving.sum() and expand_regions(moving)[region].any():
            return False  # It is a small part of a motion that continues.
        start_s = np.median(self._first_motion_s[region][region_cells])
        end_s = np.median(self._last_motion_s[region][region_cells])
        return bool(end_s - start_s <= MAX_TRANSITION_DURATION_S)

    def _is_clock(self, region: CellRegion) -> bool:
        """Return whether `region` is small, and is in the margin or beside animated cells."""
        rows, columns = region
        height, width = self._animated[region].shape
        row_extent = min(rows.stop, GRID_SHAPE[0] - rows.start)
        column_extent = min(columns.stop, GRID_SHAPE[1] - columns.start)
        max_height, max_width = MAX_CLOCK_SHAPE
        is_in_corner = row_extent <= max_height and column_extent <= max_width
        is_on_edge = row_extent <= EDGE_ROW_COUNT and width <= MAX_POINTER_SIDE_CELLS
        is_beside_animation = (
            height <= max_height
            and width <= MAX_POINTER_SIDE_CELLS
            and expand_regions(self._animated)[region].any()
        )
        return bool(is_in_corner or is_on_edge or is_beside_animation)

    def _replace_reference(self) -> None:
        self._reference = self._image
        self._first_motion_s.fill(np.inf)


def _is_flat(image: GrayImage) -> bool:
    return compute_flat_fraction(image) >= MIN_FLAT_FRACTION


def _is_mostly_static(first: FrameThumbnail, second: FrameThumbnail) -> bool:
    difference = cast(NDArray[np.uint8], cv2.absdiff(first.image, second.image))
    static_count = np.count_nonzero(difference <= STATIC_MAX_LEVEL_DIFFERENCE)
    return bool(static_count >= MIN_STATIC_FRACTION * difference.size)
