"""Composites transparent frames on a background against which their content is visible."""

from typing import cast

import cv2
import numpy as np

from videotovecs.algorithms.types import RgbImage
from videotovecs_worker.video.frame import PixelArrayT

BACKGROUND_LEVELS = (0, 255, 128)
"""Black, white and gray as 8-bit levels, in order of preference."""
FULL_VISIBILITY_DIFFERENCE = 64
"""A pixel is fully visible if a channel differs from the background by this many 8-bit levels."""
MIN_RELATIVE_VISIBILITY = 0.85
"""The background changes only when its visibility falls below this fraction of the best one's."""


class BackgroundSelector:
    """Keeps one background for as long as possible, because a change of it resembles a cut."""

    def __init__(self) -> None:
        self._level: int | None = None

    def select_level(self, rgba: RgbImage) -> int | None:
        """Return the 8-bit background level for `rgba` (height, width, 4), or None to ignore alpha.

        Alpha is ignored until it is first non-zero, because some encoders leave it at 0.
        """
        alpha = rgba[..., 3]
        if not alpha.any():
            return self._level
        if self._level is None:
            self._level = BACKGROUND_LEVELS[0]
        if alpha.min() < 255:
            visibilities = {level: _compute_visibility(rgba, level) for level in BACKGROUND_LEVELS}
            min_visibility = MIN_RELATIVE_VISIBILITY * max(visibilities.values())
            self._level = next(
                level
                for level in (self._level, *BACKGROUND_LEVELS)
                if visibilities[level] >= min_visibility
            )
        return self._level


def composite_image(image: PixelArrayT, alpha: RgbImage, background_level: int) -> PixelArrayT:
    """Blend `image` (height, width[, 3]) with a gray level, by 8-bit `alpha` (height, width)."""
    if alpha.min() == 255:
        return image
    opacity = (alpha if image.ndim == 2 else alpha[..., None]) / np.float32(255)
    background = background_level * (np.iinfo(image.dtype).max // 255)
    return cast(
        PixelArrayT, np.rint(image * opacity + background * (1 - opacity)).astype(image.dtype)
    )


def _compute_visibility(rgba: RgbImage, background_level: int) -> float:
    red, green, blue, alpha = cv2.split(cv2.absdiff(rgba, np.array([background_level] * 3 + [0.0])))
    difference = np.minimum(np.maximum(np.maximum(red, green), blue), FULL_VISIBILITY_DIFFERENCE)
    return float((difference * alpha.astype(np.float32)).sum())
