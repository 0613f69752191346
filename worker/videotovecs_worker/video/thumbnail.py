"""A downscaled frame, with the cached statistics that `frame_metrics` compares."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, cast

import cv2
import numpy as np

from videotovecs.algorithms.types import FloatArray, RgbImage

THUMBNAIL_SIZE_PX = 48

BLACK_LEVEL = 4
"""Pixels at or below this 8-bit gray level can belong to a black bar."""
MIN_CONTENT_AREA_PX = THUMBNAIL_SIZE_PX**2 / 8
MIN_CONTENT_SIDE_PX = THUMBNAIL_SIZE_PX / 6
"""A smaller or thinner non-black area is an object on a dark background, not letterboxed video."""
BLANK_LEVEL_RANGE = 10
"""A frame is blank if each channel spans fewer 8-bit levels than this."""
COMPRESSION_NOISE_LEVEL = 1.0
"""The standard deviation, in 8-bit levels, that compression adds to a uniform image."""

HISTOGRAM_BRIGHTNESS = 100
"""The mean 8-bit level to which an image is scaled, so that its histogram ignores exposure."""
MIN_CHROMA, MAX_CHROMA = 80, 175
"""Cr and Cb are clipped to 128 ± 48, so that the bins cover the range of most natural colors."""
HISTOGRAM_BIN_COUNTS = (6, 11, 11)
"""For Y, Cr and Cb. Odd chroma counts put neutral gray at the center of a bin, not on an edge."""
_HISTOGRAM_RANGES = (0, 256, MIN_CHROMA, MAX_CHROMA + 1, MIN_CHROMA, MAX_CHROMA + 1)


class BoundingBox(NamedTuple):
    """In thumbnail pixels. `x1` and `y1` are exclusive."""

    x0: int
    y0: int
    x1: int
    y1: int


@dataclass(frozen=True, eq=False)
class FrameThumbnail:
    time_s: float
    image: RgbImage
    """(THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX, 3)"""

    @cached_property
    def content_box(self) -> BoundingBox:
        """The bounding box of the non-black pixels. Every statistic below is computed inside it."""
        gray = cv2.cvtColor(self.image, cv2.COLOR_RGB2GRAY)
        x, y, width, height = cv2.boundingRect((gray > BLACK_LEVEL).view(np.uint8))
        if width * height < MIN_CONTENT_AREA_PX or min(width, height) < MIN_CONTENT_SIDE_PX:
            return BoundingBox(0, 0, THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX)
        return BoundingBox(x, y, x + width, y + height)

    @cached_property
    def is_blank(self) -> bool:
        """Whether the frame has one uniform color."""
        return all(
            int(channel.max()) - int(channel.min()) < BLANK_LEVEL_RANGE
            for channel in cv2.split(self.crop_image(self.content_box))
        )

    @cached_property
    def brightness(self) -> float:
        """The mean 8-bit level of the three channels."""
        return sum(cv2.mean(self.crop_image(self.content_box))) / 3

    @cached_property
    def contrast(self) -> float:
        """The mean standard deviation of the three channels, in 8-bit levels."""
        return float(self.crop_image(self.content_box).std(axis=(0, 1)).mean())

    @cached_property
    def standardized_image(self) -> FloatArray:
        return standardize_image(self.crop_image(self.content_box).astype(np.float32))

    @cached_property
    def sqrt_color_histogram(self) -> FloatArray:
        """The square root of the normalized YCrCb histogram, flattened."""
        gain = HISTOGRAM_BRIGHTNESS / (self.brightness + COMPRESSION_NOISE_LEVEL)
        scaled_image = cv2.convertScaleAbs(self.crop_image(self.content_box), alpha=gain)
        ycrcb = cv2.cvtColor(scaled_image, cv2.COLOR_RGB2YCrCb)
        chroma = ycrcb[..., 1:]
        np.clip(chroma, MIN_CHROMA, MAX_CHROMA, out=chroma)
        counts = cv2.calcHist([ycrcb], [0, 1, 2], None, HISTOGRAM_BIN_COUNTS, _HISTOGRAM_RANGES)
        return cast(FloatArray, np.sqrt(counts.ravel() / counts.sum()))

    def crop_image(self, box: BoundingBox) -> RgbImage:
        """Return `box` without its outermost pixels, which blend the content with a black bar."""
        return self.image[box.y0 + 1 : box.y1 - 1, box.x0 + 1 : box.x1 - 1]


def standardize_image(
    image: FloatArray, noise_level: float = COMPRESSION_NOISE_LEVEL
) -> FloatArray:
    """Return (image − mean) / (std + noise_level). `noise_level` avoids amplifying noise."""
    mean, std = (value.item() for value in cv2.meanStdDev(image.reshape(len(image), -1)))
    return cast(FloatArray, (image - mean) / (std + noise_level))
