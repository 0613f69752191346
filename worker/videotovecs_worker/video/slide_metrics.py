"""Compares the gray samples of the slide detector, on a grid of square cells."""

from typing import NamedTuple, cast

import cv2
import numpy as np

from videotovecs.algorithms.types import BoolArray
from videotovecs_worker.video.frame import GrayImage

CELL_SIZE_PX = 8
GLYPH_MIN_LEVEL_DIFFERENCE = 32
GLYPH_MIN_BALANCE = 0.3
"""When one glyph replaces another, some pixels brighten and others darken. This is the lowest
ratio of the smaller count to the larger."""
TRANSLATION_MIN_CORRELATION = 0.85
"""Above this correlation at some offset, the two shapes are one object that has moved."""
MAX_STROKE_RADIUS_PX = 2
MAX_SOLID_FRACTION = 0.2
"""The largest share of a change of text that remains after an erosion by that radius."""

_NEIGHBORHOOD = np.ones((3, 3), np.uint8)


class CellRegion(NamedTuple):
    rows: slice
    columns: slice


def find_changed_cells(first: GrayImage, second: GrayImage, min_difference: int) -> BoolArray:
    """Return the cells in which a pixel differs by more than `min_difference` 8-bit levels."""
    difference = cv2.absdiff(first, second)
    height, width = difference.shape
    row_maxima = difference.reshape(-1, CELL_SIZE_PX, width).max(axis=1)
    changed = (row_maxima > min_difference).reshape(height // CELL_SIZE_PX, -1, CELL_SIZE_PX)
    return cast(BoolArray, changed.any(axis=2))


def compute_flat_fraction(image: GrayImage) -> float:
    """Return the fraction of pixels whose 3×3 neighborhood has a single level."""
    gradient = cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEIGHBORHOOD)
    return 1 - cv2.countNonZero(gradient) / gradient.size


def find_regions(cells: BoolArray) -> list[CellRegion]:
    """Return the bounding box of each group of adjacent `cells`."""
    _, _, statistics, _ = cv2.connectedComponentsWithStats(cells.view(np.uint8))
    return [
        CellRegion(slice(y, y + height), slice(x, x + width))
        for x, y, width, height, _ in statistics[1:].tolist()
    ]


def expand_regions(cells: BoolArray) -> BoolArray:
    """Return the filled bounding boxes of `cells`, after a dilation by one cell."""
    expanded = np.zeros_like(cells)
    if cells.any():
        for region in find_regions(cv2.dilate(cells.view(np.uint8), _NEIGHBORHOOD) > 0):
            expanded[region] = True
    return expanded


def is_stroke_change(first: GrayImage, second: GrayImage) -> bool:
    """Return whether the images differ in thin strokes, as text does, and not in solid areas."""
    changed = (cv2.absdiff(first, second) > GLYPH_MIN_LEVEL_DIFFERENCE).view(np.uint8)
    solid = cv2.erode(changed, _NEIGHBORHOOD, iterations=MAX_STROKE_RADIUS_PX)
    return cv2.countNonZero(solid) <= MAX_SOLID_FRACTION * cv2.countNonZero(changed)


def is_glyph_replacement(first: GrayImage, second: GrayImage, region: CellRegion) -> bool:
    """Return whether one shape replaces another in `region`, unlike a moving pointer."""
    patches = _crop_region(first, region), _crop_region(second, region)
    if min(map(np.ptp, patches)) < GLYPH_MIN_LEVEL_DIFFERENCE:
        return False
    difference = np.subtract(*patches, dtype=np.int16)
    fewer, more = sorted(
        np.count_nonzero(sign * difference > GLYPH_MIN_LEVEL_DIFFERENCE) for sign in (1, -1)
    )
    return bool(fewer >= GLYPH_MIN_BALANCE * more) and not is_translation(first, second, region)


def is_translation(first: GrayImage, second: GrayImage, region: CellRegion) -> bool:
    """Return whether `region` contains the same object in both images, at different positions."""
    first, second = _crop_region(first, region), _crop_region(second, region)
    if np.ptp(first) < GLYPH_MIN_LEVEL_DIFFERENCE:
        return False
    padding = max(second.shape)
    padded = np.pad(second, padding, constant_values=int(np.median(second)))
    correlations = cv2.matchTemplate(padded, first, cv2.TM_CCOEFF_NORMED)
    correlations[padding, padding] = 0  # Unchanged neighbors match at offset 0.
    return bool(correlations.max() >= TRANSLATION_MIN_CORRELATION)


def _crop_region(image: GrayImage, region: CellRegion) -> GrayImage:
    rows, columns = (slice(span.start * CELL_SIZE_PX, span.stop * CELL_SIZE_PX) for span in region)
    return image[rows, columns]
