"""Filters on stacks of square images, (n, size, size). Positions along an axis are from 0 to 1."""

from functools import cache

import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import SAMPLE_SIZE_PX
from videotovecs.algorithms.types import BoolArray, FloatArray

COMPRESSION_NOISE_STD = 0.7
"""In 8-bit gray levels: the contrast that compression alone leaves in a sample."""
MIN_RELATIVE_CONTRAST = 0.2
"""As a fraction of an image's RMS contrast. Weaker detail is not amplified."""
LOCAL_CONTRAST_SIGMA_PX = 1.3
"""The standard deviation of the Gaussian window in which mean and contrast are measured."""
MOTION_LAG = 2
"""Motion is the difference of samples this many indexes apart, which have no frame in common."""
MAX_FLAT_LEVEL_RANGE = 1
"""In 8-bit gray levels. Pixels within this range count as one color, which allows for rounding."""
MIN_FLAT_FRACTION = 0.5
"""The fraction of a sample's pixels that must have one color for the sample to be flat."""
_MAX_SQUARED_Z_SCORE = 40
"""Bounds the Gaussian's exponent, so that the weights cannot all underflow to 0."""


def compute_cell_centers(cell_count: int, start: float = 0, stop: float = 1) -> FloatArray:
    """Return the (`cell_count`,) centers of equal cells that span `start` to `stop`."""
    centers = start + (np.arange(cell_count) + 0.5) * (stop - start) / cell_count
    return np.asarray(centers, np.float32)


def build_gaussian_kernel(
    positions: FloatArray, sigma: float | FloatArray, size_px: int = SAMPLE_SIZE_PX
) -> FloatArray:
    """Return (..., `size_px`) weights that sample a line of pixels at each of `positions`."""
    z_scores = (positions[..., None] - compute_cell_centers(size_px)) / sigma
    weights = np.exp(-0.5 * np.minimum(z_scores * z_scores, _MAX_SQUARED_Z_SCORE))
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True), np.float32)


def resample_images(
    images: FloatArray, row_kernel: FloatArray, column_kernel: FloatArray
) -> FloatArray:
    """Return (n, h, w) images from a separable filter with kernels (h, size) and (w, size)."""
    return row_kernel @ (images @ column_kernel.T)


def normalize_local_contrast(images: FloatArray) -> FloatArray:
    """Subtract the local mean of `images` and divide by their local standard deviation.

    The result does not depend on exposure, and a bright overlay has no more weight than the rest.
    """
    blur_kernel = _build_blur_kernel(images.shape[-1])
    detail = images - resample_images(images, blur_kernel, blur_kernel)
    variance = resample_images(detail * detail, blur_kernel, blur_kernel)
    mean_variance = variance.mean(axis=(1, 2), keepdims=True)
    variance_floor = MIN_RELATIVE_CONTRAST**2 * mean_variance + COMPRESSION_NOISE_STD**2
    return np.asarray(detail / np.sqrt(variance + variance_floor), np.float32)


def compute_motion(images: FloatArray) -> FloatArray:
    """Return the (n − `MOTION_LAG`, ...) temporal differences of `images`, (n, ...)."""
    return images[MOTION_LAG:] - images[:-MOTION_LAG]


def detect_flat_frames(samples: FloatArray) -> BoolArray:
    """Return (n,) flags: whether a sample is mostly one color, as black frames and titles are."""
    pixel_count = SAMPLE_SIZE_PX * SAMPLE_SIZE_PX
    sorted_levels = np.sort(samples.reshape(len(samples), pixel_count), axis=1)
    window_size = int(MIN_FLAT_FRACTION * pixel_count)
    level_ranges = sorted_levels[:, window_size:] - sorted_levels[:, :-window_size]
    return np.asarray(level_ranges.min(axis=1) <= MAX_FLAT_LEVEL_RANGE)


@cache
def _build_blur_kernel(size_px: int) -> FloatArray:
    sigma = LOCAL_CONTRAST_SIGMA_PX / size_px
    return build_gaussian_kernel(compute_cell_centers(size_px), sigma, size_px)
