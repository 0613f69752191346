"""Tests whether a window of thumbnails is centered on a dissolve or contains a wipe."""

from collections.abc import Sequence

import cv2
import numpy as np

from videotovecs_worker.video.frame_metrics import (
    compute_blend_error,
    compute_histogram_distance,
    compute_structural_distance,
)
from videotovecs_worker.video.thumbnail import THUMBNAIL_SIZE_PX, FrameThumbnail

UNRELATED_MIN_DISTANCE = 0.9
"""The frame distance from which the two ends of a window belong to different shots."""
DISSOLVE_MAX_BLEND_ERROR = 0.85
"""Below 1, the blend error of ordinary motion."""
RECOLORED_MIN_HISTOGRAM_DISTANCE = 0.5
EXACT_BLEND_MAX_ERROR = 0.6
"""A static overlay lowers the structural distance. A nearly exact blend therefore needs only this
histogram distance."""
RECOLORED_MIN_STRUCTURAL_DISTANCE = 0.05
RECOLORED_MIN_CONTRAST_RATIO = 0.6
"""These two exclude a fade or a change of lighting, which is also an exact blend."""

WIPE_MIN_FRAME_COUNT = 8
WIPE_MIN_LEVEL_DIFFERENCE = 12
WIPE_MIN_CHANGED_FRACTION = 0.6
"""A wipe changes at least this fraction of the pixels by that many 8-bit levels."""
WIPE_MIN_SPREAD_FRAMES = 3
"""The interquartile range of the frames at which pixels switch. It is 0 for a hard cut."""
WIPE_MAX_STEP_FRACTION = 0.25
"""The largest share of the pixels that switch in one frame."""
WIPE_MAX_RELATIVE_RESIDUAL = 0.15
"""A pixel follows the edge if it switches within this fraction of the spread from the fit."""
WIPE_MIN_INLIER_FRACTION = 0.6
WIPE_FIT_ITERATION_COUNT = 4

_X, _Y = np.mgrid[-1 : 1 : THUMBNAIL_SIZE_PX * 1j, -1 : 1 : THUMBNAIL_SIZE_PX * 1j]
_EDGE_BASIS = np.dstack([np.ones_like(_X), _X, _Y, np.abs(_X), np.abs(_Y), np.hypot(_X, _Y)])
"""Linear combinations of these describe straight, diagonal, barn door and iris wipes."""


def score_dissolve(
    first: FrameThumbnail, middle: FrameThumbnail, last: FrameThumbnail
) -> float | None:
    """Return a score from 0 to 1 if `middle` is an equal blend of two unrelated frames."""
    if _are_unrelated(first, last):
        max_error = DISSOLVE_MAX_BLEND_ERROR
    elif _are_recolored(first, last):
        max_error = EXACT_BLEND_MAX_ERROR
    else:
        return None
    error = compute_blend_error(first, middle, last)
    return 1 - error if error < max_error else None


def find_wipe_center(thumbnails: Sequence[FrameThumbnail]) -> int | None:
    """Return the index at which a wipe in `thumbnails` is half complete, if they contain one.

    In a wipe, the time of each pixel's largest change is a simple function of its position.
    """
    first, last = thumbnails[0], thumbnails[-1]
    if len(thumbnails) < WIPE_MIN_FRAME_COUNT or not _are_unrelated(first, last):
        return None
    difference = cv2.cvtColor(cv2.absdiff(first.image, last.image), cv2.COLOR_RGB2GRAY)
    changed = difference > WIPE_MIN_LEVEL_DIFFERENCE
    box = first.content_box
    if changed.sum() < WIPE_MIN_CHANGED_FRACTION * (box.x1 - box.x0) * (box.y1 - box.y0):
        return None
    images = np.concatenate([thumbnail.image for thumbnail in thumbnails])
    steps = cv2.absdiff(images[THUMBNAIL_SIZE_PX:], images[:-THUMBNAIL_SIZE_PX])
    gray_steps = cv2.cvtColor(steps, cv2.COLOR_RGB2GRAY).reshape(-1, *changed.shape)
    switch_indexes = gray_steps.argmax(axis=0)[changed] + 1
    lower, center, upper = np.sort(switch_indexes)[np.arange(1, 4) * len(switch_indexes) // 4]
    if upper - lower < WIPE_MIN_SPREAD_FRAMES or np.bincount(
        switch_indexes
    ).max() > WIPE_MAX_STEP_FRACTION * len(switch_indexes):
        return None
    basis = _EDGE_BASIS[changed]
    residuals = np.ones(len(basis))
    for _ in range(WIPE_FIT_ITERATION_COUNT):  # Iteratively reweighted least squares.
        weighted_basis = basis.T / np.maximum(residuals, 1) ** 2
        coefficients = np.linalg.lstsq(weighted_basis @ basis, weighted_basis @ switch_indexes)[0]
        residuals = np.abs(basis @ coefficients - switch_indexes)
    max_residual = max(WIPE_MAX_RELATIVE_RESIDUAL * (upper - lower), 1)
    inlier_fraction = (residuals <= max_residual).mean()
    return int(center) if inlier_fraction >= WIPE_MIN_INLIER_FRACTION else None


def _are_recolored(first: FrameThumbnail, second: FrameThumbnail) -> bool:
    if compute_histogram_distance(first, second) < RECOLORED_MIN_HISTOGRAM_DISTANCE:
        return False
    structural_distance = compute_structural_distance(first, second, compensate_motion=False)
    lower, higher = sorted((first.contrast, second.contrast))
    return (
        structural_distance >= RECOLORED_MIN_STRUCTURAL_DISTANCE
        and lower >= RECOLORED_MIN_CONTRAST_RATIO * higher
    )


def _are_unrelated(first: FrameThumbnail, second: FrameThumbnail) -> bool:
    structural_distance = compute_structural_distance(first, second, compensate_motion=False)
    return structural_distance + compute_histogram_distance(first, second) >= UNRELATED_MIN_DISTANCE
