"""Distances between frame thumbnails.

Every metric excludes black bars and is invariant to exposure, so that dark, letterboxed and HDR
copies of a video have the same shots.
"""

from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from videotovecs.algorithms.types import BoolArray, FloatArray
from videotovecs_worker.video.thumbnail import (
    THUMBNAIL_SIZE_PX,
    BoundingBox,
    FrameThumbnail,
    standardize_image,
)

SENSOR_NOISE_LEVEL = 10.0
"""The standard deviation, in 8-bit levels, that sensor noise can add to a dim, static scene."""
CHANGED_PIXEL_THRESHOLD = 0.5
"""A pixel has changed if one of its channels differs by more standard deviations than this."""
NOISE_MAX_BRIGHTNESS = 80
"""In 8-bit levels. Only in darker frames does sensor gain make noise visible in a thumbnail."""
NOISE_KERNEL_SIZE = (5, 5)
NOISE_MAX_LOW_FREQUENCY_RATIO = 0.25
"""The share of a difference's energy that remains after smoothing. It is 0.04 for white noise."""
NOISE_MIN_UNIFORMITY = 0.6
"""The ratio of a difference's mean magnitude to its RMS: 0.8 for Gaussian noise, and lower for a
change that is confined to a part of the frame."""
NOISE_THRESHOLD_FACTOR = 6
"""As a multiple of the median magnitude of Gaussian noise, this is four standard deviations."""
MOTION_COMPENSATION_MIN_DISTANCE = 0.05
"""Below this structural distance the frames already match, and optical flow is not computed."""
MIN_EDGE_ENERGY_RATIO = 0.1
"""If one frame has far less detail than the other, a blend resembles a change of lighting."""

FLOW_PATCH_SIZE_PX = 12
FLOW_PATCH_STRIDE_PX = 6
"""Patches span a quarter of the thumbnail, too coarse to warp unrelated frames into a match."""
FLOW_LEVELS_PER_STD = 40
FLOW_MEAN_LEVEL = 128
"""Optical flow takes 8-bit input. These values map about ±3 standard deviations onto 0 to 255."""

_PIXEL_COORDINATES = np.dstack(
    np.meshgrid(np.arange(THUMBNAIL_SIZE_PX), np.arange(THUMBNAIL_SIZE_PX))
).astype(np.float32)


def compute_structural_distance(
    first: FrameThumbnail, second: FrameThumbnail, compensate_motion: bool
) -> float:
    """Return 1 − correlation: 0 for identical frames, about 1 for unrelated ones.

    With `compensate_motion`, return the lower of the distances with and without optical flow.
    """
    if first.content_box == second.content_box:
        first_image, second_image = first.standardized_image, second.standardized_image
    else:
        first_image, second_image = map(standardize_image, _crop_shared_bars(first, second))
    distance = _compute_correlation_distance(first_image, second_image)
    if not compensate_motion or distance < MOTION_COMPENSATION_MIN_DISTANCE:
        return distance
    first_image, second_image = (
        cast(FloatArray, cv2.resize(image, (THUMBNAIL_SIZE_PX, THUMBNAIL_SIZE_PX)))
        for image in (first_image, second_image)
    )
    warped_image = _warp_image(second_image, reference=first_image)
    return min(distance, _compute_correlation_distance(first_image, warped_image))


def compute_histogram_distance(first: FrameThumbnail, second: FrameThumbnail) -> float:
    """Return the Hellinger distance of the color histograms, from 0 to 1. It tolerates motion."""
    return cv2.norm(first.sqrt_color_histogram, second.sqrt_color_histogram) / 2**0.5


def compute_changed_fraction(
    first: FrameThumbnail, second: FrameThumbnail, ignored_mask: BoolArray | None = None
) -> float:
    """Return the fraction of pixels that differ by more than `CHANGED_PIXEL_THRESHOLD` and noise.

    The thumbnail pixels in `ignored_mask` count as unchanged.
    """
    if ignored_mask is not None:
        image = np.where(ignored_mask[..., None], first.image, second.image)
        second = FrameThumbnail(second.time_s, image)
    first_image, second_image = (
        standardize_image(image, SENSOR_NOISE_LEVEL) for image in _crop_shared_bars(first, second)
    )
    difference, threshold = first_image - second_image, CHANGED_PIXEL_THRESHOLD
    if is_noise_dominant(first, second):
        difference = cast(FloatArray, cv2.blur(difference, NOISE_KERNEL_SIZE))
        threshold = max(threshold, NOISE_THRESHOLD_FACTOR * float(np.median(np.abs(difference))))
    red, green, blue = cv2.split(np.abs(difference))
    return float((np.maximum(np.maximum(red, green), blue) > threshold).mean())


