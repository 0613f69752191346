"""Random fingerprints with shot changes and motion, generated without a video file."""

import cv2
import numpy as np

from videotovecs.algorithms.copy_detection.fingerprints import (
    SAMPLE_INTERVAL_S,
    SAMPLE_SIZE_PX,
    Fingerprint,
)

MEAN_SHOT_DURATION_S = 4.0
MEAN_LEVEL = 120
CONTRAST = 35
"""With `MEAN_LEVEL`, in 8-bit gray levels. Few pixels are clipped."""
MOTION_AMPLITUDE = 0.3
"""Relative to `CONTRAST`."""


def generate_fingerprint(rng: np.random.Generator, duration_s: float) -> Fingerprint:
    """Return a random background for each shot, plus independent motion in each sample."""
    sample_count = max(round(duration_s / SAMPLE_INTERVAL_S), 1)
    shot_indexes = np.cumsum(rng.random(sample_count) < SAMPLE_INTERVAL_S / MEAN_SHOT_DURATION_S)
    shot_count = shot_indexes[-1] + 1
    backgrounds = _generate_smooth_noise(rng, shot_count, grid_size=4)
    backgrounds += _generate_smooth_noise(rng, shot_count, grid_size=SAMPLE_SIZE_PX) / 2
    # Cubing concentrates the motion in a few regions.
    motion_noise = _generate_smooth_noise(rng, sample_count, grid_size=6)
    motion = CONTRAST * MOTION_AMPLITUDE * motion_noise**3 / 3
    levels = MEAN_LEVEL + CONTRAST * backgrounds[shot_indexes] + motion
    return np.clip(levels, 0, 255).astype(np.uint8)


def _generate_smooth_noise(
    rng: np.random.Generator, image_count: int, grid_size: int
) -> np.ndarray:
    """Return (`image_count`, 16, 16) Gaussian noise, upsampled from a grid of `grid_size`."""
    upsampling = cv2.resize(np.eye(grid_size, dtype=np.float32), (grid_size, SAMPLE_SIZE_PX))
    noise = rng.standard_normal((image_count, grid_size, grid_size), np.float32)
    return upsampling @ noise @ upsampling.T
