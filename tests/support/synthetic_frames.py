"""Deterministic synthetic RGB frames."""

import cv2
import numpy as np

from videotovecs_worker.video.frame import FrameSize

FPS = 25
FRAME_SIZE = FrameSize(width=320, height=240)

NOISE_ROW_COUNT = 6
NOISE_CELL_WIDTH_PX = 40
"""The grid of the low-frequency noise. Its cells are square at FRAME_SIZE."""
WIDTH_PER_CIRCLE_PX = 10
"""The circle count is proportional to the width, so that every part of a pan has equal detail."""
MIN_LEVEL = 30
"""Above the level of a black bar, so that no part of a background is cropped."""


def generate_background(seed, width=FRAME_SIZE.width, height=FRAME_SIZE.height):
    """Return random circles on low-frequency noise, in colors that depend on `seed`."""
    rng = np.random.default_rng(seed)
    base_color = rng.integers(low=70, high=190, size=3)
    noise = rng.normal(scale=30, size=(NOISE_ROW_COUNT, width // NOISE_CELL_WIDTH_PX, 3))
    grid = np.clip(base_color + noise, MIN_LEVEL, 240).astype(np.uint8)
    image = cv2.resize(grid, (width, height), interpolation=cv2.INTER_CUBIC)
    for _ in range(width // WIDTH_PER_CIRCLE_PX):
        color_offset, brightness_offset = rng.normal(scale=25, size=3), rng.normal(scale=55)
        color = np.clip(base_color + color_offset + brightness_offset, MIN_LEVEL, 250).tolist()
        center = (int(rng.integers(width)), int(rng.integers(height)))
        radius = int(rng.integers(low=8, high=30))
        cv2.circle(image, center, radius, color, cv2.FILLED, cv2.LINE_AA)
    return cv2.GaussianBlur(image, (0, 0), sigmaX=1.5)


def generate_shot(seed, duration_s, fps=FPS, pixels_per_s=2):
    """Return the frames of a horizontal pan across one background."""
    background = generate_background(seed, FRAME_SIZE.width + int(duration_s * pixels_per_s) + 1)
    offsets = (int(index / fps * pixels_per_s) for index in range(round(duration_s * fps)))
    return [background[:, offset : offset + FRAME_SIZE.width].copy() for offset in offsets]


def generate_solid_frames(duration_s, color=(0, 0, 0)):
    """Return frames of one color. They are all the same array."""
    frame = np.full((FRAME_SIZE.height, FRAME_SIZE.width, 3), color, np.uint8)
    return [frame] * round(duration_s * FPS)