def is_noise_dominant(first: FrameThumbnail, second: FrameThumbnail) -> bool:
    """Return whether two dark frames differ mainly by fine grain that covers the whole frame."""
    if max(first.brightness, second.brightness) > NOISE_MAX_BRIGHTNESS:
        return False
    first_image, second_image = _crop_shared_bars(first, second)
    difference = first_image - second_image
    difference -= np.array(cv2.mean(difference)[:3], np.float32)
    energy = cv2.norm(difference, cv2.NORM_L2SQR)
    low_frequency_energy = cv2.norm(cv2.blur(difference, NOISE_KERNEL_SIZE), cv2.NORM_L2SQR)
    return bool(
        low_frequency_energy < NOISE_MAX_LOW_FREQUENCY_RATIO * energy
        and cv2.norm(difference, cv2.NORM_L1)
        > NOISE_MIN_UNIFORMITY * (energy * difference.size) ** 0.5
    )


def compute_blend_error(
    first: FrameThumbnail, middle: FrameThumbnail, last: FrameThumbnail
) -> float:
    """Return 0 if `middle` is an equal blend of `first` and `last`, and 1 or more for motion.

    The error has two terms: the distance of `middle` from the mean of the other two, and the
    deviation of its edge energy from that of a blend. The second is valid even if both shots move.
    A static overlay, such as a news banner, cancels out of both.
    """
    first_image, middle_image, last_image = (
        image - image.mean() for image in _crop_shared_bars(first, middle, last)
    )
    # Adding 1 to each denominator avoids a division by zero for uniform images.
    midpoint_error = cv2.norm(2 * middle_image, first_image + last_image, cv2.NORM_L1) / (
        cv2.norm(first_image, last_image, cv2.NORM_L1) + 1
    )
    first_edges, middle_edges, last_edges = (
        cv2.Laplacian(image, -1) for image in (first_image, middle_image, last_image)
    )
    first_energy, middle_energy, last_energy = (
        cv2.norm(edges, cv2.NORM_L2SQR) + 1 for edges in (first_edges, middle_edges, last_edges)
    )
    if min(first_energy, last_energy) < MIN_EDGE_ENERGY_RATIO * max(first_energy, last_energy):
        return float("inf")
    # |(a + b) / 2|² = (|a|² + |b|²) / 2 − |a − b|² / 4. If the shots move, a and b are only
    # estimates of the blended frames, and assuming that they are uncorrelated can fit better.
    expected_energy_loss = cv2.norm(first_edges, last_edges, cv2.NORM_L2SQR) / 4 + 1
    energy_loss = (first_energy + last_energy) / 2 - middle_energy
    uncorrelated_energy_loss = (first_energy + last_energy) / 4
    return midpoint_error + min(
        abs(energy_loss / expected - 1)
        for expected in (expected_energy_loss, uncorrelated_energy_loss)
    )


def _crop_shared_bars(*thumbnails: FrameThumbnail) -> list[FloatArray]:
    """Crop every thumbnail to the union of their content boxes."""
    x0, y0, x1, y1 = zip(*(thumbnail.content_box for thumbnail in thumbnails), strict=True)
    union = BoundingBox(min(x0), min(y0), max(x1), max(y1))
    return [thumbnail.crop_image(union).astype(np.float32) for thumbnail in thumbnails]


def _compute_correlation_distance(first: FloatArray, second: FloatArray) -> float:
    """For standardized images, half of the mean squared difference equals 1 − correlation."""
    return cv2.norm(first, second, cv2.NORM_L2SQR) / (2 * first.size)


def _warp_image(image: FloatArray, reference: FloatArray) -> FloatArray:
    """Align `image` with `reference` by dense optical flow. Both are standardized thumbnails."""
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
    estimator.setFinestScale(0)
    estimator.setPatchSize(FLOW_PATCH_SIZE_PX)
    estimator.setPatchStride(FLOW_PATCH_STRIDE_PX)
    flow = estimator.calc(_to_gray8(reference), _to_gray8(image), np.empty(0, np.float32))
    source_coordinates = flow + _PIXEL_COORDINATES
    source_x, source_y = source_coordinates[..., 0], source_coordinates[..., 1]
    return cast(
        FloatArray,
        cv2.remap(image, source_x, source_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE),
    )


def _to_gray8(standardized_image: FloatArray) -> NDArray[np.uint8]:
    gray = cv2.cvtColor(standardized_image, cv2.COLOR_RGB2GRAY)
    return np.clip(gray * FLOW_LEVELS_PER_STD + FLOW_MEAN_LEVEL, 0, 255).astype(np.uint8)
