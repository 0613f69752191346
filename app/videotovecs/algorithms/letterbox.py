"""Detection of letterbox and pillarbox bars."""

from typing import NamedTuple

import cv2
import numpy as np

from videotovecs.algorithms.types import BoolArray, RgbImage

MAX_BAR_LEVEL = 20
"""In 8-bit gray levels. A brighter pixel is always content."""
MIN_BAR_LEVEL = 2
"""In 8-bit gray levels. A pixel at or below it is never content, which allows for codec noise."""
HIGHLIGHT_QUANTILE = 0.98
"""The quantile of the gray levels that measures the image's brightness, ignoring outliers."""
HIGHLIGHT_TO_BAR_RATIO = 8
"""The threshold is the highlight level divided by this, so dark content is not taken for a bar."""
QUANTILE_STRIDE_PX = 4
"""The quantile is estimated on a subsampled image, for speed."""
MAX_NOISE_FRACTION = 0.02
"""Of the pixels in a line of a bar, the fraction that may exceed the threshold."""
MIN_EDGE_FRACTION = 0.4
"""Of the pixels in a line next to a bar, the fraction that must be content for a straight edge."""
EDGE_DEPTH_PX = 4
"""The number of lines searched for that edge, because scaling blurs it."""
MIN_CONTENT_FRACTION = 0.25
"""Of an axis. A smaller content range is a bright object on a dark background."""


class ContentRegion(NamedTuple):
    """The part of an image inside its bars. It can index the image."""

    rows: slice
    columns: slice


def find_content_region(image: RgbImage) -> ContentRegion:
    """Return the rows and columns of `image`, (height, width, 3), that are not black bars."""
    gray = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    subsampled = gray[::QUANTILE_STRIDE_PX, ::QUANTILE_STRIDE_PX]
    highlight_level = np.quantile(subsampled, HIGHLIGHT_QUANTILE)
    threshold = np.clip(highlight_level / HIGHLIGHT_TO_BAR_RATIO, MIN_BAR_LEVEL, MAX_BAR_LEVEL)
    content_mask = gray > threshold
    rows, columns = _find_content_range(content_mask), _find_content_range(content_mask.T)
    return ContentRegion(
        _exclude_bars(content_mask[:, columns], rows), _exclude_bars(content_mask[rows].T, columns)
    )


def _find_content_range(content_mask: BoolArray) -> slice:
    """Return the range from the first to the last line with content, or all lines if none has."""
    lines = np.flatnonzero(content_mask.mean(axis=1) > MAX_NOISE_FRACTION)
    return slice(int(lines[0]), int(lines[-1]) + 1) if len(lines) else slice(0, len(content_mask))


def _exclude_bars(content_mask: BoolArray, content_range: slice) -> slice:
    """Return the lines of `content_mask`, (lines, pixels), that are not bars.

    A dark margin outside `content_range` is a bar only if it ends in a straight edge. Otherwise
    it is dark content, such as a night sky.
    """
    line_count = len(content_mask)
    if content_range.stop - content_range.start < MIN_CONTENT_FRACTION * line_count:
        return slice(0, line_count)
    fractions = content_mask[content_range].mean(axis=1)
    start_margin, end_margin = content_range.start, line_count - content_range.stop
    start_bar = start_margin if fractions[:EDGE_DEPTH_PX].max() >= MIN_EDGE_FRACTION else 0
    end_bar = end_margin if fractions[-EDGE_DEPTH_PX:].max() >= MIN_EDGE_FRACTION else 0
    return slice(
        start_bar or _infer_opposite_bar(end_bar, start_margin),
        line_count - (end_bar or _infer_opposite_bar(start_bar, end_margin)),
    )


def _infer_opposite_bar(bar_px: int, opposite_margin_px: int) -> int:
    """Return the size of a bar whose edge is hidden by dark content, assuming symmetric bars."""
    return min(bar_px, opposite_margin_px) if opposite_margin_px >= bar_px - EDGE_DEPTH_PX else 0
