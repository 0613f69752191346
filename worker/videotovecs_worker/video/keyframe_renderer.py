"""Converts a selected frame to a keyframe's model input and JPEG preview."""

from collections.abc import Iterator
from typing import cast

import cv2
import numpy as np

from videotovecs.algorithms.letterbox import find_content_region
from videotovecs.algorithms.types import RgbImage
from videotovecs_worker.video.frame import PixelArrayT, RetainedFrame
from videotovecs_worker.video.keyframe_limiter import KeyframeLimiter
from videotovecs_worker.video.keyframe_selector import KeyframeCandidate
from videotovecs_worker.video.messages import Keyframe, Region
from videotovecs_worker.video.tone_mapping import convert_to_sdr

MODEL_INPUT_MAX_SHORT_SIDE_PX = 800
MODEL_INPUT_MAX_LONG_SIDE_PX = 1333
"""The standard input size of COCO detectors. No model uses a larger image."""
DISPLAY_MAX_SIDE_PX = 2048
"""Bounds the cost of tone mapping and of black bar detection."""
JPEG_MAX_SIDE_PX = 640
JPEG_QUALITY = 85
JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY, cv2.IMWRITE_JPEG_OPTIMIZE, 1)
DUPLICATE_MAX_DIFFERENCE_BY_SIZE_PX = {128: 12, 512: 40}
"""The largest difference in any pixel of a duplicate, in 8-bit levels, at each comparison size.
The small size averages out noise and reveals faint objects. The large one resolves text."""
AREA_INTERPOLATION_MIN_FACTOR = 2
"""Area interpolation is slow, and linear interpolation aliases only from this downscale factor."""


class KeyframeRenderer:
    """Renders the selected frames that `limiter` accepts, and marks consecutive duplicates."""

    def __init__(self, limiter: KeyframeLimiter) -> None:
        self._limiter = limiter
        self._previous: Keyframe | None = None

    def render_keyframes(self, candidates: list[KeyframeCandidate]) -> Iterator[Keyframe]:
        for candidate in candidates:
            if self._limiter.try_acquire(candidate.progress):
                self._previous = _render_keyframe(candidate, self._previous)
                yield self._previous


def _render_keyframe(candidate: KeyframeCandidate, previous: Keyframe | None) -> Keyframe:
    display_image = _render_display_image(candidate.frame)
    height, width = display_image.shape[:2]
    rows, columns = find_content_region(display_image)
    region = Region(
        columns.start / width, rows.start / height, columns.stop / width, rows.stop / height
    )
    image = _downscale_to_fit(
        display_image[rows, columns], MODEL_INPUT_MAX_SHORT_SIDE_PX, MODEL_INPUT_MAX_LONG_SIDE_PX
    )
    preview = _downscale_to_fit(display_image, JPEG_MAX_SIDE_PX, JPEG_MAX_SIDE_PX)
    _, jpeg = cv2.imencode(".jpg", cv2.cvtColor(preview, cv2.COLOR_RGB2BGR), JPEG_OPTIONS)
    is_duplicate = (
        previous is not None
        and previous.region == region
        and _are_near_duplicates(previous.image, image)
    )
    return Keyframe(candidate.time_s, image, region, jpeg.tobytes(), is_duplicate)


def _render_display_image(frame: RetainedFrame) -> RgbImage:
    """Deinterlace, correct the aspect ratio, tone-map and orient `frame`."""
    properties = frame.display_properties
    pixels = frame.to_rgb()
    if properties.is_interlaced:
        pixels = pixels[::2]  # The top field.
    scale = min(DISPLAY_MAX_SIDE_PX / max(properties.width, properties.height), 1)
    pixels = _resize_image(pixels, properties.width, properties.height, scale)
    image = convert_to_sdr(pixels, properties.transfer_function, properties.is_wide_gamut)
    return np.ascontiguousarray(properties.apply_orientation(image))


def _downscale_to_fit(image: RgbImage, max_short_side: int, max_long_side: int) -> RgbImage:
    height, width = image.shape[:2]
    scale = min(max_short_side / min(width, height), max_long_side / max(width, height), 1)
    return _resize_image(image, width, height, scale)


def _resize_image(image: PixelArrayT, width: int, height: int, scale: float = 1) -> PixelArrayT:
    """Resize `image` to `width` × `height`, both multiplied by `scale`."""
    output_width, output_height = max(round(width * scale), 1), max(round(height * scale), 1)
    _, input_width = image.shape[:2]
    would_alias = output_width * AREA_INTERPOLATION_MIN_FACTOR <= input_width
    interpolation = cv2.INTER_AREA if would_alias else cv2.INTER_LINEAR
    return cast(
        PixelArrayT, cv2.resize(image, (output_width, output_height), interpolation=interpolation)
    )


def _are_near_duplicates(first: RgbImage, second: RgbImage) -> bool:
    return all(
        cv2.norm(_resize_image(first, size, size), _resize_image(second, size, size), cv2.NORM_INF)
        <= max_difference
        for size, max_difference in DUPLICATE_MAX_DIFFERENCE_BY_SIZE_PX.items()
    )
