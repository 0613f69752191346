"""Resizes, crops and groups images for the models."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from videotovecs.algorithms.types import FloatArray, RgbImage

_TRAINING_SHORT_SIDE_PX = 800
_TRAINING_MAX_LONG_SIDE_PX = 1333
"""Both detectors were trained at these sizes. Their ratio limits the long side at any scale."""

ResultT = TypeVar("ResultT")


class ImageSize(NamedTuple):
    height: int
    width: int


def get_image_size(image: RgbImage) -> ImageSize:
    return ImageSize(*image.shape[:2])


def scale_to_short_side(size: ImageSize, short_side_px: int) -> ImageSize:
    """Scale `size` to `short_side_px`, or less if the long side would exceed its limit."""
    max_long_side_px = short_side_px * _TRAINING_MAX_LONG_SIDE_PX / _TRAINING_SHORT_SIDE_PX
    scale = min(short_side_px / min(size), max_long_side_px / max(size))
    return ImageSize(max(int(size.height * scale), 1), max(int(size.width * scale), 1))


def resize_images(
    images: Sequence[RgbImage], size: ImageSize, resampling: Image.Resampling
) -> NDArray[np.uint8]:
    """Return shape (n, height, width, 3), antialiased by Pillow like the training images."""
    pillow_size = (size.width, size.height)
    return np.stack(
        [np.asarray(Image.fromarray(image).resize(pillow_size, resampling)) for image in images]
    )


def crop_box(image: RgbImage, box: FloatArray) -> RgbImage:
    """Return the pixels that `box` (x0, y0, x1, y1, in 0..1) overlaps, and at least one."""
    x0, y0, x1, y1 = box.tolist()
    size = get_image_size(image)
    return image[
        _compute_pixel_slice(y0, y1, size.height), _compute_pixel_slice(x0, x1, size.width)
    ]


def map_size_groups(
    images: Sequence[RgbImage],
    get_size: Callable[[RgbImage], ImageSize],
    process_group: Callable[[list[RgbImage], ImageSize], list[ResultT]],
) -> list[ResultT]:
    """Call `process_group` once for each size, and return the results in the order of `images`.

    Padding to a common size instead would make an image's result depend on its batch.
    """
    indexes_by_size = defaultdict(list)
    for index, image in enumerate(images):
        indexes_by_size[get_size(image)].append(index)
    results: dict[int, ResultT] = {}
    for size, indexes in indexes_by_size.items():
        group_results = process_group([images[index] for index in indexes], size)
        results.update(zip(indexes, group_results, strict=True))
    return [results[index] for index in range(len(images))]


def _compute_pixel_slice(start: float, end: float, length_px: int) -> slice:
    start_px = min(math.floor(start * length_px), length_px - 1)
    return slice(start_px, max(math.ceil(end * length_px), start_px + 1))
